package tasklog

import (
	"context"
	"fmt"

	"golang.org/x/sync/singleflight"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// reads lets the streams of one task share a segment that is not small, yet not in pieces either.
var reads singleflight.Group

// Shared returns the JSON of a large event of the log, in bytes that all streams share and none may
// change, and the grant to release once they are sent. It returns nil for any other reply.
func (r Reply) Shared(ctx context.Context, dialect wire.Dialect) ([]byte, *limits.Grant, error) {
	switch {
	case len(r.Logged) <= limits.SmallWork:
		return nil, nil, nil
	case dialect == wire.V1:
		return r.Logged, nil, nil
	}
	key := limits.Key{Name: r.TaskID, Place: uint64(r.At), Form: formLegacyEvent}
	if r.Last {
		key.Form = formLegacyLastEvent
	} else if r.More {
		key.Form = formLegacyEventOfMore
	}
	return limits.Once(ctx, key, func() ([]byte, *limits.Grant, error) {
		grant, err := limits.Hold(ctx, decodedBytes(r.Logged)+int64(len(r.Logged)))
		if err != nil {
			return nil, nil, err
		}
		converted, err := r.AppendJSON(nil, dialect)
		return converted, grant, err
	})
}

// readShared reads a segment once for all who ask at the same time. It outlives the caller who
// began it, because the others still wait.
func readShared(ctx context.Context, database *db.DB, taskID string, segment uint64) ([][]byte, error) {
	name := segmentName(taskID, segment)
	segments, err, _ := reads.Do(fmt.Sprintf("%p %s", database, name), func() (any, error) {
		return database.GetFrozen(context.WithoutCancel(ctx), db.AgentOf(taskID), name)
	})
	return segments.([][]byte), err
}
