package jobs

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/db"
)

const (
	retentionJob  = "retention"
	retiredPrefix = "retired:"
	retiredRecord = "record"
	sweepPage     = 128
	// A page's removals first run together, each deleting a few records at most. Those that have more
	// go on one at a time, so that other agents' commits never wait behind much.
	firstStep, laterStep = 16, 512
	// An owner's sweep runs at least this often, so that a shortened retention takes effect.
	sweepAtLeastEvery = 24 * time.Hour
)

// RetentionRecord names the record that [Retire] reads, for [db.Tx.Prefetch].
var RetentionRecord = records.Name(Job{Kind: retentionJob}.key())

// Retire has the kind's [Scheduler.OnRetired] function called with id once the retention period
// has passed. kind has no spaces.
func Retire(tx *db.Tx, kind, id string) {
	tx.Insert(retiredPrefix + db.Stamp(tx.Now()) + " " + kind + " " + id)
	Schedule(tx, retentionJob, "", tx.Now().Add(min(tx.Options().Retention, sweepAtLeastEvery)))
}

// RetireNow is [Retire] without the wait, for what is too large to remove in the transaction itself.
func RetireNow(tx *db.Tx, kind, id string) {
	tx.Insert(retiredPrefix + db.Stamp(time.Time{}) + " " + kind + " " + id)
	Schedule(tx, retentionJob, "", tx.Now())
}

// RetireRecord deletes a record once the retention period has passed.
func RetireRecord[T any](tx *db.Tx, table db.Table[T], id string) {
	Retire(tx, retiredRecord, table.Name(id))
}

// DropOwner deletes everything of the transaction's owner, its jobs included; see [db.Tx.Drop].
func DropOwner(tx *db.Tx) {
	Unschedule(tx, retentionJob, "")
	tx.Drop()
}

// OnRetired says how to remove what [Retire] names. remove may find it gone, and may
// retire it again to keep it for another period. Call it before [Scheduler.Run].
func (s *Scheduler) OnRetired(kind string, remove func(tx *db.Tx, id string)) {
	s.OnRetiredInSteps(kind, func(tx *db.Tx, id string, _ int) bool {
		remove(tx, id)
		return true
	})
}

// OnRetiredInSteps is [Scheduler.OnRetired] for what can be large. step deletes about most records,
// and is called in one transaction after another until it is done.
func (s *Scheduler) OnRetiredInSteps(kind string, step func(tx *db.Tx, id string, most int) (done bool)) {
	s.retirers[kind] = step
}

// sweep removes what one owner retired long enough ago.
func (s *Scheduler) sweep(ctx context.Context, lease *Lease) error {
	retention := s.db.Options().Retention
	page := db.Page{Prefix: retiredPrefix, Limit: sweepPage}
	for {
		names, err := s.db.List(ctx, lease.Owner, page)
		if err != nil || len(names) == 0 {
			return err
		}
		var due []string
		var wait time.Duration
		for _, name := range names {
			retired, _ := db.ParseStamp(name)
			wait = retired.Add(retention).Sub(s.db.Now())
			if wait > 0 {
				break
			}
			due, page.After = append(due, name), name
		}
		if err := s.removeAll(ctx, lease.Owner, due); err != nil {
			return err
		}
		if wait > 0 {
			wait = min(max(wait, min(retention/10, time.Minute)), sweepAtLeastEvery)
			return s.db.Update(ctx, lease.Owner, func(tx *db.Tx) error {
				tx.AllowWhenFull()
				lease.Postpone(tx, tx.Now().Add(wait))
				return nil
			})
		}
	}
}

func (s *Scheduler) removeAll(ctx context.Context, owner string, names []string) error {
	done := make([]bool, len(names))
	var removals errgroup.Group
	for i, name := range names {
		removals.Go(func() (err error) {
			done[i], err = s.removeStep(ctx, owner, name, firstStep)
			return err
		})
	}
	err := removals.Wait()
	for i, name := range names {
		for err == nil && !done[i] {
			done[i], err = s.removeStep(ctx, owner, name, laterStep)
		}
	}
	return err
}

// removeStep leaves the entry in the index until the last step, so that a removal that is cut short goes on.
func (s *Scheduler) removeStep(ctx context.Context, owner, name string, most int) (done bool, err error) {
	kind, id, _ := strings.Cut(name[db.StampLength+1:], " ")
	err = s.db.Update(ctx, owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		step := s.retirers[kind]
		done = step == nil || step(tx, id, most)
		if done {
			tx.Remove(retiredPrefix + name)
		}
		if step == nil {
			Retire(tx, kind, id) // for a node that knows the kind
		}
		return nil
	})
	return done, err
}
