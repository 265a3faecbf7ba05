package inbox

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
)

// Notifications that wait merge, since only the newest cursor matters.
const mergeKey = "cursor"

// Update returns a watch task's update for a cursor.
func Update(task sdk.TaskInfo, cursor uint64, now time.Time) *sdk.TaskStatusUpdateEvent {
	return &sdk.TaskStatusUpdateEvent{
		TaskID: task.TaskID, ContextID: task.ContextID,
		Status:   sdk.TaskStatus{State: sdk.TaskStateWorking, Timestamp: &now},
		Metadata: map[string]any{"digitId": db.AgentOf(string(task.TaskID)), "cursor": cursor},
	}
}

// notify queues the present cursor for the callback, if there is one. A final notification
// says that its watch task is canceled.
func (in *Inbox) notify(tx *db.Tx, h *head, final bool) {
	if h.Slot.WebhookID != "" {
		tx.Prefetch(push.RecordName(h.Slot.WebhookID), states.Name("")) // The gate reads the second.
	}
	w := push.Get(tx, h.Slot.WebhookID)
	if w == nil {
		return
	}
	event := push.Event{Template: true, Body: changesTemplate, Ref: h.Cursor, MergeKey: mergeKey, Legacy: w.Legacy, Final: final}
	if w.TaskID != "" {
		event.Body = watchTemplate(watchForm{w.Legacy, final}, w.TaskID, h.Slot.ContextID)
		if final {
			event.MergeKey = ""
		}
	}
	in.Pusher.Enqueue(tx, w.ID, event)
}

// changesTemplate is that of a plain callback.
var changesTemplate = fmt.Appendf(nil, `{"type":"digit.changes","eventId":"%c","digitId":"%c","cursor":%c}`,
	delivery.EventStandIn, delivery.AgentStandIn, delivery.CursorStandIn)

// watchForm is what decides the form of a watch task's notification.
type watchForm struct{ legacy, final bool }

// watchTemplate returns the template of a watch task's notifications.
func watchTemplate(form watchForm, taskID, contextID string) []byte {
	return fmt.Appendf(nil, watchFormats[form], taskID, wire.AppendString(nil, contextID))
}

// watchFormats make a template from a task's id and its quoted context id. Each is a sample
// notification, with the sample's values replaced.
var watchFormats = func() map[watchForm]string {
	const cursor = 987654321
	at, formats := time.Unix(0, 0), map[watchForm]string{}
	values := strings.NewReplacer("the task", "%[1]s", `"the context"`, "%[2]s",
		string(wire.AppendTime(nil, at)), string(delivery.TimeStandIn), strconv.Itoa(cursor), string(delivery.CursorStandIn),
		"the event", string(delivery.EventStandIn), "the agent", string(delivery.AgentStandIn))
	for _, form := range []watchForm{{false, false}, {false, true}, {true, false}, {true, true}} {
		update := Update(sdk.TaskInfo{TaskID: "the task", ContextID: "the context"}, cursor, at)
		update.Metadata["eventId"], update.Metadata["digitId"] = "the event", "the agent"
		if form.final {
			update.Status.State = sdk.TaskStateCanceled
		}
		dialect, event := wire.V1, sdk.Event(update)
		if form.legacy {
			dialect, event = wire.V03, &sdk.Task{ID: update.TaskID, ContextID: update.ContextID, Status: update.Status, Metadata: update.Metadata}
		}
		sample, _ := dialect.AppendEvent(nil, event) // These values are valid.
		formats[form] = values.Replace(string(sample))
	}
	return formats
}()
