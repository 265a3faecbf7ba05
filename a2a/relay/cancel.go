package relay

import (
	"context"
	"errors"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
)

// cancelSettles is how long a cancel waits for an agent that accepts it and stops a little later.
const cancelSettles = 5 * time.Second

// cancel ends our task as the upstream ends its own, which may be too late to be "canceled".
func (in *invocation) cancel() error {
	if in.note.Task == "" {
		in.cancelEarly()
		return nil
	}
	ask := in.askAbout
	if in.visit.Attended { // What the upstream denies a caller is not done with the server's credential.
		ask = func(req request) (*sdk.Task, error) { return in.discovery.task(in.ctx, req) }
	}
	cancel := request{op: opCancel, task: in.note.Task, metadata: in.task.Metadata}
	task, refused := ask(cancel)
	if errors.Is(refused, sdk.ErrTaskNotCancelable) && in.task.StoredTask.Status.State == sdk.TaskStateInputRequired {
		task, refused = ask(cancel) // The Go SDK refuses one that meets the end of the turn that asked for input.
	}
	if errors.Is(refused, sdk.ErrTaskNotFound) {
		in.report(sdk.TaskStateCanceled, forgottenText)
		return nil
	}
	if refused != nil {
		// The task may have ended there while it waited here, when nothing was following it.
		if task, err := in.getTask(); err == nil && task.Status.State.Terminal() {
			return in.endAs(task)
		}
		return in.refusal(refused)
	}
	for pause := shortestPoll; !task.Status.State.Terminal(); pause *= 2 {
		if time.Since(in.started) >= cancelSettles {
			return nil
		}
		select {
		case <-in.ctx.Done():
			return in.ctx.Err()
		case <-time.After(pause):
		}
		var err error
		if task, err = in.getTask(); err != nil {
			return in.refusal(err)
		}
	}
	return in.endAs(task)
}

// endAs ends our task in a single event. Execute may still be emitting older events for the task,
// and they must not land between ours.
func (in *invocation) endAs(theirs *sdk.Task) (err error) {
	events := in.mirror.catchUp(theirs, in.note.Message)
	if len(events) == 1 {
		in.emit(events[0])
		return nil
	}
	ours := in.task.StoredTask
	for _, event := range events {
		if ours, err = a2aevent.ApplyShallowUpdate(ours, event); err != nil {
			return err
		}
	}
	in.emit(ours)
	return nil
}

// cancelEarly cancels a task whose upstream id was not known a moment ago. Once our task has
// ended, its note cannot change. So either the id was stored in time and is read here, or
// Execute fails to store it and cancels in cancelUnrecorded.
func (in *invocation) cancelEarly() {
	in.report(sdk.TaskStateCanceled, "")
	if latest, _, _ := in.storedNote(in.ctx, in.task.TaskID); latest.Task != "" {
		in.cancelUpstream(in.ctx, latest.Task)
	}
}

// cancelOnceKnown waits for a first answer that Execute gave up on, and cancels the task in it.
func (in *invocation) cancelOnceKnown(stream *feed) {
	defer stream.close()
	if first := stream.next(context.WithoutCancel(in.ctx), firstAnswerLimit); first.err == nil {
		in.cancelUnrecorded(first.event)
	}
}

// cancelUnrecorded stops the upstream's work on a task that nobody can follow, because its id
// is certainly not in the note.
func (in *invocation) cancelUnrecorded(first sdk.Event) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(in.ctx), callTimeout)
	defer cancel()
	id := first.TaskInfo().TaskID
	if stored, found, _ := in.storedNote(ctx, in.task.TaskID); found && stored.Task == "" && id != "" && !a2aevent.IsFinal(first) {
		in.cancelUpstream(ctx, id)
	}
}

func (in *invocation) cancelUpstream(ctx context.Context, id sdk.TaskID) {
	if _, err := in.discovery.task(ctx, request{op: opCancel, task: id}); err != nil {
		in.upstream.warn("cannot cancel a task at the upstream agent", err)
	}
}
