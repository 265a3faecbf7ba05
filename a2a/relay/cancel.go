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
func (r *run) cancel() error {
	if r.note.Task == "" {
		r.cancelEarly()
		return nil
	}
	task, refused := r.taskCall(r.ctx, cancelMethod, r.task.Metadata)
	if errors.Is(refused, sdk.ErrTaskNotFound) {
		r.report(sdk.TaskStateCanceled, forgottenText)
		return nil
	}
	if refused != nil {
		// The task may have ended there while it waited here, with no run to notice.
		if task, err := r.getTask(); err == nil && task.Status.State.Terminal() {
			return r.endAs(task)
		}
		return r.refusal(refused)
	}
	for pause := shortestPoll; !task.Status.State.Terminal(); pause *= 2 {
		if time.Since(r.started) >= cancelSettles {
			return nil
		}
		select {
		case <-r.ctx.Done():
			return r.ctx.Err()
		case <-time.After(pause):
		}
		var err error
		if task, err = r.getTask(); err != nil {
			return r.refusal(err)
		}
	}
	return r.endAs(task)
}

// endAs ends our task in one event, because the run that follows it may still be emitting
// older ones, and none of those may land in between.
func (r *run) endAs(theirs *sdk.Task) (err error) {
	events := r.mirror.catchUp(theirs, r.note.Message)
	if len(events) == 1 {
		r.emit(events[0])
		return nil
	}
	ours := r.task.StoredTask
	for _, event := range events {
		if ours, err = a2aevent.ApplyShallowUpdate(ours, event); err != nil {
			return err
		}
	}
	r.emit(ours)
	return nil
}

// cancelEarly cancels a task whose upstream id was not known a moment ago. Once our task has
// ended its note cannot change: either the id got there first and is read here, or the run
// that learns it fails to store it, and cancels in cancelUnrecorded.
func (r *run) cancelEarly() {
	r.report(sdk.TaskStateCanceled, "")
	if latest, _, _ := r.storedNote(r.ctx, r.task.TaskID); latest.Task != "" {
		r.cancelUpstream(r.ctx, latest.Task)
	}
}

// cancelOnceKnown outlives a run that ended while it waited for the upstream's first answer.
func (r *run) cancelOnceKnown(stream *feed) {
	defer stream.close()
	if first, err := stream.next(context.WithoutCancel(r.ctx), firstAnswerLimit); err == nil {
		r.cancelUnrecorded(first)
	}
}

// cancelUnrecorded stops the upstream's work on a task that nobody can follow, because its id
// is certainly not in the note.
func (r *run) cancelUnrecorded(first sdk.Event) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), callTimeout)
	defer cancel()
	id := first.TaskInfo().TaskID
	if stored, found, _ := r.storedNote(ctx, r.task.TaskID); found && stored.Task == "" && id != "" && !a2aevent.IsFinal(first) {
		r.cancelUpstream(ctx, id)
	}
}

func (r *run) cancelUpstream(ctx context.Context, id sdk.TaskID) {
	r.note.Task = id
	if _, err := r.taskCall(ctx, cancelMethod, nil); err != nil {
		r.upstream.warn("cannot cancel a task at the upstream agent", err)
	}
}
