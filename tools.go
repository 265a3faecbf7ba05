package a2apush

import (
	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/httpapi"
)

type toolsPart struct{}

func (s *Server) wireTools(httpapi.Router) {}

func (s *Server) skills() []sdk.AgentSkill { return nil }
