package a2a

import (
	"context"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// Admit refuses a request that would take its agent past its stored bytes or, if task is nil and so
// the request makes one, past its unfinished tasks. The request counts against both until stored is
// called, because the store knows nothing of it yet.
func (s *Service) Admit(ctx context.Context, caller *auth.Caller, task *tasklog.Task) (stored func(), err error) {
	limiter := s.options.Limiter
	work := limits.Work{AgentID: caller.AgentID, Limits: caller.Limits, Bytes: caller.RequestBytes, UnderWay: task != nil && !task.State.Terminal()}
	stored, err = limiter.AdmitBytes(ctx, s.db, work)
	if err != nil || task != nil {
		return stored, err
	}
	listed, err := limiter.AdmitTask(caller.AgentID, caller.Limits, func() (int64, error) { return tasklog.CountOpen(ctx, s.db, caller.AgentID, caller.Scope) })
	if err != nil {
		stored()
		return nil, err
	}
	arrived := stored
	return func() { arrived(); listed() }, nil
}
