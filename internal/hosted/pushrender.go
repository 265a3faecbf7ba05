package hosted

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
	"github.com/a2apush/a2apush/store"
)

// maxShortened is the size up to which a state that is pushed by itself keeps its message.
const maxShortened = 16 << 10

func (h *host) render(ctx context.Context, w *push.Webhook, event push.Event) ([]byte, error) {
	body, err := h.renderRef(ctx, w.TaskID, event)
	if err != nil && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %w", delivery.ErrUnrenderable, err)
	}
	return body, err
}

func (h *host) renderRef(ctx context.Context, taskID string, event push.Event) ([]byte, error) {
	at := PositionOf(event.Ref)
	switch {
	case event.Run != nil && event.Run.Through != 0:
		return renderRun(tasklog.Lines(ctx, h.DB, taskID, at-1, PositionOf(event.Run.Through)), event.Run.Lane)
	case event.Ref == lineRef(at):
		for line, err := range tasklog.Lines(ctx, h.DB, taskID, at-1, at) {
			return line.Text, err
		}
		return nil, tasklog.ErrLogGone
	}
	snapshot, err := tasklog.SnapshotAt(ctx, h.DB, taskID, at)
	if err != nil {
		return nil, err
	}
	if event.Ref&statusOnly == 0 {
		return tasklog.Encoded(func(dst []byte) ([]byte, error) {
			return tasklog.Reply{Task: snapshot}.AppendJSON(dst, dialectOf(event))
		})
	}
	snapshot.View = tasklog.View{HistoryLength: new(0), NoArtifacts: true}
	task, err := snapshot.Task()
	if err != nil {
		return nil, err
	}
	return encode(wire.V1, statusUpdate(task.TaskInfo(), task.Status))
}

func dialectOf(event push.Event) wire.Dialect {
	if event.Legacy {
		return wire.V03
	}
	return wire.V1
}

func encode(dialect wire.Dialect, event sdk.Event) ([]byte, error) {
	return tasklog.Encoded(func(dst []byte) ([]byte, error) { return dialect.AppendEvent(dst, event) })
}

func statusUpdate(task sdk.TaskInfo, status sdk.TaskStatus) *sdk.TaskStatusUpdateEvent {
	return &sdk.TaskStatusUpdateEvent{TaskID: task.TaskID, ContextID: task.ContextID, Status: status}
}

// shorten returns a push with only the status of one that was too large, or nil if that had none.
// The status keeps its message, which may be a question to the caller, unless that is what is large.
func shorten(event push.Event, body []byte) []byte {
	dialect := dialectOf(event)
	whole, err := dialect.DecodeEvent(body)
	if err != nil || tasklog.StatusOf(whole) == nil {
		return nil
	}
	info, status := whole.TaskInfo(), *tasklog.StatusOf(whole)
	for {
		var short sdk.Event = statusUpdate(info, status)
		if event.Legacy {
			short = &sdk.Task{ID: info.TaskID, ContextID: info.ContextID, Status: status}
		}
		encoded, _ := encode(dialect, short) // It was encoded before.
		if status.Message == nil || len(encoded) <= min(maxShortened, len(body)/2) {
			return encoded
		}
		status.Message = nil
	}
}
