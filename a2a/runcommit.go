package a2a

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a/wire"
	"github.com/a2apush/a2apush/push"
	"github.com/a2apush/a2apush/store"
)

const (
	commitRetryWait = 200 * time.Millisecond
	// callerPatience is how long a waiting caller is kept waiting for a store that is away.
	callerPatience = 5 * time.Second
)

// ending is how a batch of steps leaves the run.
type ending struct {
	over    bool
	direct  *sdk.Message
	failure error
}

// change is what one commit of a run does.
type change struct {
	entries []entry
	note    []byte
	hasNote bool
	over    bool
	direct  []byte
}

// begin claims the task or the idempotency key before the executor is called, so that two
// requests cannot both run.
func (r *run) begin(ctx context.Context) error {
	err := r.db.Update(ctx, r.lease.Owner, func(tx *store.Tx) (err error) {
		if r.key != nil {
			if sendings.Get(tx, r.key.id) != nil {
				return errKeyTaken
			}
			sendings.Put(tx, r.key.id, &sending{Content: r.key.content, TaskID: r.id()})
			sendings.Retire(tx, r.key.id)
		}
		if r.head, err = r.claim(tx); err != nil {
			return err
		}
		return r.hold(tx, r.head)
	})
	if err != nil {
		return err
	}
	r.stored, r.state, r.note = true, r.head.State, r.head.Execution.Note
	if r.isNew {
		return nil
	}
	stored, err := r.whole(ctx, r.head)
	if err != nil {
		_ = r.abandon(err) // failing that, another node ends the task
		return err
	}
	stored.History = append(slices.Clip(stored.History), r.execCtx.Message)
	r.execCtx.StoredTask = stored
	return nil
}

// claim makes the task this run's, and attaches the request's config.
func (r *run) claim(tx *store.Tx) (*Task, error) {
	task := &Task{ID: r.id(), ContextID: r.execCtx.ContextID, Kind: r.Profile().Name}
	if !r.isNew {
		switch task = LoadTask(tx, r.id()); {
		case task == nil:
			return nil, errTaskNotFound()
		case task.State.Terminal():
			return nil, errFinished(sdk.ErrUnsupportedOperation, task, "takes no more messages")
		case task.Execution.Running && (task.State != sdk.TaskStateAuthRequired || task.Execution.Opening != nil):
			return nil, sdk.NewError(sdk.ErrUnsupportedOperation, "the task is still working on the last message: wait until it asks for input")
		}
		task.stopExecution(tx)
	}
	task.Execution.claim(r.token)
	if user := r.execCtx.User.Name; user != r.lease.Owner {
		task.Execution.User = user
	}
	if r.config == nil {
		return task, nil
	}
	w, err := r.attach(tx, task, r.config)
	if err == nil && w.State == push.Unverified {
		tx.OnCommit(func() { r.confirm(w) })
	}
	return task, err
}

func (r *run) confirm(w *push.Webhook) {
	confirmed := make(chan struct{})
	handshake := func(ctx context.Context) {
		defer close(confirmed)
		_, _ = r.pusher.Confirm(ctx, r.config.Draft, w) // the config shows how it went
	}
	if r.db.Go(handshake) {
		r.confirmed = confirmed
	}
}

// hold stores a claimed task whose executor has yielded nothing yet.
func (r *run) hold(tx *store.Tx, task *Task) (err error) {
	task.Execution.Opening, err = wire.V1.AppendMessage(nil, r.execCtx.Message)
	task.save(tx)
	r.lease.Take(tx)
	return err
}

// process commits a batch of steps and answers the caller once there is an answer.
func (r *run) process(stopping context.Context, batch []*step) (ending, error) {
	c, end, err := r.plan(batch)
	if err != nil {
		return end, err
	}
	if end.over && len(c.entries) == 0 && !r.began && c.direct == nil {
		return end, r.abandon(end.failure)
	}
	if r.stored || len(c.entries) > 0 || c.hasNote && !c.over {
		if err := r.commit(stopping, c); err != nil {
			return end, err
		}
	}
	for _, s := range batch {
		if s.stored != nil {
			close(s.stored)
		}
	}
	opens := !r.began && len(c.entries) > 0
	r.began = r.began || opens
	switch {
	case end.direct != nil:
		r.answer(ReplyWith(end.direct), nil)
	case !r.began:
	case !r.blocking:
		snapshot := r.head.Snapshot()
		if opens && (r.isNew || r.streaming) { // the task as it began, however far it has come
			snapshot.at = positionAt(snapshot.at.segment(), 1)
			snapshot.folded, _ = c.entries[0].event.(*sdk.Task)
		}
		r.answer(Reply{Task: snapshot}, nil)
	case c.over || r.state == sdk.TaskStateAuthRequired && slices.ContainsFunc(c.entries, setsStatus):
		r.answer(Reply{Task: r.head.Snapshot()}, nil)
	}
	return end, nil
}

func setsStatus(e entry) bool { return statusOf(e.event) != nil }

