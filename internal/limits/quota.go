package limits

import (
	"context"
	"fmt"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

const (
	// leastGrace is the least by which work on a task under way may pass the quota.
	leastGrace = 1 << 20
	// Work of more than checkedFrom bytes gets no [allowance], because the store's room may have
	// shrunk for other reasons than this node's writes, and a check costs little beside it.
	checkedFrom = 1 << 20
)

// Work is something that a request would have an agent store.
type Work struct {
	AgentID string
	Limits  Overrides
	// Bytes is about how much.
	Bytes int64
	// UnderWay is set if it belongs to an unfinished task. It may then pass the quota by a quarter,
	// so that the task can finish.
	UnderWay bool
}

// allowance lets an agent's work pass unchecked while it is far from its quota.
type allowance struct {
	quota int64 // as configured
	grown int64 // what [db.DB.Grown] may reach
	until time.Time
}

// AdmitBytes refuses work that would take its agent past its quota. Admitted work counts as stored
// until stored is called.
func (l *Limiter) AdmitBytes(ctx context.Context, database *db.DB, work Work) (stored func(), err error) {
	stored, work.Bytes = l.arriving.add(work.AgentID, work.Bytes)
	if err := l.admitBytes(work, database.Grown(), func() (db.Usage, error) { return database.Usage(ctx, work.AgentID) }); err != nil {
		stored()
		return nil, err
	}
	return stored, nil
}

// AdmitBytesIn is [Limiter.AdmitBytes] for work that a transaction of its agent stores.
func (l *Limiter) AdmitBytesIn(tx *db.Tx, work Work) error {
	return l.admitBytes(work, tx.Grown(), tx.Usage)
}

func (l *Limiter) admitBytes(work Work, grown int64, read func() (db.Usage, error)) error {
	quota := l.Of(StoredBytes, work.Limits)
	last, _ := l.allowances.Get(work.AgentID)
	if work.Bytes <= checkedFrom && last.quota == quota && grown+work.Bytes < last.grown && time.Now().Before(last.until) {
		return nil
	}
	usage, err := read()
	if err != nil {
		return err
	}
	limit := l.StoredLimit(work.Limits, usage.Free)
	l.NoteUse(work.AgentID, StoredBytes, usage.Stored, limit)
	// One node takes a quarter of the headroom, which leaves the rest to the others and to a store that fills.
	share := (limit - usage.Stored) / 4
	l.allowances.Add(work.AgentID, allowance{quota, grown + share, time.Now().Add(db.TimeToFill(share))})

	allowed := limit
	if work.UnderWay {
		allowed += max(limit/4, leastGrace)
	}
	if usage.Stored+work.Bytes <= allowed {
		return nil
	}
	if usage.Free == 0 {
		return store.ErrFull // That is no fault of this agent's.
	}
	source := work.Limits.Source(StoredBytes)
	if quota == 0 {
		source = "(" + StoredBytes.Flag() + ", by default as much as the store has free)"
	}
	return &Error{Quota: true, What: fmt.Sprintf("%d stored bytes for one agent %s: %s has %d, and %d more are asked for", limit, source, work.AgentID, usage.Stored, work.Bytes)}
}
