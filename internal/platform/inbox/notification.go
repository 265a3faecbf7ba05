package inbox

import (
	"fmt"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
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
	w := push.Get(tx, h.Slot.WebhookID)
	if w == nil {
		return
	}
	event := push.Event{ID: push.NewEventID(tx, w.ID), Ref: h.Cursor, MergeKey: mergeKey, Legacy: w.Legacy, Final: final}
	if w.TaskID == "" {
		event.Body = fmt.Appendf(nil, `{"type":"digit.changes","eventId":"%s","digitId":"%s","cursor":%d}`, event.ID, tx.Owner(), h.Cursor)
		in.Pusher.Enqueue(tx, w.ID, event)
		return
	}

	update := Update(sdk.TaskInfo{TaskID: sdk.TaskID(w.TaskID), ContextID: h.Slot.ContextID}, h.Cursor, tx.Now())
	update.Metadata["eventId"] = event.ID
	if final {
		update.Status.State, event.MergeKey = sdk.TaskStateCanceled, ""
	}
	const usualSize = 384
	var err error
	if body := make([]byte, 0, usualSize); w.Legacy {
		event.Body, err = wire.V03.AppendEvent(body, &sdk.Task{ID: update.TaskID, ContextID: update.ContextID, Status: update.Status, Metadata: update.Metadata})
	} else {
		event.Body, err = wire.V1.AppendEvent(body, update)
	}
	tx.Fail(err)
	in.Pusher.Enqueue(tx, w.ID, event)
}
