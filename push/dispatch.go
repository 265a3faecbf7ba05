package push

import (
	"context"
	"errors"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/store"
)

const (
	// A batch stops after this long, because another node's notice that the webhook has changed
	// can be lost.
	batchLifetime  = time.Second
	storeRetryWait = 200 * time.Millisecond
)

// dispatch works a webhook's queue off, until it is empty or has to wait. The stages are:
//
//	dequeue, gate, merge        in a commit, which fixes a batch for sending
//	render, sign, send, judge   for each event of the batch, with no commit
//	settle                      in the commit that dequeues the next batch
func (p *Pusher) dispatch(ctx context.Context, lease *jobs.Lease, next *batch) error {
	for {
		var done outcome
		if next != nil && len(next.events) > 0 {
			done = p.deliver(ctx, lease, next)
		}
		var err error
		next, err = p.advance(ctx, lease, &done)
		if err != nil {
			p.logUnsettled(ctx, &done)
		}
		if next == nil {
			return err
		}
	}
}

// advance settles one batch and dequeues the next. It retries while the store is away, because
// a batch that is not settled would be sent again.
func (p *Pusher) advance(ctx context.Context, lease *jobs.Lease, done *outcome) (next *batch, err error) {
	for {
		err = p.db.Update(context.WithoutCancel(ctx), lease.Owner, func(tx *db.Tx) error {
			tx.AllowWhenFull()
			next = nil
			if !lease.Held(tx) {
				return jobs.ErrLeaseLost
			}
			switch w := Get(tx, lease.ID); {
			case w == nil || !p.settle(tx, w, done):
				lease.Finish(tx)
				Remove(tx, lease.ID)
			case ctx.Err() != nil:
				w.save(tx)
				lease.Postpone(tx, tx.Now())
			default:
				next = p.dequeue(tx, w, lease)
				if w.Queue.Length == 0 {
					tx.Unhurried() // Nothing waits for this commit: the next event's starts a worker itself.
				}
			}
			return nil
		})
		if err == nil {
			return next, nil
		}
		if !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrFull) {
			return nil, err
		}
		lease.Detach() // Let other jobs run, since their partitions may still answer.
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(storeRetryWait):
		}
	}
}

// deliver sends a batch in order, up to its first failure.
func (p *Pusher) deliver(ctx context.Context, lease *jobs.Lease, b *batch) outcome {
	w, done := &b.webhook, outcome{batch: b, attempts: make([]delivery.Attempt, 0, len(b.events))}
	to, reason, detail := p.open(w, b.endpoint)
	if reason != "" {
		p.record(&done, "", delivery.Attempt{At: p.db.Now(), EventID: b.events[0].ID, Number: w.Attempts + 1, Reason: reason, Detail: detail})
		return done
	}
	if p.waitsForHost(ctx, w, to) {
		done.wait = forHost
		return done
	}
	// A webhook counts as failing until it has caught up. Otherwise the end of an outage would
	// start every backlog at once, and swamp the host that has just come back.
	in := lanesOf(to, classOf(to.profile.taker(ctx, to.agentID), w.FailingSince != 0 || b.events[0].At < w.LastFailure))
	if !p.inFlight.acquire(in, p.options.Egress.Capacity()) {
		done.wait = forLimit
		return done
	}
	defer p.inFlight.release(in)
	// Free the scheduler's slot only now, so that webhooks past a limit cannot pile up in memory.
	lease.Detach()

	// Stop if the lease may have expired: another node could be sending these events.
	number, lifetime := w.Attempts+1, jobs.LeaseTerm
	for i, event := range b.events {
		if ctx.Err() != nil || b.validity.invalidated() || time.Since(b.planned) > lifetime || b.behind(i, p.db.Now()) {
			break
		}
		if !p.attempt(ctx, to, event, number, &done) {
			break
		}
		number, lifetime = 1, batchLifetime
	}
	if to.profile.adapts {
		p.tellHost(ctx, to, &done)
	}
	return done
}

// attempt renders, signs, sends and judges one event. It reports whether the event was delivered,
// and otherwise says why not in done.
func (p *Pusher) attempt(ctx context.Context, to *recipient, event Event, number int, done *outcome) bool {
	w, body := &done.batch.webhook, event.content().BodyOf(event.ID)
	var err error
	if len(body) == 0 {
		work := p.options.Limiter.BeginPush(ctx, to.agentID)
		defer work.End()
		body, err = to.profile.Render(work, w, event)
	}
	if errors.Is(err, delivery.ErrUnrenderable) {
		p.record(done, to.target.Host, delivery.Attempt{At: p.db.Now(), EventID: event.ID, Number: number, Reason: delivery.Unrenderable, Detail: err.Error()})
		if _, never := errors.AsType[*limits.TooLarge](err); never {
			done.verdict, done.shortened = tooLarge, body
		}
		return false
	}
	// Rendering may have waited for memory, and the webhook have changed meanwhile.
	if err != nil || len(body) > limits.SmallWork && done.batch.validity.invalidated() || p.withinBudget(ctx, to) != nil {
		done.wait = forLimit
		return false
	}

	done.sent++
	// A node that stops lets the attempt end, so that it is not repeated.
	attempt, response := p.sendTraced(context.WithoutCancel(ctx), w, to, event, body, number)
	if attempt.Status == 0 && ctx.Err() != nil {
		return false // This node is stopping, which is not the receiver's failure.
	}
	if attempt.Reason == delivery.Overloaded {
		p.putOff(ctx, to, attempt.Detail)
		done.wait = forLimit
		return false
	}
	if observe := p.options.Observe; observe != nil {
		observe(delivery.Observation{Profile: w.Profile, Reason: attempt.Reason, Took: attempt.Took, Lag: p.db.Now().Sub(time.UnixMilli(event.At))})
	}
	if event.Legacy && to.profile.adapts && attempt.Status != 0 {
		done.snapshotBytes += len(body)
	}
	p.record(done, to.target.Host, attempt)
	if attempt.Reason != "" {
		done.retryAfter, done.resends = retryAfter(response, p.db.Now()), attempt.Number-number
		done.judge(to, event, body, attempt.Reason)
	}
	return attempt.Reason == ""
}

// putOff undoes an attempt that this node lacked the means for, so that it costs the webhook nothing.
func (p *Pusher) putOff(ctx context.Context, to *recipient, detail string) {
	p.db.Logger().Warn("deliveries are put off: this node is overloaded", "detail", detail)
	if !to.proven {
		taker := to.profile.taker(ctx, to.agentID)
		p.refund(ctx, limits.HostOwner(to.target.Host), func(tx *db.Tx) { unprovenAttempts.Refund(tx, taker) })
	}
}

// record adds an attempt to the outcome, and logs it if it failed. The URL stays out of the log,
// because its path or query may be a secret.
func (p *Pusher) record(done *outcome, host string, attempt delivery.Attempt) {
	done.attempts = append(done.attempts, attempt)
	if w := &done.batch.webhook; attempt.Reason != "" {
		p.db.Logger().Warn("delivery failed",
			"agent", w.AgentID(), "webhook", w.ID, "host", host, "event", attempt.EventID, "attempt", attempt.Number,
			"reason", string(attempt.Reason), "detail", attempt.Detail, "latency_ms", attempt.LatencyMS)
	}
}
