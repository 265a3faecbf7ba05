package push

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
)

// All agents and nodes share these budgets for each host, so that nobody can aim the server
// at a third party.
var (
	failedChallenges = limits.SharedWindow{Name: "challenges", Limit: 120, Per: time.Hour, What: "120 failed challenges an hour for one host"}
	unprovenAttempts = limits.SharedWindow{Name: "attempts", Limit: 120, Per: time.Hour, What: "120 attempts an hour at a host that has accepted none"}
)

const (
	// acceptances hold when a host took a delivery or passed a challenge.
	acceptances = db.Table[int64]("accepted")

	rememberAccepted = 10 * time.Minute
	maxAcceptedHosts = 100_000
)

// knownToAccept spares attempts at a willing host a look at the store.
func (p *Pusher) knownToAccept(host string) bool {
	seen, _ := p.accepted.Peek(host)
	return time.Since(seen) < rememberAccepted
}

// exempt reports whether the operator has allowed the host as a private one.
func (p *Pusher) exempt(ctx context.Context, target egress.Target) bool {
	if target.Allowed {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, vetWithin)
	defer cancel()
	allowed, err := p.options.Egress.Vet(ctx, target)
	return allowed && err == nil
}

// withinBudget finds out whether the host is proven to accept pushes. If not, it counts an attempt
// against the host's budget, or fails.
func (p *Pusher) withinBudget(ctx context.Context, to *recipient) error {
	to.proven = to.proven || to.target.Allowed || p.knownToAccept(to.target.Host) || p.exempt(ctx, to.target)
	if to.proven {
		return nil
	}
	taker := to.profile.taker(ctx, to.agentID)
	err := p.db.Update(ctx, limits.HostOwner(to.target.Host), func(tx *db.Tx) error {
		tx.AllowWhenFull()
		to.proven = acceptances.Get(tx, "") != nil
		if to.proven {
			return nil
		}
		return unprovenAttempts.Take(tx, taker)
	})
	if to.proven && err == nil {
		p.accepted.Add(to.target.Host, time.Now())
	}
	return err
}

// refund gives back uses of an owner's windows. If the store fails, they stay counted.
func (p *Pusher) refund(ctx context.Context, owner string, undo func(*db.Tx)) {
	_ = p.db.Update(ctx, owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		undo(tx)
		return nil
	})
}

// markAccepted lifts the budget of attempts for a retention period. If it cannot be stored,
// the next delivery tries again.
func (p *Pusher) markAccepted(ctx context.Context, host string, also func(*db.Tx)) {
	err := p.db.Update(ctx, limits.HostOwner(host), func(tx *db.Tx) error {
		tx.AllowWhenFull()
		if acceptances.Get(tx, "") == nil {
			acceptances.Put(tx, "", new(tx.Now().UnixMilli()))
			jobs.RetireRecord(tx, acceptances, "")
		}
		if also != nil {
			also(tx)
		}
		return nil
	})
	if err == nil {
		p.accepted.Add(host, time.Now())
	}
}
