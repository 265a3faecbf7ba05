package hosted

import (
	"cmp"
	"context"
	"errors"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/push"
	"github.com/a2apush/a2apush/store"
)

var errBusy = sdk.NewError(sdk.ErrUnsupportedOperation, "the task is still working on the last message: wait until it asks for input")

// claimEarly claims a follow-up or an idempotency key before the executor is called, so that two
// requests cannot both run. A follow-up to a run that waits for authentication is the exception:
// that run goes on unless the executor takes the message.
func (r *run) claimEarly(ctx context.Context, task *tasklog.Task) error {
	if task != nil && task.Execution.Running {
		r.head = task
		return refuseFollowUp(task)
	}
	if task == nil && r.key == nil {
		return nil
	}
	var head *tasklog.Task
	err := r.DB.Update(ctx, r.lease.Owner, func(tx *db.Tx) (err error) {
		if head, err = r.claim(tx); err != nil {
			return err
		}
		return r.hold(tx, head, &change{})
	})
	if err == nil {
		r.head, r.state = head, claimed
	} else if errors.Is(err, store.ErrUnavailable) {
		// The commit may have gone through. Left alone, its lease would run out and fail a task
		// that nothing has happened to.
		r.state = claimed
		r.DB.Go(func(context.Context) { r.abandon(err) })
	}
	return err
}

func refuseFollowUp(task *tasklog.Task) error {
	switch execution := &task.Execution; {
	case task.State.Terminal():
		return tasklog.ErrFinished(sdk.ErrUnsupportedOperation, task, "takes no more messages")
	case execution.Running && (task.State != sdk.TaskStateAuthRequired || execution.Opening != nil):
		return errBusy
	}
	return nil
}

// claim makes the task and the idempotency key this run's, and attaches the request's config.
func (r *run) claim(tx *db.Tx) (task *tasklog.Task, err error) {
	if err := r.notes.guard(tx); err != nil {
		return nil, err
	}
	if r.key != nil {
		if sendings.Get(tx, r.key.ID) != nil {
			return nil, errKeyTaken
		}
		sendings.Claim(tx, r.key, &sending{Content: r.key.Content, Made: r.id()})
	}
	if r.origin == newTask {
		task = r.newTask(tx, r.id(), r.execCtx.ContextID)
		task.Founder = r.founder
	} else if task, err = r.claimExisting(tx); err != nil {
		return nil, err
	}
	r.own(task)
	task.Execution.Trace = r.trace
	if user := r.execCtx.User.Name; user != r.lease.Owner {
		task.Execution.User = user
	}
	if r.config == nil {
		return task, nil
	}
	w, err := r.attach(tx, task, r.config)
	if err == nil && w.Unverified() {
		tx.OnCommit(func() { r.startHandshake(w) })
	}
	return task, err
}

func (r *run) claimExisting(tx *db.Tx) (*tasklog.Task, error) {
	task := tasklog.Load(tx, r.id())
	if task == nil {
		return nil, apierr.TaskNotFound()
	}
	if err := refuseFollowUp(task); err != nil {
		return nil, err
	}
	if r.head != nil && r.head.End != task.End { // it has moved on from what the executor was shown
		return nil, errBusy
	}
	r.origin = followUp
	if task.Execution.Running {
		r.origin = displacement
	}
	stopRun(tx, task)
	return task, nil
}

// own makes this run the only one that may add events to the task.
func (r *run) own(task *tasklog.Task) {
	e := &task.Execution
	e.Token, e.Commits, e.Running, e.Opening, e.Canceling = r.token, 0, true, nil, false
	e.Job = r.lease.Kind
}

func stopTopic(taskID string) string { return "stop:" + taskID }

// stopRun ends the task's run, on whichever node that is.
func stopRun(tx *db.Tx, task *tasklog.Task) {
	if e := &task.Execution; e.Running {
		e.Token, e.Running, e.Opening = 0, false, nil
		jobs.Unschedule(tx, cmp.Or(e.Job, runJob), task.ID)
		tx.Notify(stopTopic(task.ID))
	}
}

func (r *run) startHandshake(w *push.Webhook) {
	done := make(chan struct{})
	handshake := func(ctx context.Context) {
		defer close(done)
		_, _ = r.Pusher.Confirm(ctx, r.config.Draft, w) // the config shows how it went
	}
	if r.DB.Go(handshake) {
		r.handshake = done
	}
}

// abandon gives the task up when the executor could not even be called.
func (r *run) abandon(cause error) {
	if err := r.advance(context.Background(), &change{trigger: declined, failure: cause}); err != nil {
		r.lease.Settle(err) // another node will end the task
	}
}
