package push

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
)

const (
	// refusalRetries is how often a push that is answered 400 or 422 is retried while others wait.
	refusalRetries = 3

	firstDeferral = 250 * time.Millisecond
	lastDeferral  = 2 * time.Minute
)

// settle records how a batch went. It reports false if that was the end of the webhook.
func (p *Pusher) settle(tx *db.Tx, w *Webhook, done *outcome) bool {
	if done.batch == nil {
		return true
	}
	p.log.Add(tx, &w.Trail, done.entries()...)
	was, delivered, failure := &done.batch.webhook, done.delivered(), done.failure()
	for _, attempt := range delivered {
		w.Queue.pop(attempt.EventID)
	}
	w.Queue.unfix(done.untried())
	switch {
	case w.Closing && w.Queue.Length == 0 && len(delivered) > 0:
		return false // It ends with its queue, since replays may wait behind the final event.
	case w.Revision != was.Revision:
		return true // The webhook was set again, and the old URL's answers say nothing of the new one.
	case w.Failures != was.Failures:
		return true // This commit went through before, although its answer was lost.
	}
	w.spend(tx, done.snapshotBytes)
	if len(delivered) > 0 {
		w.LastSuccess, w.FailingSince, w.backoff = tx.Now().UnixMilli(), 0, backoff{}
	}
	// The host may have called the webhook to a turn while this batch was under way.
	called := w.Turn != ownTurn && w.Turn != was.Turn
	switch {
	case done.wait == forLimit:
		w.NextTry = tx.Steady(tx.Now().Add(jitter(min(firstDeferral<<min(w.Deferrals, 16), lastDeferral))))
		w.Deferrals++
		w.Enlisted = w.Enlisted || w.Hung
	case done.wait == forHost:
		w.OwnTry = p.after(tx, recheckOutage, 0)
		w.NextTry, w.Deferrals = w.OwnTry, 0
	case failure == nil:
	case failure.Reason == delivery.Unrenderable && done.verdict != tooLarge:
		p.deadLetterHead(tx, w, failure.EventID, failure.Reason)
	case failure.Number != w.Attempts+done.resends+1: // A replay has reset the count.
	default:
		p.fail(tx, w, *failure, done)
	}
	if called {
		w.NextTry = 0
	} else if failure != nil {
		w.Turn = ownTurn
	}
	return true
}

// fail decides what follows a failed attempt.
func (p *Pusher) fail(tx *db.Tx, w *Webhook, failure delivery.Attempt, done *outcome) {
	profile := p.profiles[w.Profile]
	w.recordFailure(tx, failure)
	w.Attempts, w.Spared = failure.Number, w.Spared+done.resends
	w.Deferrals, w.Enlisted, w.Hung = 0, done.enlisted, done.hung
	if done.verdict == refused {
		w.Refusals++
	}
	switch {
	case done.verdict == tooLarge:
		p.dropTooLarge(tx, w, failure, done.shortened)
	case done.verdict == gone:
		p.exhaust(tx, w, failure)
	case done.verdict == wrongType:
		w.PlainJSON = true
		w.Spared++
	case done.verdict == refused && w.Queue.Length > 1 && w.Refusals <= refusalRetries:
		w.NextTry = p.after(tx, profile.Retries[w.Refusals-1], 0)
	case w.holdsOthers(): // dequeue makes a dead letter of it.
	case done.enlisted && done.batch.webhook.Turn != ownTurn && len(done.attempts) == 1:
		w.Spared++
		w.NextTry = w.OwnTry
	case w.Attempts-w.Spared <= len(profile.Retries):
		w.OwnTry = p.after(tx, profile.Retries[w.Attempts-w.Spared-1], done.retryAfter)
		w.NextTry = w.OwnTry
	default:
		p.exhaust(tx, w, failure)
	}
}

// holdsOthers reports whether the receiver has refused the head often enough to give up on it for
// the sake of the events behind it.
func (w *Webhook) holdsOthers() bool {
	return w.Refusals > 0 && (w.Refusals > refusalRetries || w.AfterRefusal) && w.Queue.Length > 1 && refusals[w.LastReason] == refused
}

// dropTooLarge makes a dead letter of the head, and puts its change of state, if any, in its place.
func (p *Pusher) dropTooLarge(tx *db.Tx, w *Webhook, failure delivery.Attempt, shortened []byte) {
	q := &w.Queue
	if len(q.Front) == 0 || q.Front[0].ID != failure.EventID {
		return // The queue has overflowed meanwhile.
	}
	head := &q.Front[0]
	head.Steady = true // A replay must not announce the state again, when it is long past.
	short := Event{ID: NewEventID(tx, w.ID), Body: shortened, Legacy: head.Legacy, At: head.At, Steady: true}
	p.deadLetterHead(tx, w, failure.EventID, failure.Reason)
	if shortened != nil {
		q.Front = slices.Insert(q.Front, 0, short)
		q.Length++
	}
}

// exhaust gives up on the head, as the profile says.
func (p *Pusher) exhaust(tx *db.Tx, w *Webhook, failure delivery.Attempt) {
	then := p.profiles[w.Profile].then
	if then != suspend {
		p.deadLetterHead(tx, w, failure.EventID, failure.Reason)
	}
	if then == deadLetterEvent {
		return
	}
	w.move(exhausted)
	tx.OnCommit(func() {
		p.db.Logger().Warn("webhook suspended: it gets nothing until it is set again or replayed",
			"agent", w.AgentID(), "webhook", w.ID, "task", w.TaskID, "reason", string(failure.Reason), "attempts", failure.Number)
	})
}

// after returns when a retry delay ends, on the steady clock, rounded up so that it is never early.
func (p *Pusher) after(tx *db.Tx, delay, atLeast time.Duration) int64 {
	return tx.Steady(tx.Now().Add(max(jitter(p.scaled(delay)), atLeast))) + 1
}

func (p *Pusher) scaled(delay time.Duration) time.Duration {
	return time.Duration(float64(delay) * p.options.RetryScale)
}

// jitter lengthens a delay by less than a tenth.
func jitter(delay time.Duration) time.Duration { return delay + rand.N(delay/12+1) }
