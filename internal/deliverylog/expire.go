package deliverylog

import (
	"context"
	"math"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
)

const (
	expiryJob   = "dlog"
	removedKind = "dlog"
	// The job runs at least this often, so that a shortened retention takes effect.
	expireAtLeastEvery = 24 * time.Hour
	expiryPage         = 16
)

// expire removes an agent's blocks whose retention has ended, and comes back for the rest.
func (l *Log) expire(ctx context.Context, lease *jobs.Lease) error {
	retention := l.db.Options().Retention
	oldest, err := l.removeThrough(ctx, lease.Owner, l.db.Now().Add(-retention).UnixMilli())
	if err != nil || oldest == math.MaxInt64 {
		return err
	}
	return l.db.Update(ctx, lease.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		wait := time.UnixMilli(oldest).Add(retention).Sub(tx.Now())
		lease.Postpone(tx, tx.Now().Add(min(max(wait, min(retention/10, time.Minute)), expireAtLeastEvery)))
		return nil
	})
}

// Purge removes an agent's log, so that dropping the agent leaves nothing in the shared indexes.
func (l *Log) Purge(ctx context.Context, agentID string) error {
	if _, err := l.removeThrough(ctx, agentID, math.MaxInt64); err != nil {
		return err
	}
	return l.db.Update(ctx, agentID, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		jobs.Unschedule(tx, expiryJob, "")
		return nil
	})
}

// removeThrough removes the blocks that end by a time, and returns the end of the oldest one left.
func (l *Log) removeThrough(ctx context.Context, agentID string, last int64) (oldest int64, err error) {
	var ranges []store.Range
	for kind := range kinds {
		for s := range spans {
			ranges = append(ranges, between(agentID, agentIndex, kind, s, 0, never))
			ranges[len(ranges)-1].Limit = expiryPage
		}
	}
	for {
		lists, err := l.db.Scan(ctx, ranges...)
		if err != nil {
			return 0, err
		}
		var due []blockID
		oldest = math.MaxInt64
		for _, names := range lists {
			for _, name := range names {
				if id := blockAt(name[len(agentIndex):]); id.end() <= last {
					due = append(due, id)
				} else {
					oldest = min(oldest, id.end())
				}
			}
		}
		if len(due) == 0 {
			return oldest, nil
		}
		if err := l.db.Update(ctx, agentID, func(tx *db.Tx) error { remove(tx, due); return nil }); err != nil {
			return 0, err
		}
	}
}

// remove deletes blocks, and every index entry that can name them.
func remove(tx *db.Tx, ids []blockID) {
	tx.AllowWhenFull()
	records := make([]string, len(ids))
	for i, id := range ids {
		records[i] = id.record()
	}
	tx.Prefetch(records...)
	for i, id := range ids {
		b, name, webhook := block{id, tx.Owner(), tx.Get(records[i])}, id.String(), ""
		_ = b.entries(0, never, func(e *Entry) { // A damaged block has to go as well.
			if e.WebhookID != webhook {
				webhook = e.WebhookID
				tx.Remove(webhookIndex(webhook) + name)
			}
			if !e.prompt() {
				tx.Remove(eventIndex(e.EventID) + name)
			}
		})
		tx.Delete(records[i])
		tx.Remove(agentIndex + name)
		tx.RemoveShared(sharedIndex + name + tx.Owner())
	}
}
