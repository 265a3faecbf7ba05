package endpoints

import (
	"context"

	"github.com/a2apush/a2apush/internal/auth"
)

// Of lists an agent's endpoints with their health, as the operator may see them.
func (s *Service) Of(ctx context.Context, agentID string) (List, error) {
	operator := *s
	operator.forOperator = true
	return operator.list(ctx, &auth.Caller{AgentID: agentID}, "")
}
