package hosted

import (
	"cmp"
	"context"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
)

const cancelWithin = 30 * time.Second

func (h *host) Cancel(ctx context.Context, caller *auth.Caller, task *tasklog.Task, req *sdk.CancelTaskRequest) (err error) {
	if err := caller.Require(auth.Approved); err != nil {
		return err
	}
	h, ctx = h.at(task.Scope), auth.WithCaller(ctx, caller)
	if h.Executor == nil {
		return h.cancelWithoutExecutor(ctx, task)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelWithin)
	defer cancel()
	execCtx := executorContext(caller, task.TaskInfo(), req.Metadata, req.Tenant)
	// Even the relay gets all of it, because it may end the task with a whole Task built on this one.
	if execCtx.StoredTask, err = h.wholeTask(ctx, task); err != nil {
		return err
	}
	values, err := h.expandRequest(ctx, execCtx)
	if err != nil {
		return err
	}
	defer values.Release()
	amend := func(ctx context.Context, change func(*tasklog.Execution)) error {
		return h.updateUnfinished(ctx, task, func(tx *db.Tx, current *tasklog.Task) error {
			change(&current.Execution)
			current.Save(tx)
			tx.Notify(stopTopic(task.ID)) // It ends the wait of chunks that would share a commit.
			return nil
		})
	}
	if task.Execution.Running {
		if err := amend(ctx, func(e *tasklog.Execution) { e.Canceling = true }); err != nil {
			return err
		}
	}
	notes := &notes{db: h.DB, scope: h.scope, info: storedInfo(task), note: task.Execution.Note, guard: caller.Exists, save: func(ctx context.Context, note []byte) error {
		return amend(ctx, func(e *tasklog.Execution) { e.Note = note })
	}}
	ctx = executorScope(ctx, execCtx, notes)
	err = h.guard(task.ID, func() error { return h.publishCancellation(ctx, task, execCtx) })
	if err != nil && task.Execution.Running {
		_ = amend(context.WithoutCancel(ctx), func(e *tasklog.Execution) { e.Canceling, e.Trace = false, task.Execution.Trace }) // the caller hears of err
	}
	h.cleanUp(ctx, execCtx, notes, nil, err)
	return err
}

// cancelWithoutExecutor ends a task, unless another node is running it and so can tell the agent.
func (h *host) cancelWithoutExecutor(ctx context.Context, task *tasklog.Task) error {
	why := sdk.NewMessageForTask(sdk.MessageRoleAgent, task,
		sdk.NewTextPart("This server no longer has the agent that ran the task, so the agent was not told."))
	canceled, err := tasklog.NewEntry(task.TaskInfo(), sdk.NewStatusUpdateEvent(task, sdk.TaskStateCanceled, why), h.DB.Now())
	if err != nil {
		return err
	}
	return h.updateUnfinished(ctx, task, func(tx *db.Tx, current *tasklog.Task) error {
		if jobs.Leased(tx, cmp.Or(current.Execution.Job, runJob), task.ID) {
			return errNoExecutor
		}
		stopRun(tx, current)
		return h.publish(tx, current, []tasklog.Entry{canceled})
	})
}

// publishCancellation commits the events of the executor's Cancel, up to one that ends the task.
func (h *host) publishCancellation(ctx context.Context, task *tasklog.Task, execCtx *a2asrv.ExecutorContext) error {
	for event, err := range h.Executor.Cancel(ctx, execCtx) {
		if err != nil {
			return err
		}
		next, grant, err := h.newEntry(ctx, task.TaskInfo(), event)
		if err != nil {
			grant.Release()
			return err
		}
		status := tasklog.StatusOf(next.Event)
		final := status != nil && status.State.Terminal()
		err = h.updateUnfinished(ctx, task, func(tx *db.Tx, current *tasklog.Task) error {
			if final {
				stopRun(tx, current)
			}
			return h.publish(tx, current, []tasklog.Entry{next})
		})
		grant.Release()
		if err != nil || final {
			return err
		}
	}
	return nil
}

func (h *host) updateUnfinished(ctx context.Context, task *tasklog.Task, change func(*db.Tx, *tasklog.Task) error) error {
	return h.DB.Update(ctx, task.AgentID(), func(tx *db.Tx) error {
		switch current := tasklog.Load(tx, task.ID); {
		case current == nil:
			return apierr.TaskNotFound()
		case current.State == sdk.TaskStateCanceled:
			return nil // its execution saw the cancellation first
		case current.State.Terminal():
			return tasklog.ErrNotCancelable(current)
		default:
			current.Execution.Trace = cmp.Or(tx.Trace(), current.Execution.Trace)
			return change(tx, current)
		}
	})
}
