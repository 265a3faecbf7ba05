package a2apush

import (
	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/tools"
)

type toolsPart struct{ tools *tools.Box }

func (s *Server) wireTools(public httpapi.Router) {
	s.tools = tools.New(s.registry)
	s.registry.Offer(s.tools)
	s.tools.Routes(public)
}

func (s *Server) skills() []sdk.AgentSkill { return s.tools.Skills() }
