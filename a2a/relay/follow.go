package relay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
)

const (
	// A task is polled after a quarter of the time that it has been quiet, within these bounds.
	shortestPoll = 50 * time.Millisecond
	longestPoll  = 5 * time.Second
	// streamCheck is how long an open stream may be silent before the task is read anyway.
	streamCheck = 30 * time.Second
	// outageLimit is how long the upstream may fail before the task does.
	outageLimit = 15 * time.Minute
	// forgottenAfter lets a replica or a slow store catch up before "not found" is believed.
	forgottenAfter = 2 * time.Second
	// confirmWithin is how long a follow-up whose answer was lost has to show in the task.
	confirmWithin = 3 * time.Second
)

const (
	forgottenText   = "The upstream agent no longer knows this task."
	unconfirmedText = "The last message may not have reached the upstream agent, and was not sent again."
)

func (r *run) resume() error {
	if r.note.Task == "" {
		r.outcomeUnknown("this server stopped before the upstream agent answered")
		return nil
	}
	return r.follow()
}

func (r *run) outcomeUnknown(why string) {
	r.report(sdk.TaskStateFailed, "The task failed with its outcome unknown: "+why+". The agent may have acted on the message, which was not sent again.")
}

// relayStream passes on the events of the stream that the message itself opened. Nothing can
// be missing from it, so they go out as they are.
func (r *run) relayStream(stream *feed) error {
	silence := time.NewTimer(streamCheck)
	defer silence.Stop()
	for !r.over {
		var err error
		select {
		case <-r.ctx.Done():
			return r.ctx.Err()
		case next, open := <-stream.answers:
			if next.err != nil {
				r.warn("the upstream agent's stream broke", next.err)
			}
			if !open || next.err != nil {
				return nil
			}
			err = r.relayEvent(next.event)
		case <-silence.C:
			// Only an end is taken from here: anything less could overtake events on their way.
			if task, failed := r.getTask(); failed == nil && a2aevent.IsFinal(task) {
				err = r.reconcile(task)
			}
		}
		if err != nil {
			return err
		}
		silence.Reset(streamCheck)
	}
	return nil
}

func (r *run) relayEvent(event sdk.Event) error {
	switch event := event.(type) {
	case *sdk.Task:
		return r.reconcile(event)
	case *sdk.Message:
		r.relayMessage(event)
	case *sdk.TaskArtifactUpdateEvent:
		r.emit(r.mirror.artifactEvent(*event))
	case *sdk.TaskStatusUpdateEvent:
		r.note.Answered = ""
		repeatsStart := r.mirror.state(event.Status.State) == sdk.TaskStateSubmitted && event.Status.Message == nil && event.Metadata == nil
		if !repeatsStart {
			r.emit(r.mirror.statusEvent(event.Status, event.Metadata))
		}
	}
	return nil
}

// relayMessage makes a status of a message that comes within a task. If it answers a
// follow-up, the task goes on waiting unless the upstream shows otherwise.
func (r *run) relayMessage(message *sdk.Message) {
	state := r.mirror.status.State
	if waiting(state) {
		if task, err := r.getTask(); err == nil && task.Status.State != state {
			state = sdk.TaskStateWorking
		}
	}
	r.note.Answered = ""
	r.emit(r.mirror.statusEvent(sdk.TaskStatus{State: state, Message: message}, nil))
}

// reconcile emits whatever a snapshot of the upstream's task has that ours has not.
func (r *run) reconcile(task *sdk.Task) error {
	unchanged := r.note.Answered != "" && r.note.Answered == fingerprint(task.Status)
	if r.note.Unconfirmed {
		arrived := r.note.Answered != "" && !unchanged || task.Status.State.Terminal() ||
			slices.ContainsFunc(task.History, func(m *sdk.Message) bool { return m.ID == r.note.Message })
		if !arrived && time.Since(r.started) < confirmWithin {
			return nil
		}
		settled := r.note
		settled.Unconfirmed = false
		if !arrived {
			settled.Answered, unchanged = "", false
			r.report(r.mirror.status.State, unconfirmedText)
		}
		if err := r.save(settled); err != nil {
			return err
		}
	}
	if unchanged && time.Since(r.started) < outageLimit {
		task.Status = sdk.TaskStatus{State: sdk.TaskStateWorking}
	}
	r.emit(r.mirror.catchUp(task, r.note.Message)...)
	r.over = r.over || a2aevent.IsFinal(task)
	return nil
}

