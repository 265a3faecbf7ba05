package hosted

import (
	"cmp"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
)

// What waits for a hosted task's webhook is a reference into the task's log, so it takes the
// same room whatever the event's size, and renders to the same bytes at every attempt. Two bits
// beside the position say what to make of that line.
const (
	wholeTask  = 1       // the snapshot of the task at that line
	statusOnly = 1 << 63 // the line's status, as a status update
)

func lineRef(at tasklog.Position) uint64 { return uint64(at) << 1 }

// PositionOf returns the line of a task's log that a push's reference names.
func PositionOf(ref uint64) tasklog.Position { return tasklog.Position(ref &^ statusOnly >> 1) }

// choice is which pushes a webhook gets.
type choice struct {
	events delivery.Events
	legacy bool
	// revision is that of the agent's endpoints.
	revision uint64
}

func (h *host) choiceOf(tx *db.Tx, webhookID string, legacy bool) choice {
	c := choice{events: h.Profile().Events, legacy: legacy}
	set, w := delivery.EndpointsOf(tx), push.Get(tx, webhookID)
	if set == nil || w == nil {
		return c
	}
	c.revision = set.Revision
	if endpoint := set.For(w.MadeBy, w.URL); endpoint != nil {
		c.events = cmp.Or(endpoint.Events, c.events)
	}
	return c
}

// pushes returns what to queue for the entries of one segment, which found the task in state.
func (c choice) pushes(entries []tasklog.Entry, segment uint64, state sdk.TaskState) []push.Event {
	events := make([]push.Event, 0, len(entries))
	answered := false
	for i, entry := range entries {
		if _, isMessage := entry.Event.(*sdk.Message); isMessage {
			answered = true
			continue
		}
		event := push.Event{Ref: lineRef(tasklog.PositionAt(segment, i+1)), Legacy: c.legacy, Steady: true}
		if status := tasklog.StatusOf(entry.Event); status != nil {
			// Asking the caller again is news, although the state has the same name. A run ends when
			// it asks for input, so that question is always a new one.
			asksAgain := status.State == sdk.TaskStateInputRequired || answered && status.State == sdk.TaskStateAuthRequired
			event.Steady = status.State == state && !asksAgain
			state, answered = status.State, false
		}
		if c.shape(&event, entry, state) {
			events = append(events, event)
		}
	}
	return events
}

// shape makes of an event what the webhook has chosen, and reports whether it is pushed at all.
func (c choice) shape(event *push.Event, entry tasklog.Entry, state sdk.TaskState) bool {
	if c.legacy || c.events == delivery.Final {
		event.Ref |= wholeTask
	}
	switch {
	case c.events == delivery.Final:
		return !event.Steady && (state.Terminal() || tasklog.Interrupted(state))
	case c.events == delivery.States:
		if _, isTask := entry.Event.(*sdk.Task); isTask && !c.legacy {
			event.Ref |= statusOnly
		}
		return !event.Steady
	case c.legacy:
		// A snapshot holds all that earlier ones held, so it replaces one that waits in the same state.
		event.Paced = event.Steady && c.events == delivery.Merged
		if state != sdk.TaskStateInputRequired || event.Steady {
			event.MergeKey = tasklog.StateName(state)
		}
	case c.events == delivery.Merged:
		event.Run = runOf(entry, c.revision)
	}
	return true
}

// present returns what a new webhook of a task that has begun gets first.
func (c choice) present(task *tasklog.Task) (events []push.Event, err error) {
	event, snapshot := push.Event{Ref: lineRef(task.End) | wholeTask, Legacy: c.legacy}, task.Snapshot()
	beingAnswered := task.State == sdk.TaskStateInputRequired && task.Execution.Running
	switch {
	case c.events == delivery.Final && (beingAnswered || !task.State.Terminal() && !tasklog.Interrupted(task.State)):
		return nil, nil
	case c.legacy:
		event.MergeKey = tasklog.StateName(task.State)
	case c.events == delivery.States:
		event.Ref |= statusOnly
	case !snapshot.NeedsLog(): // This spares reading the log.
		event.Body, err = tasklog.Encoded(func(dst []byte) ([]byte, error) { return tasklog.Reply{Task: snapshot}.AppendJSON(dst, wire.V1) })
	}
	return []push.Event{event}, err
}
