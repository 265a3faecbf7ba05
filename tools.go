package a2apush

import (
	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/proof"
	"github.com/a2apush/a2apush/internal/tools"
	"github.com/a2apush/a2apush/internal/verification"
)

type toolsPart struct {
	tools  *tools.Box
	proofs *verification.Service
}

func (s *Server) wireTools(public httpapi.Router) {
	s.proofs = verification.New(s.db, s.registry, s.keys, proof.NewChecker(s.egress))
	s.tools = tools.New(s.registry, s.proofs)
	s.registry.Offer(s.tools)
	s.tools.Routes(public)
	public.Handle("POST /mcp", s.tools.MCP(Version(), s.options.Logger))
}

func (s *Server) skills() []sdk.AgentSkill { return s.tools.Skills() }
