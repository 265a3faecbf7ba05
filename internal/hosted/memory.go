package hosted

import (
	"context"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

// copiesToStore is how often an event is held on its way into the store: as a line, and in the commit.
const copiesToStore = 2

// newEntry checks and encodes an executor's event. A large one first waits for memory, and the
// grant is to be released once it is stored.
func (h *host) newEntry(ctx context.Context, info sdk.TaskInfo, event sdk.Event) (entry tasklog.Entry, grant *limits.Grant, err error) {
	size, limit := wire.Size(event), int(h.Limiter.EventBytes)
	if size > int64(limit)+limits.SmallWork {
		return entry, nil, errEventTooLarge(limit)
	}
	if size > limits.SmallWork {
		grant = limits.Charge(ctx, size)
		if grant, err = limits.Grow(ctx, grant, size+copiesToStore*size); err != nil {
			return entry, grant, err
		}
	}
	entry, err = tasklog.NewEntry(info, event, h.DB.Now())
	if len(entry.Line) > limit {
		return entry, grant, errEventTooLarge(limit)
	}
	if grant == nil { // Its size may lie in maps and structs, which only encoding shows.
		grant = limits.Charge(ctx, int64(len(entry.Line)))
	}
	return entry, grant, err
}

// submitCounted is submit for a step that may have a grant, and is then waited for.
func (r *run) submitCounted(ctx context.Context, next *step) error {
	defer next.grant.Release()
	return r.submit(ctx, next)
}

func errEventTooLarge(limit int) error {
	return tasklog.InvalidEvent("an event " + limits.EventTooLarge(limit).Problem)
}

// storedTask reads a task for the executor.
func (h *host) storedTask(ctx context.Context, task *tasklog.Task) (*sdk.Task, error) {
	if h.Relays {
		return task.Sketch(ctx, h.DB)
	}
	return h.wholeTask(ctx, task)
}

func (h *host) wholeTask(ctx context.Context, task *tasklog.Task) (*sdk.Task, error) {
	whole, err := task.Whole(ctx, h.DB)
	if h.Relays {
		return whole, err
	}
	return wire.Expanded(whole), err
}

// expandRequest gives a library user's executor the SDK's usual Go values in data and metadata, and
// returns the grant that covers them. The relay passes them on as they are.
func (h *host) expandRequest(ctx context.Context, execCtx *a2asrv.ExecutorContext) (*limits.Grant, error) {
	if h.Relays {
		return nil, nil
	}
	size := wire.ExpandedBytes(execCtx.Message)
	if len(execCtx.Metadata) > 0 {
		size += wire.ExpandedBytes(&sdk.Task{Metadata: execCtx.Metadata})
	}
	for _, related := range execCtx.RelatedTasks {
		size += wire.ExpandedBytes(related) + wire.Size(related)
	}
	grant, err := limits.HoldValues(ctx, size)
	if size == 0 || err != nil {
		return nil, err
	}
	execCtx.Message, execCtx.Metadata = wire.Expanded(execCtx.Message), wire.ExpandedMetadata(execCtx.Metadata)
	for i, related := range execCtx.RelatedTasks {
		execCtx.RelatedTasks[i] = wire.Expanded(related)
	}
	grant.Settle(size)
	return grant, nil
}
