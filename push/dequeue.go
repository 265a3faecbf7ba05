package push

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/jobs"
)

const (
	// A held webhook is woken when the cause of the hold ends. If a crash prevents that, it
	// still asks its gate again after this long.
	recheckHeld = 5 * time.Minute
)

// batch is a stretch of events that a commit has cleared for sending.
type batch struct {
	webhook  Webhook
	events   []Event
	endpoint *delivery.Endpoint
	// inherited counts the events up to the last that was fixed before this commit. Another
	// worker may have sent those.
	inherited int
	// complete is set if the events have merged, and no later event can merge with them.
	complete bool
	validity validity
	planned  time.Time
}

// behind reports whether the event at i should go back to the queue, to merge with what has
// arrived since the batch was cleared.
func (b *batch) behind(i int, now time.Time) bool {
	return i > 0 && i >= b.inherited && !b.complete && b.events[i].overdue(now)
}

// start saves a webhook and, if nobody is working on it, takes it up in this same commit,
// so that its first event leaves from memory.
func (p *Pusher) start(tx *db.Tx, w *Webhook) {
	if w.leased() || w.Queue.Length == 0 && w.FailingSince == 0 {
		w.save(tx)
		return
	}
	lease := p.options.Jobs.NewLease(jobs.Job{Kind: deliveryJob, Owner: tx.Owner(), ID: w.ID})
	lease.Take(tx)
	next := p.dequeue(tx, w, lease)
	if next == nil {
		return
	}
	tx.OnCommit(func() {
		work := func(ctx context.Context, lease *jobs.Lease) error { return p.dispatch(ctx, lease, next) }
		if !p.db.Go(func(ctx context.Context) { lease.Run(ctx, work) }) {
			lease.Settle(context.Canceled)
		}
	})
}

// restart is start for a webhook that may be waiting for a time that no longer applies.
func (p *Pusher) restart(tx *db.Tx, w *Webhook) {
	if w.leased() {
		jobs.Schedule(tx, deliveryJob, w.ID, tx.Now())
	}
	p.start(tx, w)
}

// Wake asks the gate of a held webhook again.
func (p *Pusher) Wake(tx *db.Tx, id string) {
	if w := Get(tx, id); w != nil && w.in(held, standby) {
		p.restart(tx, w)
	}
}

// WakeAll wakes every held webhook of an agent, except those on standby.
func (p *Pusher) WakeAll(ctx context.Context, owner string) error {
	return p.updateEach(ctx, owner, troubledWebhooks, p.Wake)
}

// dequeue decides what a webhook does next, and saves it. It returns nil if it gave the lease
// up, and an empty batch if it made dead letters and has to be called again.
func (p *Pusher) dequeue(tx *db.Tx, w *Webhook, lease *jobs.Lease) *batch {
	profile, now := p.profiles[w.Profile], tx.Now()
	w.move(claimed)
	var dropAt time.Time
	if profile != nil && profile.DropAfter > 0 && w.FailingSince != 0 {
		dropAt = time.UnixMilli(w.FailingSince).Add(profile.DropAfter)
	}
	dropping := !dropAt.IsZero() && !now.Before(dropAt)

	endpoint, wanted := w.endpointOf(tx, profile)

	var next *batch
	switch {
	case profile == nil:
		lease.Postpone(tx, now.Add(jobs.LeaseTerm)) // Leave it to a node that knows the profile.
	case !wanted || dropping && w.Queue.Length == 0:
		lease.Finish(tx)
		Remove(tx, w.ID)
		return nil
	case dropping:
		next = p.deadLetterBatch(tx, w, delivery.Dropped)
	case w.Queue.Length > 0 && w.Suspended() && profile.then == suspendAndDeadLetter:
		next = p.deadLetterBatch(tx, w, delivery.WasSuspended)
	case w.Queue.Length == 0 || !w.active():
		w.move(released)
		if dropAt.IsZero() {
			lease.Finish(tx)
		} else {
			lease.Postpone(tx, dropAt)
		}
	case w.holdsOthers():
		p.deadLetterHead(tx, w, w.Queue.dequeue(tx, w.ID)[0].ID, w.LastReason)
		next = &batch{}
	case w.NextTry > tx.Steady(now):
		lease.Postpone(tx, tx.WallTime(w.NextTry))
	default:
		next = p.gate(tx, w, profile, endpoint, lease)
	}
	w.save(tx)
	return next
}

// gate asks the profile whether the waiting events may be sent, and returns them if so.
func (p *Pusher) gate(tx *db.Tx, w *Webhook, profile *Profile, endpoint *delivery.Endpoint, lease *jobs.Lease) *batch {
	validity := p.invalidations.mark(tx.Owner(), w.ID)
	var verdict Verdict
	if profile.Gate != nil {
		verdict = profile.Gate(tx, w)
	}
	switch {
	case verdict.Refuse != "":
		return p.deadLetterBatch(tx, w, verdict.Refuse)
	case verdict.Hold:
		if verdict.Standby {
			w.move(stoodBy)
		} else {
			w.move(gated)
		}
		if verdict.Recheck.IsZero() {
			verdict.Recheck = tx.Now().Add(recheckHeld)
		}
		lease.Postpone(tx, verdict.Recheck)
		return nil
	}
	w.NextTry = 0
	w.Queue.dequeue(tx, w.ID)
	if w.pace(tx) {
		lease.Postpone(tx, tx.WallTime(w.PacedUntil))
		return nil
	}
	b := w.cut(tx, profile.BatchSize)
	b.endpoint, b.validity = endpoint, validity
	return b
}

// cut merges what has waited too long, and fixes up to size events at the front as a batch.
func (w *Webhook) cut(tx *db.Tx, size int) *batch {
	q, b := &w.Queue, &batch{planned: time.Now()}
	w.renumberRestored(tx)
	merged := q.merge(tx, w.ID)
	for i := range min(len(q.Front), size) {
		event := &q.Front[i]
		if event.fixed() {
			b.inherited = i + 1
		} else if event.Paced && i > 0 {
			break // The snapshots before it may use up the rate.
		}
		q.fix(tx, w.ID, event)
		b.events, b.complete = q.Front[:i+1], merged && event.Run == nil
	}
	b.webhook = *w
	return b
}

// deadLetterBatch makes dead letters of some waiting events, as many as suit one commit.
func (p *Pusher) deadLetterBatch(tx *db.Tx, w *Webhook, reason delivery.Reason) *batch {
	p.deadLetter(tx, w, pageEvents, reason)
	w.backoff = backoff{}
	return &batch{}
}
