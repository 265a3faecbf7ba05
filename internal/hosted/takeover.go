package hosted

import (
	"cmp"
	"context"
	"iter"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

// takeOver is the job of a task whose node has stopped or died. It resumes the task if the
// executor can, and otherwise fails it.
func (h *host) takeOver(ctx context.Context, lease *jobs.Lease) error {
	lease.Detach()
	h, ctx = h.atJob(lease.Kind), h.Limiter.BeginRun(ctx, lease.Owner)
	r := h.newRun(takeover, lease, executorContext(&auth.Caller{AgentID: lease.Owner}, sdk.TaskInfo{}, nil, ""))
	err := h.DB.Update(ctx, lease.Owner, func(tx *db.Tx) (err error) {
		r.head, err = r.claimOrphan(tx)
		return err
	})
	if r.head == nil || err != nil {
		return err
	}
	info := r.head.TaskInfo()
	r.state, r.notes.info, r.alias = running, storedInfo(r.head), r.head.Alias
	r.notes.guard = func(tx *db.Tx) error {
		if tasklog.Heads.Get(tx, r.id()) == nil {
			return apierr.TaskNotFound()
		}
		return nil
	}
	r.execCtx.TaskID, r.execCtx.ContextID = info.TaskID, info.ContextID
	r.execCtx.User.Name = cmp.Or(r.head.Execution.User, lease.Owner)
	if err := r.showStoredTask(ctx); err != nil {
		return err
	}
	resume := failWith(errInterrupted)
	if h.Executor == nil || lease.Kind != runJob && lease.Kind != h.job {
		resume = failWith(errAbandoned)
	} else if resumer, ok := h.Executor.(a2a.Resumer); ok {
		resume = resumer.Resume
	}
	return r.drive(h.Tracer.Resume(context.WithoutCancel(ctx), r.head.Execution.Trace, r.id()), ctx, resume)
}

// claimOrphan makes the task this run's, or returns nil if it no longer runs. A caller's message
// that still waits in the head goes into the log.
func (r *run) claimOrphan(tx *db.Tx) (*tasklog.Task, error) {
	tx.AllowWhenFull()
	if !r.lease.Held(tx) {
		return nil, jobs.ErrLeaseLost
	}
	task := tasklog.Heads.Get(tx, r.id())
	if task == nil || !task.Execution.Running {
		return nil, nil
	}
	r.scheduleExpiry(tx)
	tx.Notify(stopTopic(task.ID)) // the other node may only have been stalled
	tx.Notify(tasklog.Topic(task.ID))
	waiting := task.Opening(tx)
	r.own(task)
	if waiting == nil {
		task.Save(tx)
		return task, nil
	}
	message, err := wire.V1.DecodeMessage(waiting)
	if err != nil {
		return nil, err
	}
	opening, err := openingEntry(task.TaskInfo(), message, task.End == 0, tx.Now())
	if err != nil {
		return nil, err
	}
	return task, r.publish(tx, task, []tasklog.Entry{opening})
}

func failWith(cause error) func(context.Context, *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return func(context.Context, *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
		return func(yield func(sdk.Event, error) bool) { yield(nil, cause) }
	}
}
