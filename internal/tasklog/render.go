package tasklog

import (
	"context"
	"fmt"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// The forms in which bytes of a task are shared. The last has one for each dialect.
const (
	formSegment = iota
	formLegacyEvent
	formLegacyEventOfMore
	formLegacyLastEvent
	formTask
)

// Render returns a task as it was at a position, as the body of a push. A large one is built once for
// all who push it at the same time, and is held until the context's work ends. One that no agent's
// share of the memory can hold gives a [*limits.TooLarge].
func Render(ctx context.Context, database *db.DB, taskID string, at Position, dialect wire.Dialect) ([]byte, error) {
	key := limits.Key{Name: taskID, Place: uint64(at), Form: formTask + uint64(dialect)}
	body, grant, err := limits.Once(ctx, key, func() ([]byte, *limits.Grant, error) { return render(ctx, database, taskID, at, dialect) })
	grant.KeepToEnd()
	grant.Release()
	return body, err
}

// render goes through a large task twice, to learn its size and then to fill a buffer of that size.
func render(ctx context.Context, database *db.DB, taskID string, at Position, dialect wire.Dialect) (body []byte, grant *limits.Grant, err error) {
	size, sink := 0, &auth.Caller{}
	sink.Spill = func(piece []byte) ([]byte, error) {
		size += len(piece)
		return piece[:0], checkRoom(ctx, int64(size))
	}
	snapshot, err := snapshotAt(ctx, database, taskID, at, sink)
	if err != nil {
		return nil, nil, err
	}
	reply := Reply{Task: snapshot}
	rest, err := Encoded(func(dst []byte) ([]byte, error) { return reply.AppendJSON(dst, dialect) })
	if size == 0 || err != nil {
		return rest, nil, err
	}
	if grant, err = limits.Hold(ctx, int64(size+len(rest))); err != nil {
		return nil, nil, err
	}
	body = make([]byte, 0, size+len(rest))
	sink.Spill = func(piece []byte) ([]byte, error) {
		body = append(body, piece...)
		return piece[:0], nil
	}
	rest, err = reply.AppendJSON(nil, dialect)
	return append(body, rest...), grant, err
}

// StatusAt returns a task's status as it was at a position, without holding the rest of a large task.
func StatusAt(ctx context.Context, database *db.DB, taskID string, at Position) (*sdk.TaskStatusUpdateEvent, error) {
	s, err := snapshotAt(ctx, database, taskID, at, nil)
	if err != nil {
		return nil, err
	}
	s.View = View{HistoryLength: new(0), NoArtifacts: true}
	task, err := s.viewed()
	if err != nil {
		return nil, err
	}
	update := &sdk.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status}
	defer s.outline.release()
	if err := s.outline.reserve(); err != nil {
		return nil, err
	}
	update.Status.Message, err = s.outline.message(update.Status.Message)
	return update, err
}

// growFold has a grant cover a task that is being folded whole.
func growFold(ctx context.Context, grant *limits.Grant, size int64) (*limits.Grant, error) {
	if size <= 2*readBytes {
		return grant, nil
	}
	if err := checkRoom(ctx, size); err != nil {
		return grant, err
	}
	return limits.Grow(ctx, grant, size)
}

func checkRoom(ctx context.Context, size int64) error {
	if room := limits.Room(ctx); size > room {
		return &limits.TooLarge{Problem: fmt.Sprintf("is larger than the %d MiB that one agent may use (--max-memory)", room>>20)}
	}
	return nil
}
