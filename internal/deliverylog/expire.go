package deliverylog

import (
	"context"
	"slices"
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

// keptSince is [Log.KeptSince] at a transaction's time, in Unix milliseconds.
func keptSince(tx *db.Tx) int64 { return tx.Now().Add(-tx.Options().Retention).UnixMilli() }

// trimmedBy reports whether expiry up to a time looks into the block. A short one goes whole once it
// has ended, but a long one would then outlast the retention by days.
func (b blockID) trimmedBy(cutoff int64) bool {
	return b.end() <= cutoff || b.span() > quarterSpan && b.start() < cutoff
}

// expire removes what has passed its retention from an owner's blocks, and comes back for the rest.
func (l *Log) expire(ctx context.Context, lease *jobs.Lease) error {
	retention, cutoff := l.db.Options().Retention, l.KeptSince().UnixMilli()
	// Entries may outstay their retention by this much, so that one run removes many.
	slack := min(max(retention.Milliseconds()/30, quarterSpan.millis()), expireAtLeastEvery.Milliseconds())
	var next int64 = never
	due := func(id blockID) bool {
		if !id.trimmedBy(cutoff) {
			next = min(next, id.end(), id.start()+slack)
		}
		return id.trimmedBy(cutoff)
	}
	err := l.eachPage(ctx, lease.Owner, due, func(ids []blockID) error {
		oldest, err := l.expireBlocks(ctx, lease.Owner, ids, cutoff)
		next = min(next, oldest+slack)
		return err
	})
	if err != nil || next == never {
		return err
	}
	return l.db.Update(ctx, lease.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		wait := time.UnixMilli(next).Add(retention).Sub(tx.Now())
		lease.Postpone(tx, tx.Now().Add(min(max(wait, min(retention/10, time.Minute)), expireAtLeastEvery)))
		return nil
	})
}

// expireBlocks takes what is from before a time out of an owner's blocks, and returns the time of the oldest that stays.
func (l *Log) expireBlocks(ctx context.Context, owner string, ids []blockID, cutoff int64) (oldest int64, err error) {
	endTails, err := l.endTails(ctx, owner, ids)
	if err != nil {
		return never, err
	}
	err = l.db.Update(ctx, owner, func(tx *db.Tx) error {
		prefetch(tx, ids)
		endTails(tx)
		oldest = trim(tx, ids, func(_ string, at int64) bool { return at >= cutoff })
		return nil
	})
	return oldest, err
}

// eachPage calls visit with an owner's blocks, from the oldest of each kind and span up to the first that is not due.
func (l *Log) eachPage(ctx context.Context, owner string, due func(blockID) bool, visit func([]blockID) error) error {
	var ranges []store.Range
	for kind := range kinds {
		for s := range spans {
			ranges = append(ranges, between(owner, ownerIndex, kind, s, 0, never))
			ranges[len(ranges)-1].Limit = expiryPage
		}
	}
	for len(ranges) > 0 {
		lists, err := l.db.Scan(ctx, ranges...)
		if err != nil {
			return err
		}
		var ids []blockID
		var unfinished []store.Range
		for i, names := range lists {
			for j, name := range names {
				id := blockAt(name[len(ownerIndex):])
				if !due(id) {
					break
				}
				ids = append(ids, id)
				if j == expiryPage-1 {
					ranges[i].From = ownerIndex + (id + 1).String()
					unfinished = append(unfinished, ranges[i])
				}
			}
		}
		ranges = unfinished
		if len(ids) > 0 {
			if err := visit(ids); err != nil {
				return err
			}
		}
	}
	return nil
}

// trim leaves in blocks only the entries or pointers that stay, and returns the time of the oldest
// of those, or never. A block that is left empty is deleted. No webhook may hold a tail of one.
func trim(tx *db.Tx, ids []blockID, stays func(agent string, at int64) bool) (oldest int64) {
	tx.AllowWhenFull()
	prefetch(tx, ids)
	oldest = never
	keeps := func(agent string, at int64) bool {
		if stays(agent, at) {
			oldest = min(oldest, at)
			return true
		}
		return false
	}
	for _, id := range ids {
		was := load(tx, id)
		is := block{address: was.address, pointed: was.pointed}
		if was.isDirectory() {
			_ = was.pointers(func(p pointer, packed []byte) { // What is damaged has to go as well.
				if keeps(p.agent, p.stretch.end()-1) {
					is.data = append(is.data, packed...)
				}
			})
		} else {
			is.takeEntries(tx, &was, keeps)
		}
		if len(is.data) == 0 {
			tx.Delete(id.record())
			tx.Remove(ownerIndex + id.String())
			if is.inSharedIndex() {
				tx.RemoveShared(sharedIndex + id.String() + is.owner)
			}
		} else if !slices.Equal(is.data, was.data) {
			is.store(tx)
		}
	}
	return oldest
}

// takeEntries copies the entries that stay, and takes the block out of the indexes that only the others need.
func (b *block) takeEntries(tx *db.Tx, from *block, stays func(agent string, at int64) bool) {
	needed := map[string]bool{}
	_ = from.entries(0, never, func(e *Entry, m marks) { // What is damaged has to go as well.
		kept := stays(b.owner, e.At)
		if kept {
			b.append(e, marks{grain: m.grain})
		}
		for _, index := range [...]string{webhookIndex(e.WebhookID), e.eventIndex(m.grain)} {
			needed[index] = needed[index] || kept
		}
	})
	for index, kept := range needed {
		if index != "" && !kept {
			tx.Remove(index + b.id.String())
		}
	}
}
