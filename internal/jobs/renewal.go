package jobs

import (
	"errors"
	"time"

	"github.com/a2apush/a2apush/internal/db"
)

const (
	renewEvery = 3 * time.Second
	retryAfter = renewEvery / 6
)

// begin starts the renewals of a lease that has been taken.
func (l *Lease) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended && l.renewal == nil {
		l.renewal = time.AfterFunc(renewEvery, l.renew)
		l.scheduler.hold(l.token, true)
	}
}

func (l *Lease) renew() {
	keeper, err := l.joinKeeper()
	held := false
	if err == nil {
		err = l.update(func(tx *db.Tx) {
			tx.Unhurried()
			held = l.Held(tx)
			if held {
				extend(tx, l.Job, keeper)
			}
		})
	}
	switch pause := renewEvery; {
	case errors.Is(err, db.ErrClosed) || err == nil && !held:
		l.lose()
	case err != nil:
		l.renewAfter(retryAfter)
	default:
		if keeper != "" {
			pause = l.scheduler.keptPause()
		}
		// Renewals fall on the same beat, so that they share a commit.
		l.renewAfter(time.Until(time.Now().Add(pause).Truncate(renewEvery)))
	}
}

// joinKeeper returns the id of the keeper that is to list the job. A keeper has none itself.
func (l *Lease) joinKeeper() (id string, err error) {
	l.mu.Lock()
	if l.Kind == keeperJob || l.ended {
		l.mu.Unlock()
		return "", nil
	}
	k := l.scheduler.join(l)
	l.keeper = k
	l.mu.Unlock()
	return k.lease.ID, k.store()
}

func (l *Lease) renewAfter(pause time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.renewal.Reset(pause)
	}
}

func extend(tx *db.Tx, job Job, keeper string) {
	record, term := *records.Get(tx, job.key()), LeaseTerm
	if keeper != "" {
		term = keptTerm
	}
	record.Due, record.Keeper = tx.Steady(tx.Now().Add(term)), keeper
	setJob(tx, job, &record)
}

func (l *Lease) lose() {
	if !l.end() {
		return
	}
	l.letGo()
	l.mu.Lock()
	lost := l.onLost
	l.mu.Unlock()
	if lost != nil {
		lost()
	}
}

// letGo follows a release that is stored. Until then, the keeper answers for the job.
func (l *Lease) letGo() {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keeper != nil {
		l.keeper.leave(l)
		l.keeper = nil
	}
}

// end stops the renewals, and reports whether there were any to stop.
func (l *Lease) end() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	renewed := !l.ended && l.renewal != nil
	l.ended = true
	if renewed {
		l.renewal.Stop()
		l.scheduler.hold(l.token, false)
	}
	return renewed
}
