package hosted

import (
	"cmp"
	"context"
	"fmt"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// While an agent has unfinished tasks, one job looks at them all from time to time. A job for each
// task would add index writes to every task, for a timeout that hardly any reaches.
const (
	expiryJob = "tasks-expiry"
	// quietAfter is how long a working task has had no event when it counts as quiet.
	quietAfter = time.Hour
	// QuietTasks is the shared counter of quiet tasks.
	QuietTasks = "quiet-tasks"

	// quietCounts hold what each agent has added to that counter.
	quietCounts = db.Table[int64]("quiet")
)

func (h *host) expiryPeriod() time.Duration {
	return max(min(quietAfter/6, h.DB.Options().Retention/10, cmp.Or(h.Timeout/10, quietAfter)), h.DB.Options().Poll)
}

// scheduleExpiry belongs in each commit that first leaves a task unfinished.
func (h *host) scheduleExpiry(tx *db.Tx) {
	jobs.Schedule(tx, expiryJob, "", tx.Now().Add(h.expiryPeriod()))
}

// ExpireNow has the transaction's agent's tasks looked at, now and for as long as any is unfinished.
// It is for the tasks of format 1, which had no expiry.
func ExpireNow(tx *db.Tx) { jobs.Schedule(tx, expiryJob, "", tx.Now()) }

// expire ends those of an agent's tasks that have been silent for too long.
func (h *host) expire(ctx context.Context, lease *jobs.Lease) error {
	var ending errgroup.Group
	ending.SetLimit(16)
	var open, quiet int64
	err := tasklog.EachOpen(ctx, h.DB, lease.Owner, func(task *tasklog.Task) {
		if task.Kind != h.Profile().Name {
			return
		}
		switch silence, waits := h.DB.Now().Sub(task.LastEvent()), tasklog.Interrupted(task.State); {
		case waits && silence > h.DB.Options().Retention:
			ending.Go(func() error {
				return h.end(ctx, task, sdk.TaskStateCanceled, "The task was canceled, because it waited for its caller for longer than the server's --retention.")
			})
		case !waits && h.Timeout > 0 && silence > h.Timeout:
			ending.Go(func() error {
				return h.end(ctx, task, sdk.TaskStateFailed, h.timeoutText())
			})
		case !waits && silence > quietAfter:
			quiet++
		}
		open++
	})
	if err := cmp.Or(ending.Wait(), err); err != nil {
		return err
	}
	return h.DB.Update(ctx, lease.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		if !lease.Held(tx) {
			return jobs.ErrLeaseLost
		}
		SetQuiet(tx, quiet)
		if open > 0 {
			lease.Postpone(tx, tx.Now().Add(h.expiryPeriod()))
		}
		return nil
	})
}

func (h *host) timeoutText() string {
	return fmt.Sprintf("The agent sent nothing for %s, which is the server's --task-timeout.", h.Timeout)
}

// SetQuiet records how many quiet tasks the transaction's agent has.
func SetQuiet(tx *db.Tx, count int64) {
	was := *quietCounts.GetOrZero(tx, "")
	if count == was {
		return
	}
	tx.AddShared(QuietTasks, count-was)
	if count == 0 {
		quietCounts.Delete(tx, "")
	} else {
		quietCounts.Put(tx, "", &count)
	}
}

// end finishes a task unless it has moved on, and then tells the executor. In the other order, the
// agent's own word that it was canceled could be stored first.
func (h *host) end(ctx context.Context, task *tasklog.Task, state sdk.TaskState, why string) error {
	final, err := tasklog.NewEntry(task.TaskInfo(), sdk.NewStatusUpdateEvent(task, state, sdk.NewMessageForTask(sdk.MessageRoleAgent, task, sdk.NewTextPart(why))), h.DB.Now())
	if err != nil {
		return err
	}
	ended := false
	err = h.DB.Update(ctx, task.AgentID(), func(tx *db.Tx) error {
		tx.AllowWhenFull()
		current := tasklog.Load(tx, task.ID)
		ended = current != nil && current.End == task.End && current.Execution.Opening == nil
		if !ended {
			return nil
		}
		stopRun(tx, current)
		return h.publish(tx, current, []tasklog.Entry{final})
	})
	if h := h.at(task.Scope); ended && err == nil && h.Executor != nil {
		h.DB.Logger().Warn("task timed out", "task", task.ID, "state", tasklog.StateName(state))
		h.tellCanceled(ctx, task)
	}
	return err
}

// tellCanceled calls the executor's Cancel for a task that has already ended, so nothing that it yields counts.
func (h *host) tellCanceled(ctx context.Context, task *tasklog.Task) {
	ctx, cancel := context.WithTimeout(ctx, cancelWithin)
	defer cancel()
	caller := &auth.Caller{AgentID: task.AgentID(), User: a2asrv.NewAuthenticatedUser(cmp.Or(task.Execution.User, task.AgentID()), nil)}
	execCtx := executorContext(caller, task.TaskInfo(), nil, "")
	notes := &notes{db: h.DB, scope: h.scope, info: storedInfo(task), note: task.Execution.Note, guard: caller.Exists, save: func(context.Context, []byte) error { return nil }}
	ctx = executorScope(ctx, execCtx, notes)
	err := h.guard(task.ID, func() (err error) {
		if execCtx.StoredTask, err = task.Brief(); err != nil {
			return err
		}
		for _, err = range h.Executor.Cancel(ctx, execCtx) {
			if err != nil {
				break
			}
		}
		return err
	})
	if err != nil {
		h.DB.Logger().Warn("the agent could not be told that a task timed out", "task", task.ID, "error", err)
	}
	h.cleanUp(ctx, execCtx, notes, nil, err)
}
