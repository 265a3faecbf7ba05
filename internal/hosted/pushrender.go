package hosted

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
	"github.com/a2apush/a2apush/store"
)

// maxShortened is the size up to which a state that is pushed by itself keeps its message.
const maxShortened = 16 << 10

func (h *host) render(ctx context.Context, w *push.Webhook, event push.Event) ([]byte, error) {
	body, err := h.renderRef(ctx, w.TaskID, event)
	if _, tooLarge := errors.AsType[*limits.TooLarge](err); tooLarge && !event.Steady {
		body = h.renderState(ctx, w.TaskID, event)
	}
	if _, busy := errors.AsType[*limits.Error](err); err != nil && !busy && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
		return body, fmt.Errorf("%w: %w", delivery.ErrUnrenderable, err)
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
			line.Grant.KeepToEnd()
			return line.Text, err
		}
		return nil, tasklog.ErrLogGone
	}
	if event.Ref&statusOnly == 0 {
		return tasklog.Render(ctx, h.DB, taskID, at, dialectOf(event))
	}
	update, err := tasklog.StatusAt(ctx, h.DB, taskID, at)
	if err != nil {
		return nil, err
	}
	return encode(wire.V1, update)
}

// renderState returns the change of state in a snapshot that is too large to build, or nil.
func (h *host) renderState(ctx context.Context, taskID string, event push.Event) []byte {
	update, err := tasklog.StatusAt(ctx, h.DB, taskID, PositionOf(event.Ref))
	if err != nil {
		return nil
	}
	return stateOnly(event, update.TaskInfo(), update.Status, maxShortened)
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
	whole, err := dialectOf(event).DecodeEvent(body)
	if err != nil || tasklog.StatusOf(whole) == nil {
		return nil
	}
	return stateOnly(event, whole.TaskInfo(), *tasklog.StatusOf(whole), min(maxShortened, len(body)/2))
}

func stateOnly(event push.Event, info sdk.TaskInfo, status sdk.TaskStatus, longest int) []byte {
	for {
		var short sdk.Event = statusUpdate(info, status)
		if event.Legacy {
			short = &sdk.Task{ID: info.TaskID, ContextID: info.ContextID, Status: status}
		}
		encoded, _ := encode(dialectOf(event), short) // It was encoded before.
		if status.Message == nil || len(encoded) <= longest {
			return encoded
		}
		status.Message = nil
	}
}
