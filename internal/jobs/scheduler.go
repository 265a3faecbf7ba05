package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

const (
	workerSlots  = 512
	claimsAtOnce = 64
	// A poll looks only this far back, and every tenth one from the start: the embedded
	// store would otherwise walk over every lease that it has deleted lately.
	lookBack      = 2 * time.Second
	pollsPerSweep = 10
)

// Handler does a job. It may end the lease in a transaction of its own; otherwise the job
// is finished when it returns nil and tried again when it returns an error. A job can run
// more than once.
type Handler func(ctx context.Context, lease *Lease) error

// Scheduler runs the jobs that fall to this node.
type Scheduler struct {
	db          *db.DB
	retirers    map[string]func(*db.Tx, string, int) bool
	handlers    map[string]Handler
	conditions  map[string]func(kind string) bool
	lastResorts map[string]Handler
	slots       chan struct{}
	wake        chan struct{}

	mu         sync.Mutex
	partitions [store.Partitions]watched
	// busy holds the shards whose jobs are being claimed. Each goes at its own pace.
	busy    map[string]bool
	held    map[uint64]struct{}
	keepers [store.Partitions]*keeper
}

// NewScheduler returns the scheduler of a DB, which has one at most.
func NewScheduler(database *db.DB) *Scheduler {
	s := &Scheduler{
		db: database, handlers: map[string]Handler{}, lastResorts: map[string]Handler{}, retirers: map[string]func(*db.Tx, string, int) bool{},
		conditions: map[string]func(string) bool{}, slots: make(chan struct{}, workerSlots), wake: make(chan struct{}, 1), held: map[uint64]struct{}{}, busy: map[string]bool{},
	}
	database.OnAlarm(s.wakeAt)
	s.Handle(retentionJob, s.sweep)
	s.Handle(keeperJob, s.freeKept)
	s.OnRetired(retiredRecord, (*db.Tx).Delete)
	return s
}

// Handle says what runs the jobs of a kind. Call it before [Scheduler.Run].
func (s *Scheduler) Handle(kind string, handler Handler) { s.handlers[kind] = handler }

// Run runs jobs as they fall due. When ctx ends it stops all background work and waits for it.
func (s *Scheduler) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, s.db.Stop)()
	s.db.Go(s.loop)
	<-s.db.Stopping()
	s.db.Stop()
}

func (s *Scheduler) loop(ctx context.Context) {
	poll := time.NewTicker(s.db.Options().Poll)
	defer poll.Stop()
	alarm := time.NewTimer(0)
	defer alarm.Stop()

	var rounds sync.WaitGroup
	defer rounds.Wait()
	s.want(fullLook)
	for polls := 0; ; {
		now := s.db.SteadyNow()
		due, wait := s.dueRounds(now)
		for shard, r := range due {
			rounds.Go(func() {
				defer s.finish(shard)
				if r.look == fullLook {
					defer s.catchUp(ctx, r.ranges)
				}
				s.claimDue(ctx, r.ranges, now)
			})
		}
		alarm.Reset(wait)
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
			polls++
			s.want(recentLook)
			if polls%pollsPerSweep == 0 {
				s.want(fullLook)
			}
		case <-alarm.C:
		case <-s.wake:
		}
	}
}

// claimDue starts the due jobs in ranges, and waits until they are claimed.
func (s *Scheduler) claimDue(ctx context.Context, ranges []store.Range, now time.Time) {
	found, err := s.db.Scan(ctx, ranges...)
	if err != nil {
		found = s.scanEach(ctx, ranges)
	}
	var claims sync.WaitGroup
	defer claims.Wait()
	for i, names := range found {
		p := store.PartitionOf(ranges[i].Owner)
		for n, name := range s.withoutForeign(ctx, ranges[i], names, now) {
			job, due := parseDueName(name)
			if due.After(now) {
				s.wakeAt(p, due)
				break
			}
			if !s.start(ctx, job, name, &claims) {
				return
			}
			if n == claimsAtOnce-1 {
				s.wakeAt(p, due)
			}
		}
	}
}

// scanEach lets the partitions that answer carry on while others do not.
func (s *Scheduler) scanEach(ctx context.Context, ranges []store.Range) [][]string {
	found := make([][]string, len(ranges))
	var scans sync.WaitGroup
	for i, r := range ranges {
		scans.Go(func() {
			if names, err := s.db.Scan(ctx, r); err == nil {
				found[i] = names[0]
			} else {
				s.missed(r.Owner)
			}
		})
	}
	scans.Wait()
	return found
}

// start takes a worker slot before it takes the job, so that a busy node leaves work to others.
func (s *Scheduler) start(ctx context.Context, job Job, dueName string, claims *sync.WaitGroup) bool {
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	lease := s.NewLease(job)
	lease.detach = sync.OnceFunc(func() { <-s.slots })
	claims.Add(1)
	started := s.db.Go(func(ctx context.Context) {
		defer lease.Detach()
		claimed, err := s.claim(ctx, lease, dueName)
		if err != nil {
			s.missed(job.Owner)
			time.Sleep(s.db.Options().Poll / 4) // or a store that reads but cannot write would be asked without pause
		}
		claims.Done()
		if claimed && err == nil {
			lease.Run(ctx, s.handlerOf(job.Kind))
		}
	})
	if !started {
		lease.Detach()
		claims.Done()
	}
	return started
}

func (s *Scheduler) claim(ctx context.Context, lease *Lease, dueName string) (claimed bool, err error) {
	err = s.db.Update(ctx, lease.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		claimed = false
		switch record := getJob(tx, lease.Job); {
		case record == nil || lease.dueName(record.Due) != dueName:
			tx.RemoveShared(dueName) // another node was quicker, or the owner was dropped
		case s.holds(record.Lease):
			extend(tx, lease.Job, record.Keeper) // running here; the clock jumped, or the store was away
		case s.ownHandler(lease.Kind) == nil && (record.Ignored < ignoredAtMost || s.handlerOf(lease.Kind) == nil):
			setJob(tx, lease.Job, &jobRecord{Due: steadyNow(tx), Failures: record.Failures, Ignored: record.Ignored + 1})
		default:
			lease.Take(tx)
			claimed = true
		}
		return nil
	})
	return claimed, err
}

func (s *Scheduler) hold(token uint64, held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held {
		s.held[token] = struct{}{}
	} else {
		delete(s.held, token)
	}
}

func (s *Scheduler) holds(token uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, held := s.held[token]
	return held
}
