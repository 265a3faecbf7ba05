package relay

import (
	"cmp"
	"errors"
	"io"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
)

const (
	// closeGrace is how long a stream may stay open after its last event before that is believed.
	closeGrace = time.Second
	// repeatGrace is how long it may go on with events that add nothing.
	repeatGrace = 3 * time.Second
)

const gapText = "An event from the upstream agent could not be read, so this task's output may be incomplete."

// reading is what is known of the stream that a message opened, while it is read.
type reading struct {
	// latest is the last answer that held one of the task's events.
	latest answer
	// settled is set while the task is in a final state, and held is the event that says so, if one is due.
	settled bool
	held    *sdk.TaskStatusUpdateEvent
	// gap is set once something in the stream could not be read.
	gap bool
	// failure is an error in the stream that no event has followed.
	failure error
	// waited is the time spent on a closing stream since the event that was emitted at waitedSince.
	waited      time.Duration
	waitedSince time.Time
}

// relayAnswers passes on the answers to a message, and follows the task if they stop before it
// ends. answers are those that were read already.
func (in *invocation) relayAnswers(answers []answer, stream *feed) error {
	r := &reading{}
	in.reading = r
	end, err := in.readStream(answers, stream)
	if err == nil && r.settled {
		err = in.recoverOutput(end)
	}
	in.reading = nil
	switch {
	case err != nil || in.phase == ended:
		return err
	case r.settled:
		if r.held != nil {
			in.emit(r.held)
		}
		return nil
	case in.note.Task == "":
		in.outcomeUnknown("the upstream agent gave the task no id to follow it by")
		return nil
	}
	if err := in.noteStall(r.latest, end); err != nil {
		return err
	}
	return in.follow()
}

// readStream relays a stream to its end, which it returns: io.EOF, or why it broke.
func (in *invocation) readStream(answers []answer, stream *feed) (end, err error) {
	r := in.reading
	for err == nil && in.phase != ended {
		var next answer
		if len(answers) > 0 {
			next, answers[0], answers = answers[0], answer{}, answers[1:]
		} else {
			next = in.nextInStream(stream)
		}
		switch {
		case next.err == nil:
			err = in.relayEvent(next)
		case in.ctx.Err() != nil:
			return nil, in.ctx.Err()
		case isOwnWord(next.err): // A status that says more may follow.
			in.warn("the upstream agent sent an error in its stream", next.err)
			r.failure = next.err
		case errors.Is(next.err, io.EOF):
			return cmp.Or(r.failure, io.EOF), nil
		case !errors.Is(next.err, errSilent):
			in.warn("the upstream agent's stream broke", next.err)
			return cmp.Or(r.failure, next.err), nil
		case r.closing():
			if r.settled {
				in.upstream.deviates(streamLeftOpen)
			}
			return cmp.Or(r.failure, io.EOF), nil
		default:
			// Use the snapshot only if it is final. Any other could be ahead of events still in the stream.
			if task, failed := in.getTask(); failed == nil && a2aevent.IsFinal(task) {
				return io.EOF, in.reconcile(task)
			}
		}
	}
	return io.EOF, err
}

// closing reports whether the upstream has said that the stream has no more.
func (r *reading) closing() bool { return r.settled || r.latest.final || r.failure != nil }

// nextInStream waits for the next answer, for as long as what came before gives reason to.
func (in *invocation) nextInStream(stream *feed) answer {
	r := in.reading
	if !r.closing() || r.waitedSince != in.lastEvent {
		r.waited, r.waitedSince = 0, in.lastEvent
	}
	switch {
	case !r.closing():
		return stream.next(in.ctx, in.quietCheck())
	case r.waited >= repeatGrace:
		return answer{err: errSilent}
	}
	began := time.Now()
	next := stream.next(in.ctx, closeGrace)
	r.waited += time.Since(began)
	if errors.Is(next.err, errSilent) && !r.settled && r.failure == nil {
		// Some agents mark events as final that are not. With no task to read, the stream is all there is.
		if _, err := in.getTask(); err != nil {
			return stream.next(in.ctx, in.quietCheck())
		}
	}
	return next
}

