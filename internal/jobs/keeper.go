package jobs

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

// Renewing the lease of every quiet task every few seconds would keep an idle node busy. So a job
// that outlasts its first renewal gets a long lease, and is listed under the node's keeper. The
// keeper is a job too, and only its lease stays short. If that runs out, whichever node claims the
// keeper frees all that it lists.
//
// A node has a keeper in each partition where it needs one, so that one server of a cluster that is
// away costs only its own jobs.
const (
	keeperJob  = "keeper"
	keptPrefix = "kept:"
	keptTerm   = 5 * time.Minute

	// A renewal is also how a node finds that a job was removed, if the hint was lost. So long leases
	// are renewed as often as this rate allows.
	keptRenewalsPerSecond = 50

	freedAtOnce = 256
)

type keeper struct {
	lease *Lease
	kept  map[*Lease]struct{} // guarded by the scheduler's mu

	storing sync.Mutex
	stored  bool
}

func (j Job) keptName(keeper string) string { return keptPrefix + keeper + " " + j.text() }

// keptPause is how long a long lease waits for its next renewal. It varies, so that jobs that began
// together are not renewed together.
func (s *Scheduler) keptPause() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	mean := time.Duration(len(s.held)) * time.Second / keptRenewalsPerSecond
	return max(rand.N(min(2*mean, keptTerm*4/5)+1), renewEvery)
}

// join adds a lease to the keeper of its partition, which it makes if there is none.
func (s *Scheduler) join(l *Lease) *keeper {
	s.mu.Lock()
	defer s.mu.Unlock()
	partition := store.PartitionOf(l.Owner)
	k := s.keepers[partition]
	if k == nil {
		job := Job{keeperJob, store.SharedOwner(partition), strconv.FormatUint(rand.Uint64(), 36)}
		k = &keeper{lease: s.NewLease(job), kept: map[*Lease]struct{}{}}
		k.lease.onLost = k.lost
		s.keepers[partition] = k
	}
	k.kept[l] = struct{}{}
	return k
}

// store returns once the keeper's own lease is held.
func (k *keeper) store() error {
	k.storing.Lock()
	defer k.storing.Unlock()
	if k.stored {
		return nil
	}
	err := k.lease.update(k.lease.Take)
	k.stored = err == nil
	return err
}

// leave undoes join. A keeper that is left with nothing is given up, and goes the way of a dead
// node's, which also removes the entries of jobs that were dropped with their owner.
func (k *keeper) leave(l *Lease) {
	s := l.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(k.kept, l)
	if len(k.kept) == 0 && k.resign() {
		go k.lease.settle(func(tx *db.Tx) { k.lease.Postpone(tx, tx.Now()) })
	}
}

// lost has each job find out at once whether it was freed. Those that were not join a new keeper.
func (k *keeper) lost() {
	s := k.lease.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	k.resign()
	for l := range k.kept {
		go l.renewAfter(0)
	}
}

// resign stops jobs from joining the keeper, and reports whether they still could. The caller holds
// the scheduler's mu.
func (k *keeper) resign() bool {
	current := &k.lease.scheduler.keepers[store.PartitionOf(k.lease.Owner)]
	if *current != k {
		return false
	}
	*current = nil
	return true
}

// freeKept is the job of a keeper whose node has let go of it.
func (s *Scheduler) freeKept(ctx context.Context, lease *Lease) error {
	page := db.Page{Prefix: keptPrefix + lease.ID + " ", Limit: freedAtOnce}
	for {
		names, err := s.db.List(ctx, lease.Owner, page)
		if err != nil || len(names) == 0 {
			return err
		}
		var freeing errgroup.Group
		for _, name := range names {
			freeing.Go(func() error { return s.free(ctx, parseJob(name), lease.ID) })
			page.After = name
		}
		if err := freeing.Wait(); err != nil {
			return err
		}
	}
}

func (s *Scheduler) free(ctx context.Context, job Job, keeper string) error {
	return s.db.Update(ctx, job.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		if record := getJob(tx, job); record != nil && record.Keeper == keeper {
			queueJob(tx, job, steadyNow(tx), record.Failures)
		} else {
			tx.RemoveShared(job.keptName(keeper))
		}
		return nil
	})
}
