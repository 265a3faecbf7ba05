package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/push"
	"github.com/a2apush/a2apush/store"
)

const (
	// MaxHostedConfigs is how many push configs a hosted task can have.
	MaxHostedConfigs = 16

	runJob        = "run"
	maxReferences = 100
	cancelWithin  = 30 * time.Second
)

// HostOptions say how hosted tasks run.
type HostOptions struct {
	// Executor is the agent. With none, the node starts no hosted task, but still delivers
	// the events of stored ones.
	Executor a2asrv.AgentExecutor
	// Profile is [push.HostedProfile], as the operator has changed it.
	Profile *push.Profile
	// Grace is how long a stopping node waits for an execution that cannot be resumed.
	Grace time.Duration
}

// hosted is the kind of task that an executor runs.
type hosted struct {
	*Service
	HostOptions
}

// Host registers hosted tasks, which claim every message that reaches them. Call it after
// the other kinds are registered.
func (s *Service) Host(options HostOptions) {
	h := &hosted{Service: s, HostOptions: options}
	options.Profile.Render = h.render
	s.Register(h)
	s.db.OnRetired(string(conversations), removeIdleConversation)
	if options.Executor != nil {
		s.db.Handle(runJob, h.takeOver)
	}
}

func (h *hosted) Profile() *push.Profile { return h.HostOptions.Profile }

func (h *hosted) Claims(caller *Caller, _ *sdk.Message) bool {
	return h.Executor != nil && caller.Scope == ""
}

func (h *hosted) admit(caller *Caller) error {
	if h.Executor == nil {
		return sdk.NewError(sdk.ErrUnsupportedOperation, "this server no longer has the agent that ran the task")
	}
	return caller.Require(Approved)
}

func (h *hosted) Send(ctx context.Context, caller *Caller, task *Task, req *sdk.SendMessageRequest) (Reply, error) {
	if err := h.admit(caller); err != nil {
		return Reply{}, err
	}
	for {
		if reply, repeated, err := h.repeat(ctx, caller, req); repeated || err != nil {
			return reply, err
		}
		reply, err := h.execute(ctx, caller, task, req)
		if !errors.Is(err, errKeyTaken) { // else the same request, sent twice at once, was quicker
			return reply, err
		}
	}
}

func (h *hosted) execute(ctx context.Context, caller *Caller, task *Task, req *sdk.SendMessageRequest) (Reply, error) {
	r, err := h.newRun(ctx, caller, task, req)
	if err != nil {
		return Reply{}, err
	}
	if task != nil || r.key != nil {
		if err := r.begin(ctx); err != nil {
			return Reply{}, err
		}
	}
	execute := func(ctx context.Context) iter.Seq2[sdk.Event, error] { return h.Executor.Execute(ctx, r.execCtx) }
	if !h.db.Go(func(stopping context.Context) { r.lease.Settle(r.drive(context.WithoutCancel(ctx), stopping, execute)) }) {
		if r.stored {
			_ = r.abandon(errStopping) // failing that, another node ends the task
		}
		return Reply{}, errStopping
	}
	select {
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	case answer := <-r.answers:
		if errors.Is(answer.err, store.ErrLeaseLost) { // canceled, or another run has it now
			return h.await(ctx, caller, r.id(), r.blocking)
		}
		if answer.err == nil && answer.confirmed != nil {
			<-answer.confirmed
		}
		return answer.reply, answer.err
	}
}

// await returns a task once it has begun or, if blocking, once it has finished or waits for
// the caller.
func (h *hosted) await(ctx context.Context, caller *Caller, id string, blocking bool) (reply Reply, err error) {
	err = h.watchTask(ctx, caller, id, []string{taskTopic(id)}, func(task *Task) (bool, error) {
		if task == nil || task.Expired {
			return false, errTaskNotFound()
		}
		if task.Execution.Opening != nil {
			return false, nil
		}
		reply.Task = task.Snapshot()
		return !blocking || task.State.Terminal() || interrupted(task.State), nil
	})
	if errors.Is(err, errStopping) && reply.Task != nil {
		return reply, nil // the caller can follow it on another node
	}
	return reply, err
}