// plan works out what a batch of steps means for the task.
func (r *run) plan(batch []*step) (c change, end ending, err error) {
	info, now := r.execCtx.TaskInfo(), r.db.Now()
	c.entries = make([]entry, 0, len(batch)+1)
	for _, s := range batch {
		message, isMessage := s.event.(*sdk.Message)
		switch {
		case s.hasNote:
			c.note, c.hasNote = s.note, true
		case isMessage && (r.began || len(c.entries) > 0):
			end.failure = invalidEvent("a direct message follows the task's events")
		case isMessage:
			end.direct = new(*message)
			end.direct.ContextID = cmp.Or(message.ContextID, info.ContextID)
			if r.isNew {
				end.direct.TaskID = "" // there is no such task
			}
			direct, err := newEntry(info, end.direct, now)
			if c.direct = direct.line; err != nil {
				return c, end, err
			}
			if !r.isNew {
				c.entries = append(c.entries, direct)
			}
		case s.event != nil:
			c.entries = append(c.entries, s.entry)
			if status := statusOf(s.event); status != nil {
				r.state = status.State
			}
		default:
			end.failure = s.err
		}
		if end.over = s.last; end.over {
			break
		}
	}
	c.over = end.over

	started := r.began || len(c.entries) > 0
	if end.over && end.failure == nil && end.direct == nil && !r.state.Terminal() && !interrupted(r.state) {
		end.failure = errUnfinished
	}
	crashed := errors.Is(end.failure, errPanicked) || errors.Is(end.failure, errInterrupted)
	if end.failure != nil && (started || crashed) {
		failed, err := newEntry(info, r.failureEvent(info, end.failure), now)
		if err != nil {
			return c, end, err
		}
		c.entries = append(c.entries, failed)
	}
	if !r.began && len(c.entries) > 0 {
		if _, isTask := c.entries[0].event.(*sdk.Task); !isTask || !r.isNew {
			opening, err := openingEntry(info, r.execCtx.Message, r.isNew, now)
			c.entries = slices.Insert(c.entries, 0, opening)
			return c, end, err
		}
	}
	return c, end, nil
}

// commit outlasts a store that is away once the task exists, since the events are the
// executor's only copy. Before that, the caller is told at once.
func (r *run) commit(stopping context.Context, c change) error {
	for began := time.Now(); ; {
		var head *Task
		err := r.db.Update(context.Background(), r.lease.Owner, func(tx *store.Tx) (err error) {
			head, err = r.apply(tx, c)
			return err
		})
		if err == nil {
			r.head, r.stored = head, true
			r.commits++
			return nil
		}
		if !r.stored || !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrFull) {
			return err
		}
		if time.Since(began) > callerPatience {
			r.answer(Reply{}, err)
		}
		select {
		case <-stopping.Done():
			return err
		case <-time.After(commitRetryWait):
		}
	}
}

func (r *run) apply(tx *store.Tx, c change) (task *Task, err error) {
	if !r.stored {
		task, err = r.claim(tx)
	} else if task = tasks.Get(tx, r.id()); task == nil || task.Execution.Token != r.token {
		err = store.ErrLeaseLost
	}
	if err != nil || task.Execution.Commits > r.commits {
		return task, err
	}
	if c.direct != nil && r.key != nil {
		sendings.Put(tx, r.key.id, &sending{Content: r.key.content, TaskID: r.id(), Direct: c.direct})
	}
	if c.direct != nil && r.isNew {
		r.withdraw(tx, task)
		return task, nil
	}
	task.Execution.Commits = r.commits + 1
	if c.hasNote {
		task.Execution.Note = c.note
	}
	if len(c.entries) > 0 {
		task.Execution.Opening = nil
		err = r.publish(tx, task, c.entries)
	} else {
		task.save(tx)
	}
	switch {
	case err != nil:
	case c.over:
		if task.Execution.Running = false; r.stored {
			r.lease.Finish(tx)
			tx.Notify(taskTopic(task.ID))
		}
	case r.stored:
		if task.End.segment() == 1 {
			tx.Notify(taskTopic(task.ID)) // a repeat of the request may be waiting
		}
	case task.End == 0:
		err = r.hold(tx, task)
	default:
		r.lease.Take(tx)
	}
	return task, err
}

// abandon ends a run whose executor gave no event, and leaves things as they were before.
func (r *run) abandon(cause error) error {
	if r.stored {
		err := r.db.Update(context.Background(), r.lease.Owner, func(tx *store.Tx) error {
			tx.Drains()
			task := tasks.Get(tx, r.id())
			if task == nil || task.Execution.Token != r.token {
				return store.ErrLeaseLost
			}
			if r.key != nil && cause != nil {
				sendings.Delete(tx, r.key.id)
			}
			r.withdraw(tx, task)
			r.head = task
			return nil
		})
		if err != nil {
			r.lease.Settle(err)
			return err
		}
	}
	if cause != nil {
		r.answer(Reply{}, cause)
	} else {
		r.answer(Reply{Task: r.head.Snapshot()}, nil)
	}
	return nil
}

func (r *run) withdraw(tx *store.Tx, task *Task) {
	if r.isNew {
		task.remove(tx)
	} else {
		task.Execution.Running, task.Execution.Opening = false, nil
		task.save(tx)
	}
	r.lease.Finish(tx)
	tx.Notify(taskTopic(task.ID))
}