func (in *invocation) relayEvent(next answer) error {
	r := in.reading
	r.gap = r.gap || next.afterGap
	switch id := next.event.TaskInfo().TaskID; {
	case id == "" || id == in.note.Task:
	case in.note.Task != "":
		in.upstream.deviates(foreignEvent)
		return nil
	default: // The events before this one named no task.
		if err := cmp.Or(in.joinConversation(in.note, next.event), in.confirm(next.event)); err != nil {
			in.cancelUnrecorded(next.event)
			return err
		}
	}
	if r.settled {
		in.upstream.deviates(eventAfterEnd)
	}
	r.latest, r.failure = next.slim(), nil
	switch event := next.event.(type) {
	case *sdk.Task:
		return in.reconcile(event)
	case *sdk.Message:
		if !isEcho(event, in.note.Message) {
			in.relayMessage(event)
		}
	case *sdk.TaskArtifactUpdateEvent:
		if len(event.Artifact.Parts) == 0 {
			in.upstream.deviates(emptyChunk)
			in.emit(in.mirror.emptyChunk(*event)...)
		} else {
			in.emit(in.mirror.streamedChunk(*event))
		}
	case *sdk.TaskStatusUpdateEvent:
		in.note.Answered = ""
		status := event.Status
		if isEcho(status.Message, in.note.Message) {
			status.Message = nil
		}
		repeatsStart := in.mirror.state(status.State) == sdk.TaskStateSubmitted && status.Message == nil && event.Metadata == nil
		if !repeatsStart {
			in.emit(in.mirror.statusEvent(status, event.Metadata))
		}
	}
	return nil
}

// relayMessage makes a status of a message that comes within a task. If it answers a
// follow-up, the task goes on waiting unless the upstream shows otherwise.
func (in *invocation) relayMessage(message *sdk.Message) {
	state := in.mirror.status.State
	if waiting(state) && !in.reading.settled {
		if task, err := in.getTask(); err == nil && task.Status.State != state {
			state = sdk.TaskStateWorking
		}
	} else if len(message.Parts) == 0 {
		return
	}
	in.note.Answered = ""
	in.emit(in.mirror.statusEvent(sdk.TaskStatus{State: state, Message: message}, nil))
}

// holdBack keeps a final status until the stream has ended, because nothing can be added to a task
// after it, and agents do send output after theirs. It returns what to emit now, if anything.
func (in *invocation) holdBack(update *sdk.TaskStatusUpdateEvent) (now []*sdk.TaskStatusUpdateEvent) {
	r := in.reading
	held, state := r.held, update.Status.State
	switch {
	case held != nil && held.Status.State == state:
		if update.Status.Message == nil || held.Status.Message != nil && sameParts(held.Status.Message.Parts, update.Status.Message.Parts) {
			update.Status.Message, held.Status.Message = held.Status.Message, nil
		}
		update.Metadata, held.Metadata = merged(held.Metadata, update.Metadata), nil
	case held != nil && held.Status.State.Terminal(): // No SDK lets a task leave such a state.
		in.mirror.status = held.Status
		return asProgress(update)
	}
	now, r.held, r.settled = asProgress(held), nil, a2aevent.IsFinal(update)
	if !r.settled {
		return append(now, update)
	}
	r.held, in.mirror.status = update, update.Status
	return now
}

// asProgress keeps what an overruled status has to say, as a working one.
func asProgress(update *sdk.TaskStatusUpdateEvent) []*sdk.TaskStatusUpdateEvent {
	if update == nil || update.Status.Message == nil && len(update.Metadata) == 0 {
		return nil
	}
	update.Status.State = sdk.TaskStateWorking
	return []*sdk.TaskStatusUpdateEvent{update}
}

// recoverOutput reads a task that has ended, if its stream may not have held all of its output.
func (in *invocation) recoverOutput(end error) error {
	lost := in.reading.gap || errors.Is(end, errUnreadable) || errors.Is(end, errTooLarge)
	bare := in.mirror.status.State == sdk.TaskStateCompleted && len(in.mirror.artifacts) == 0 && in.mirror.status.Message == nil
	cutShort := lost || errors.Is(end, errBroken)
	if !cutShort && !bare {
		return nil
	}
	if in.note.Task != "" {
		if task, err := in.getTask(); err == nil && a2aevent.IsFinal(task) {
			if !cutShort && in.mirror.lastMessage != nil {
				task.History, task.Status = nil, in.mirror.status // The store may have the same words under other ids.
			}
			return in.reconcile(task)
		}
	}
	if lost {
		in.deliver(in.mirror.notice(gapText + whyLost(end)))
	}
	return nil
}

func whyLost(end error) string {
	if why := whyTooLarge(end); why != "" {
		return " The event was too large" + why + "."
	}
	return ""
}