// follow reads the task until it ends or waits for input. A subscription only says when to
// read: no SDK promises that its events begin exactly where a snapshot ends.
func (r *run) follow() error {
	var failure outage
	var subscription subscription
	defer subscription.close()
	for !r.over {
		task, err := r.getTask()
		switch {
		case r.ctx.Err() != nil:
			return r.ctx.Err()
		case err != nil:
			r.endure(&failure, err)
		default:
			failure = outage{}
			if err := r.reconcile(task); err != nil {
				return err
			}
			if !r.over {
				subscription.open(r)
			}
		}
		if !r.over {
			subscription.wait(r.ctx, min(time.Since(r.changed), time.Since(r.started))/4)
		}
	}
	return nil
}

// outage is an unbroken series of failures to read a task.
type outage struct{ since, missingSince time.Time }

// endure fails the task if err is past hope.
func (r *run) endure(o *outage, err error) {
	if o.since.IsZero() {
		o.since = time.Now()
		r.warn("cannot read a task from the upstream agent", err)
	}
	missing := errors.Is(err, sdk.ErrTaskNotFound)
	if !missing {
		o.missingSince = time.Time{}
	} else if o.missingSince.IsZero() {
		o.missingSince = time.Now()
	}
	switch {
	case missing && time.Since(o.missingSince) >= forgottenAfter:
		r.report(sdk.TaskStateFailed, forgottenText)
	case errors.Is(err, errTooLarge):
		r.report(sdk.TaskStateFailed, fmt.Sprintf("The task is too large to read from the upstream agent: over %d MiB.", maxAnswerBytes>>20))
	case time.Since(o.since) >= outageLimit:
		r.report(sdk.TaskStateFailed, fmt.Sprintf("The task could not be read for %.0f minutes: %s.", outageLimit.Minutes(), describe(err)))
	}
}

// subscription is a stream of a task's events, used to learn early that the task has changed.
type subscription struct{ stream *feed }

func (s *subscription) open(r *run) {
	if s.stream != nil {
		return
	}
	known, err := r.discovery.current(r.ctx)
	if err != nil || !known.card.Capabilities.Streaming {
		return
	}
	if c, err := taskCall(known.endpoint, subscribeMethod, r.note.Task, nil); err == nil {
		s.stream = startFeed(r.ctx, func(ctx context.Context) iter.Seq2[sdk.Event, error] { return r.upstream.events(ctx, c) })
	}
}

func (s *subscription) close() {
	if s.stream != nil {
		s.stream.close()
		s.stream = nil
	}
}

// wait returns after pause, or soon after the stream tells of a change.
func (s *subscription) wait(ctx context.Context, pause time.Duration) {
	began, news := time.Now(), false
	timer := time.NewTimer(streamCheck)
	defer timer.Stop()
	for {
		var answers <-chan answer
		longest := longestPoll
		if s.stream != nil {
			answers, longest = s.stream.answers, streamCheck
		}
		if news {
			longest = shortestPoll
		}
		timer.Reset(min(max(pause, shortestPoll), longest) - time.Since(began))
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			return
		case next, open := <-answers:
			if !open || next.err != nil {
				s.close()
				continue
			}
			// The opening snapshot is no news: some agents send it and hang up, every time.
			snapshot, isSnapshot := next.event.(*sdk.Task)
			news = news || !isSnapshot || snapshot.Status.State.Terminal()
		}
	}
}
