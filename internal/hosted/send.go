package hosted

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/tracing"
)

const maxReferences = 100

// Send answers a message, which is for a new task if task is nil.
func (h *host) Send(ctx context.Context, caller *auth.Caller, task *tasklog.Task, req *sdk.SendMessageRequest) (tasklog.Reply, error) {
	h, ctx = h.at(caller.Scope), auth.WithCaller(ctx, caller)
	if h.Executor == nil {
		return tasklog.Reply{}, errNoExecutor
	}
	if err := caller.Require(auth.Approved); err != nil {
		return tasklog.Reply{}, err
	}
	for {
		if reply, repeated, err := h.Repeat(ctx, caller, req); repeated || err != nil {
			return reply, err
		}
		// errKeyTaken means that a copy of this request, sent at the same time, got the key first.
		if reply, err := h.execute(ctx, caller, task, req); !errors.Is(err, errKeyTaken) {
			return reply, err
		}
	}
}

// execute takes a message through its stages: check the request, claim the task if that cannot
// wait for the first event, start the executor, and wait for the answer.
func (h *host) execute(ctx context.Context, caller *auth.Caller, task *tasklog.Task, req *sdk.SendMessageRequest) (tasklog.Reply, error) {
	listed, err := h.Tasks.Admit(ctx, caller, task)
	if err != nil {
		return tasklog.Reply{}, err
	}
	r, err := h.prepareRun(ctx, caller, task, req)
	if err != nil {
		listed()
		return tasklog.Reply{}, err
	}
	r.listed = listed
	r.values, err = h.expandRequest(ctx, r.execCtx)
	if err == nil {
		err = r.claimEarly(ctx, task)
	}
	if err != nil {
		r.listed()
		r.values.Release()
		return tasklog.Reply{}, err
	}
	r.memory, r.lasting = caller.Memory.Keep(), caller.Lasting
	if err := r.start(ctx); err != nil {
		r.listed()
		r.memory.Release()
		r.values.Release()
		return tasklog.Reply{}, err
	}
	select {
	case <-ctx.Done():
		return tasklog.Reply{}, ctx.Err()
	case answer := <-r.answers:
		if errors.Is(answer.err, jobs.ErrLeaseLost) { // the task was canceled, or another run has it now
			return h.await(ctx, caller, r.id(), isBlocking(req))
		}
		if answer.err == nil && answer.handshake != nil {
			<-answer.handshake
		}
		return answer.reply, answer.err
	}
}

// prepareRun checks a request and returns its run. It stores nothing.
func (h *host) prepareRun(ctx context.Context, caller *auth.Caller, task *tasklog.Task, req *sdk.SendMessageRequest) (r *run, err error) {
	message, from, newContext := *req.Message, followUp, false
	if task != nil {
		message.TaskID, message.ContextID = sdk.TaskID(task.ID), task.ContextID
	} else {
		from = newTask
		if newContext, err = h.newIDs(ctx, caller, &message); err != nil {
			return nil, err
		}
	}
	lease := h.Jobs.NewLease(jobs.Job{Kind: h.job, Owner: caller.AgentID, ID: string(message.TaskID)})
	r = h.newRun(from, lease, executorContext(caller, message.TaskInfo(), req.Metadata, req.Tenant))
	if task != nil {
		message.TaskID = task.TaskInfo().TaskID // The lease and the notes have the stored id, and the executor the one shown.
		r.execCtx.TaskID, r.alias = message.TaskID, task.Alias
	}
	r.notes.guard, r.trace = caller.Exists, tracing.Of(ctx)
	r.waiter, r.answers = waiterOf(caller, req), make(chan answer, 1)
	r.notes.newContext.Store(newContext)
	r.founder = newContext
	r.execCtx.Message = &message
	if r.execCtx.RelatedTasks, err = h.related(ctx, caller, message.ReferenceTasks); err != nil {
		return nil, err
	}
	r.key, err = keyOf(caller, req)
	if err != nil || req.Config == nil {
		return r, err
	}
	r.notes.config = *req.Config
	r.notes.config.PushConfig = nil
	if req.Config.PushConfig != nil {
		r.config, err = h.prepareConfig(ctx, caller, r.id(), r.alias, req.Config.PushConfig)
	}
	return r, err
}

// related returns those of the referenced tasks that are the caller's own, each once.
func (h *host) related(ctx context.Context, caller *auth.Caller, ids []sdk.TaskID) ([]*sdk.Task, error) {
	if len(ids) > maxReferences {
		return nil, apierr.InvalidParams("message.referenceTaskIds", "has more than %d ids", maxReferences)
	}
	var related []*sdk.Task
	seen := map[string]bool{}
	for _, id := range ids {
		task, err := tasklog.Find(ctx, h.DB, caller, id)
		if errors.Is(err, sdk.ErrTaskNotFound) || err == nil && seen[task.ID] {
			continue
		} else if err != nil {
			return nil, err
		}
		seen[task.ID] = true
		whole := &sdk.Task{ID: sdk.TaskID(task.ID), ContextID: task.ContextID}
		if !h.Relays {
			whole, err = task.Whole(ctx, h.DB)
		}
		if err != nil {
			return nil, fmt.Errorf("reading a referenced task: %w", err)
		}
		related = append(related, whole)
	}
	return related, nil
}

// start calls the executor in the background, where it outlives the request.
func (r *run) start(ctx context.Context) (err error) {
	if r.origin != newTask {
		err = r.showStoredTask(ctx)
	}
	values := r.Limiter.BeginRun(context.WithoutCancel(ctx), r.lease.Owner)
	if err == nil && !r.DB.Go(func(stopping context.Context) { r.lease.Settle(r.drive(values, stopping, r.Executor.Execute)) }) {
		err = tasklog.ErrStopping
	}
	if err != nil {
		r.abandon(err)
	}
	return err
}

// showStoredTask gives the executor the task as it is, with the caller's message in its history.
func (r *run) showStoredTask(ctx context.Context) error {
	stored, err := r.storedTask(ctx, r.head)
	if err != nil {
		return err
	}
	if message := r.execCtx.Message; message != nil {
		stored.History = append(slices.Clip(stored.History), message)
	}
	r.execCtx.StoredTask, r.notes.note = stored, r.head.Execution.Note
	return nil
}

// await returns a task that some other run works on, once it has begun or, if blocking, once it
// has finished or waits for the caller.
func (h *host) await(ctx context.Context, caller *auth.Caller, id string, blocking bool) (reply tasklog.Reply, err error) {
	err = tasklog.Watch(ctx, h.DB, caller, id, func(task *tasklog.Task) (bool, error) {
		if task == nil || task.Expired {
			return false, apierr.TaskNotFound()
		}
		if task.Execution.Opening != nil {
			return false, nil
		}
		reply.Task = task.Snapshot()
		return !blocking || !task.Execution.Running || task.State == sdk.TaskStateAuthRequired, nil
	})
	if errors.Is(err, tasklog.ErrStopping) && reply.Task != nil {
		return reply, nil // the caller can follow it on another node
	}
	return reply, err
}
