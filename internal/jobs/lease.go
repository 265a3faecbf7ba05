package jobs

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

// LeaseTerm is how long a dead node's jobs wait before another node takes them.
const LeaseTerm = 10 * time.Second

// ErrLeaseLost means that the job was removed or another node has it.
var ErrLeaseLost = errors.New("the job's lease was lost")

// Lease is this node's right to run a job. It is renewed until it is given up. A node that
// was stalled may have lost it unawares, so a transaction that must be the job's alone asks
// [Lease.Held].
type Lease struct {
	Job
	scheduler *Scheduler
	token     uint64

	mu      sync.Mutex
	renewal *time.Timer
	keeper  *keeper // nil until its first renewal
	ended   bool
	onLost  func()
	detach  func()
}

// NewLease returns a lease that is not held until [Lease.Take] is committed.
func (s *Scheduler) NewLease(job Job) *Lease {
	return &Lease{Job: job, scheduler: s, token: rand.Uint64() | 1}
}

// Take makes the job this node's, whoever had it and whether or not it was scheduled. The
// caller then runs it, and ends with [Lease.Settle].
func (l *Lease) Take(tx *db.Tx) {
	record := jobRecord{Lease: l.token}
	tx.GuessAbsent(records.Name(l.key()))
	if previous := getJob(tx, l.Job); previous != nil {
		record.Failures = previous.Failures
	}
	record.Due = tx.Steady(tx.Now().Add(LeaseTerm))
	setJob(tx, l.Job, &record)
	tx.OnCommit(l.begin)
}

// Held reports whether the lease stands, and guards the transaction on that.
func (l *Lease) Held(tx *db.Tx) bool {
	record := getJob(tx, l.Job)
	return record != nil && record.Lease == l.token
}

// Finish gives the lease up and removes the job, unless another run was asked for.
func (l *Lease) Finish(tx *db.Tx) { l.release(tx, 0, 0) }

// Postpone gives the lease up and has the job run again at the given time.
func (l *Lease) Postpone(tx *db.Tx, at time.Time) { l.release(tx, tx.Steady(at), 0) }

func (l *Lease) release(tx *db.Tx, due int64, failures int) {
	tx.OnCommit(l.letGo)
	if !l.Held(tx) {
		return
	}
	if again := records.Get(tx, l.key()).Again; again != 0 && (due == 0 || again < due) {
		due = again
	}
	if due == 0 {
		setJob(tx, l.Job, nil)
	} else {
		queueJob(tx, l.Job, due, failures)
	}
}

// OnLost sets what to call if a renewal finds the lease gone.
func (l *Lease) OnLost(lost func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onLost = lost
}

// Detach frees the scheduler's worker slot, for a job that runs for long and mostly waits.
func (l *Lease) Detach() {
	if l.detach != nil {
		l.detach()
	}
}

// Settle gives up a lease that is still held after its work ended with err: the job is
// finished if err is nil, and otherwise tried again after a growing pause.
func (l *Lease) Settle(err error) {
	if !l.end() {
		return
	}
	stopping := l.scheduler.db.IsStopping()
	if err != nil && !stopping && !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, ErrLeaseLost) {
		l.scheduler.db.Logger().Warn("job failed", "kind", l.Kind, "owner", l.Owner, "id", l.ID, "error", err)
	}
	l.settle(func(tx *db.Tx) {
		switch {
		case err == nil:
			l.Finish(tx)
		case stopping:
			l.Postpone(tx, tx.Now())
		default:
			failures := records.GetOrZero(tx, l.key()).Failures
			l.release(tx, tx.Steady(tx.Now().Add(time.Second<<min(failures, 6))), failures+1)
		}
	})
}

// settle commits the lease's release. If that fails, a short lease just runs out. A long one would
// take minutes to, so its release is tried again.
func (l *Lease) settle(release func(*db.Tx)) {
	l.end()
	err := l.update(release)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.keeper != nil && !l.scheduler.db.IsStopping() {
		time.AfterFunc(retryAfter, func() { l.settle(release) })
	}
}

func (l *Lease) update(change func(*db.Tx)) error {
	return l.scheduler.db.Update(context.Background(), l.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		change(tx)
		return nil
	})
}

// Run calls work and settles the lease with its result. work's context ends when the lease
// is lost or the node stops.
func (l *Lease) Run(ctx context.Context, work Handler) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.OnLost(cancel)
	var err error
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		l.Settle(err)
	}()
	err = work(ctx, l)
}
