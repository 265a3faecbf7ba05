package hosted

import (
	"context"
	"errors"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/store"
)

const (
	commitRetryWait = 200 * time.Millisecond
	// callerPatience is how long a waiting caller is kept waiting for a store that is away.
	callerPatience = 5 * time.Second
)

// advance commits a change and moves the run to its next state. Once the task is stored it waits
// for a store that is away, because the events are the executor's only copy. Before that, and for
// a run that has no events, the error goes to the caller at once.
func (r *run) advance(stopping context.Context, c *change) error {
	next := transitions[r.state][c.trigger]
	for began := time.Now(); next.commit != nil; {
		var head *tasklog.Task
		err := r.DB.Update(context.Background(), r.lease.Owner, func(tx *db.Tx) (err error) {
			head, err = r.apply(tx, next, c)
			return err
		})
		if err == nil {
			r.head = head
			r.commits++
			break
		}
		storeAway := errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrFull)
		if !storeAway || r.state == unclaimed || c.trigger == declined {
			return err
		}
		if time.Since(began) > callerPatience {
			r.answer(tasklog.Reply{}, err)
		}
		select {
		case <-stopping.Done():
			return err
		case <-time.After(commitRetryWait):
		}
	}
	r.state = next.to
	return nil
}

// apply is the transaction of a transition. An earlier try of it may have gone through although
// its answer was lost, and then it changes nothing.
func (r *run) apply(tx *db.Tx, next transition, c *change) (task *tasklog.Task, err error) {
	if r.state == unclaimed {
		task, err = r.claim(tx)
	} else {
		task = tasklog.Heads.Get(tx, r.id())
	}
	switch {
	case err != nil || task == nil && c.trigger == replied:
		return nil, err
	case task == nil || task.Execution.Token != r.token:
		return nil, jobs.ErrLeaseLost
	case task.Execution.Commits > r.commits:
		return task, nil
	}
	if c.direct.Event != nil && r.key != nil {
		sendings.Put(tx, r.key.ID, &sending{Content: r.key.Content, Made: r.id(), Result: c.direct.Line})
	}
	task.Execution.Commits = r.commits + 1
	err = next.commit(r, tx, task, c)
	if r.state != running && task.Visible() && !task.State.Terminal() {
		r.scheduleExpiry(tx)
	}
	return task, err
}

// store writes the change's note and events, and queues their pushes.
func (r *run) store(tx *db.Tx, task *tasklog.Task, c *change) error {
	if c.note != nil {
		task.Execution.Note = c.note.note
	}
	if c.conversation != nil {
		r.notes.openConversation(tx, c.conversation)
	}
	entries := c.entries
	if len(entries) == 0 {
		task.Save(tx)
		return nil
	}
	if task.Execution.Canceling && c.failure != nil && !c.crashed() { // it stopped because it was told to
		canceled, err := tasklog.NewEntry(task.TaskInfo(), sdk.NewStatusUpdateEvent(task, sdk.TaskStateCanceled, nil), tx.Now())
		if err != nil {
			return err
		}
		entries = append(slices.Clip(entries[:len(entries)-1]), canceled)
	}
	task.Execution.Opening = nil
	err := r.publish(tx, task, entries)
	r.slack, r.slackAt = slackOf(tx, task), tx.Now()
	return err
}

// hold stores a task whose executor has yielded nothing yet, with the caller's message in its head.
func (r *run) hold(tx *db.Tx, task *tasklog.Task, c *change) error {
	message, err := wire.V1.AppendMessage(nil, r.execCtx.Message)
	if err != nil {
		return err
	}
	task.SetOpening(tx, message)
	return r.storeAndLease(tx, task, c)
}

func (r *run) storeAndLease(tx *db.Tx, task *tasklog.Task, c *change) error {
	r.lease.Take(tx)
	return r.store(tx, task, c)
}

// storeAndWake also wakes a repeat of the request, which may be waiting for the task to begin.
func (r *run) storeAndWake(tx *db.Tx, task *tasklog.Task, c *change) error {
	tx.Notify(tasklog.Topic(task.ID))
	return r.store(tx, task, c)
}

func (r *run) storeAndStop(tx *db.Tx, task *tasklog.Task, c *change) error {
	task.Execution.Running = false
	return r.store(tx, task, c)
}

func (r *run) storeAndRelease(tx *db.Tx, task *tasklog.Task, c *change) error {
	r.lease.Finish(tx)
	tx.Notify(tasklog.Topic(task.ID))
	return r.storeAndStop(tx, task, c)
}

// withdraw undoes the claim. A failure also frees the idempotency key, so the caller can try again.
func (r *run) withdraw(tx *db.Tx, task *tasklog.Task, c *change) error {
	if c.trigger == declined {
		tx.AllowWhenFull()
	}
	if r.key != nil && c.failure != nil {
		sendings.Delete(tx, r.key.ID)
	}
	tx.Notify(tasklog.Topic(task.ID))
	if r.origin == newTask {
		task.SetOpening(tx, nil)
		task.Remove(tx)
	} else {
		task.Execution.Running, task.Execution.Opening = r.origin == displacement, nil
		task.Save(tx)
	}
	if r.origin == displacement {
		r.lease.Postpone(tx, tx.Now()) // the displaced run is resumed, as if its node had died
	} else {
		r.lease.Finish(tx)
	}
	return nil
}