func (h *hosted) Cancel(ctx context.Context, caller *Caller, task *Task, req *sdk.CancelTaskRequest) error {
	if err := h.admit(caller); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelWithin)
	defer cancel()
	execCtx := executorContext(caller, task.TaskInfo(), req.Metadata, req.Tenant)
	var err error
	if execCtx.StoredTask, err = h.whole(ctx, task); err != nil {
		return err
	}
	change := func(apply func(*store.Tx, *Task) error) error {
		return h.db.Update(ctx, task.Owner(), func(tx *store.Tx) error {
			switch current := LoadTask(tx, task.ID); {
			case current == nil:
				return errTaskNotFound()
			case current.State == sdk.TaskStateCanceled:
				return nil // its execution saw the cancellation first
			case current.State.Terminal():
				return ErrNotCancelable(current)
			default:
				return apply(tx, current)
			}
		})
	}
	ctx = h.executorScope(ctx, execCtx, task.Execution.Note, func(_ context.Context, note []byte) error {
		return change(func(tx *store.Tx, current *Task) error {
			current.Execution.Note = note
			current.save(tx)
			return nil
		})
	})
	err = h.guard(task.ID, func() error {
		for event, err := range h.Executor.Cancel(ctx, execCtx) {
			if err != nil {
				return err
			}
			next, err := newEntry(task.TaskInfo(), event, h.db.Now())
			if err != nil {
				return err
			}
			err = change(func(tx *store.Tx, current *Task) error {
				if err := h.publish(tx, current, []entry{next}); err != nil || !current.State.Terminal() {
					return err
				}
				current.stopExecution(tx)
				return nil
			})
			if status := statusOf(next.event); err != nil || status != nil && status.State.Terminal() {
				return err
			}
		}
		return nil
	})
	h.cleanUp(ctx, execCtx, nil, err)
	return err
}

// takeOver is the job of a task whose node has stopped or died.
func (h *hosted) takeOver(ctx context.Context, lease *store.Lease) error {
	lease.Detach()
	r := h.blankRun(lease)
	var task *Task
	err := h.db.Update(ctx, lease.Owner, func(tx *store.Tx) error {
		tx.Drains()
		if !lease.Held(tx) {
			return store.ErrLeaseLost
		}
		if task = tasks.Get(tx, lease.ID); task == nil || !task.Execution.Running {
			task = nil
			return nil
		}
		opening, err := task.openingEntries(tx.Now())
		if task.Execution.claim(r.token); err != nil || opening == nil {
			task.save(tx)
			return err
		}
		return h.publish(tx, task, opening)
	})
	if task == nil || err != nil {
		return err
	}
	r.stored, r.began, r.state, r.note = true, true, task.State, task.Execution.Note
	r.execCtx = executorContext(&Caller{Owner: lease.Owner}, task.TaskInfo(), nil, "")
	r.execCtx.User.Name = cmp.Or(task.Execution.User, lease.Owner)
	if r.execCtx.StoredTask, err = h.whole(ctx, task); err != nil {
		return err
	}
	return r.drive(context.WithoutCancel(ctx), ctx, func(ctx context.Context) iter.Seq2[sdk.Event, error] {
		if resumer, ok := h.Executor.(Resumer); ok {
			return resumer.Resume(ctx, r.execCtx)
		}
		return func(yield func(sdk.Event, error) bool) { yield(nil, errInterrupted) }
	})
}

func (h *hosted) whole(ctx context.Context, task *Task) (*sdk.Task, error) {
	snapshot := task.Snapshot()
	if err := h.complete(ctx, snapshot); err != nil {
		return nil, err
	}
	return snapshot.Task()
}

// related returns those of the referenced tasks that are the caller's own.
func (h *hosted) related(ctx context.Context, caller *Caller, ids []sdk.TaskID) ([]*sdk.Task, error) {
	if len(ids) > maxReferences {
		return nil, InvalidParams("message.referenceTaskIds", "has more than %d ids", maxReferences)
	}
	var related []*sdk.Task
	for _, id := range ids {
		task, err := h.visibleTask(ctx, caller, id)
		if errors.Is(err, sdk.ErrTaskNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		whole, err := h.whole(ctx, task)
		if err != nil {
			return nil, fmt.Errorf("reading a referenced task: %w", err)
		}
		related = append(related, whole)
	}
	return related, nil
}
