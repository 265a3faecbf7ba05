package proof

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

const (
	// RecheckEvery is how often a verified proof is checked.
	RecheckEvery = 24 * time.Hour
	// LapseAfter is how long a verified proof outlives its first failed check.
	LapseAfter = 7 * 24 * time.Hour

	recheckJob     = "recheck"
	rechecksAtOnce = 32
)

// The limits hold across all nodes. A site is a registrable domain with all its subdomains, so
// that made-up host names do not multiply its limit. Daily checks have a window of their own,
// which strangers cannot use up.
var (
	checksByAgent  = limits.Window{Name: "checks", Limit: 60, Per: time.Hour, What: "60 proof checks an hour for one agent"}
	checksOfSite   = limits.SharedWindow{Name: "checks", Limit: 120, Per: time.Hour, What: "120 failed proof checks an hour for one site"}
	rechecksOfSite = limits.SharedWindow{Name: "rechecks", Limit: 120, Per: time.Hour, What: "120 failed daily checks an hour for one site"}
)

// errOverloaded is for a check that this node could not make, which says nothing of the proof.
var errOverloaded = &limits.Error{What: "connections that this server can have open (ulimit -n)", RetryAfter: time.Second}

// Check tries a proof now. One that does not pass is no error: the answer says why. A lapsed
// proof that passes is verified again, unless it was revoked.
func (s *Verifier) Check(ctx context.Context, agentID, proofID, signature string) (Verification, error) {
	proofs, err := s.read(ctx, agentID)
	if err != nil {
		return Verification{}, err
	}
	r := proofs.find(proofID)
	if r == nil {
		return Verification{}, errNoProof()
	}
	if r.revoked() {
		return r.Verification, nil
	}
	taker := limits.Taker{AgentID: agentID}
	err = s.registry.Update(ctx, agentID, func(tx *db.Tx, agent *registry.Agent) error {
		taker.Stranger = agent.Standing() != auth.Approved
		return checksByAgent.Take(tx)
	})
	if err != nil {
		return Verification{}, err
	}
	p, err := s.try(ctx, r, signature, checksOfSite, taker)
	return s.conclude(ctx, p, err)
}

// recheck is the job that checks a proof a day after its last check, for as long as it is verified.
func (s *Verifier) recheck(ctx context.Context, lease *jobs.Lease) error {
	var due *record
	err := s.db.Update(ctx, lease.Owner, func(tx *db.Tx) error {
		due = nil
		if agent := registry.Load(tx); agent != nil && agent.Standing() != auth.ReadOnly {
			due = ledgers.GetOrZero(tx, "").find(lease.ID)
		}
		return nil
	})
	if err != nil || due == nil || due.Status != Verified {
		return err
	}
	next := due.CheckedAt.Add(RecheckEvery)
	switch {
	case s.db.Now().Before(next):
	case !s.rechecks.TryAcquire(1):
		next = s.db.Now().Add(time.Second + rand.N(time.Minute))
	default:
		defer s.rechecks.Release(1)
		lease.Detach() // a slow site must not keep other timed work waiting
		checked, err := s.checkDaily(ctx, due)
		if err != nil || checked.Status != Verified {
			return err
		}
		next = checked.CheckedAt.Add(RecheckEvery)
	}
	return s.db.Update(ctx, lease.Owner, func(tx *db.Tx) error {
		tx.AllowWhenFull()
		lease.Postpone(tx, next)
		return nil
	})
}

func (s *Verifier) checkDaily(ctx context.Context, r *record) (Verification, error) {
	p, err := s.try(ctx, r, "", rechecksOfSite, limits.Taker{AgentID: db.AgentOf(r.ID)})
	if limit, ok := errors.AsType[*limits.Error](err); ok && limit != errOverloaded {
		// Counted as a failure, or filling the window would keep a lost proof alive.
		err = &Failure{Reason: RateLimited, Detail: "the daily check was over the limit of " + limit.What, Temporary: true}
	}
	return s.conclude(ctx, p, err)
}

// try runs a check within the limit of each site that it reaches. A pass shows that the
// subject's site wants to be asked, so that use is given back.
func (s *Verifier) try(ctx context.Context, r *record, signature string, limit limits.SharedWindow, taker limits.Taker) (Proof, error) {
	p := Proof{ID: r.ID, Method: r.Method, Target: r.Target, Subject: r.Subject, Nonce: r.Nonce, Pin: r.Pin}
	secret, err := s.keys.Unseal(r.Sealed, r.ID)
	if err != nil {
		return p, err
	}
	p.Secret = string(secret)

	var charged []string
	admit := func(ctx context.Context, host string) error {
		if slices.Contains(charged, siteOf(host)) {
			return nil
		}
		charged = append(charged, siteOf(host))
		return s.db.Update(ctx, limits.HostOwner(siteOf(host)), func(tx *db.Tx) error { return limit.Take(tx, taker) })
	}
	if p.Method.OfDomain() {
		if err := admit(ctx, p.Subject); err != nil {
			return p, err
		}
	}
	p, err = s.checker.Check(ctx, p, Attempt{Signature: signature, Admit: admit})
	if site := siteOf(p.Subject); err == nil && slices.Contains(charged, site) {
		_ = s.db.Update(ctx, limits.HostOwner(site), func(tx *db.Tx) error { // at worst the use stays counted
			limit.Refund(tx, taker)
			return nil
		})
	}
	return p, err
}

// siteOf returns a host's registrable domain, or else the host.
func siteOf(host string) string {
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return site
	}
	return host
}

// conclude stores how a check went. An outcome that is no [Failure] is returned as it is.
func (s *Verifier) conclude(ctx context.Context, p Proof, outcome error) (Verification, error) {
	failure, failed := errors.AsType[*Failure](outcome)
	if outcome != nil && !failed {
		return Verification{}, outcome
	}
	return s.change(ctx, db.AgentOf(p.ID), p.ID, func(tx *db.Tx, r *record) {
		r.CheckedAt = instant(tx)
		if !failed {
			if r.Status != Verified || r.Subject == p.Subject { // of two first passes at once, the earlier stands
				r.Subject, r.Pin = p.Subject, p.Pin
			}
			r.Status, r.LapsesAt = Verified, time.Time{}
			r.explain(Failure{})
			return
		}
		r.explain(*failure)
		switch {
		case r.Status != Verified:
		case r.LapsesAt.IsZero():
			r.LapsesAt = r.CheckedAt.Add(LapseAfter)
		case !r.CheckedAt.Before(r.LapsesAt):
			r.Status, r.LapsesAt = Lapsed, time.Time{}
		}
	})
}
