package push

import (
	"cmp"
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/jobs"
)

const (
	webhooks = db.Table[Webhook]("webhook")

	webhookKind = "whk"

	// Shared index prefixes and counters.
	allWebhooks      = "webhook:"
	troubledWebhooks = "troubled:"
	stuckWebhooks    = "stuck:" // by the age of the oldest waiting event
	waitingEvents    = "waiting"
	troubledCount    = "troubled"
)

// Webhook is a URL, its queue and its health. Times are Unix milliseconds, zero for never.
type Webhook struct {
	ID       string `cbor:"1,keyasint"`
	Profile  string `cbor:"2,keyasint"`
	TaskID   string `cbor:"3,keyasint,omitempty"`
	ConfigID string `cbor:"4,keyasint,omitempty"`
	URL      string `cbor:"5,keyasint"`
	// Legacy is set if it was configured in A2A 0.3.
	Legacy bool   `cbor:"6,keyasint,omitempty"`
	Scheme string `cbor:"7,keyasint,omitempty"`
	// Sealed holds the token and the credentials.
	Sealed []byte `cbor:"8,keyasint,omitempty"`
	// SetBy is the id of the token that configured it.
	SetBy string `cbor:"9,keyasint,omitempty"`
	SetAt int64  `cbor:"10,keyasint"`
	// Revision tells one configuration from the next.
	Revision uint64 `cbor:"11,keyasint"`

	storedState
	// Verification is why the last handshake failed.
	Verification delivery.Reason `cbor:"13,keyasint,omitempty"`
	// Closing is set once a final event is queued. It closes the queue, in whatever state.
	Closing bool `cbor:"15,keyasint,omitempty"`

	// Alias is the id by which the receiver knows the task, if that is not TaskID.
	Alias string `cbor:"77,keyasint,omitempty"`
	// MadeBy names the endpoint that made the webhook, if no config did.
	MadeBy string `cbor:"40,keyasint,omitempty"`
	// PlainJSON is set once the receiver has refused application/a2a+json.
	PlainJSON bool `cbor:"41,keyasint,omitempty"`
	// PacedUntil is when the snapshots sent so far fit the byte rate, on the steady clock.
	PacedUntil int64 `cbor:"42,keyasint,omitempty"`

	backoff
	// Failures counts all the failed attempts and handshakes there were.
	Failures     uint64          `cbor:"18,keyasint,omitempty"`
	LastSuccess  int64           `cbor:"21,keyasint,omitempty"`
	LastFailure  int64           `cbor:"22,keyasint,omitempty"`
	LastReason   delivery.Reason `cbor:"23,keyasint,omitempty"`
	FailingSince int64           `cbor:"24,keyasint,omitempty"`

	// LastDeadLetter is when it last made a dead letter.
	LastDeadLetter int64 `cbor:"27,keyasint,omitempty"`
	// DeadLetters counts those that it still has, but for any that format 1 stored.
	DeadLetters int `cbor:"60,keyasint,omitempty"`

	Queue  queue   `cbor:"25,keyasint"`
	Listed listing `cbor:"26,keyasint"`
	// Trail leads to its latest entries in the delivery log.
	Trail deliverylog.Trail `cbor:"61,keyasint,omitzero"`
}

// backoff is how the event at the head has fared. A success clears it.
type backoff struct {
	// Attempts counts its failures, Spared those that cost no retry, and Refusals those that were
	// a 400 or a 422.
	Attempts int `cbor:"17,keyasint,omitempty"`
	Spared   int `cbor:"43,keyasint,omitempty"`
	Refusals int `cbor:"44,keyasint,omitempty"`
	// AfterRefusal is set if the push before it was refused for good.
	AfterRefusal bool `cbor:"45,keyasint,omitempty"`
	// Deferrals counts how often in a row a limit put the next attempt off.
	Deferrals int `cbor:"19,keyasint,omitempty"`
	// NextTry is on the steady clock, so that a step back of the wall clock does not put it off.
	NextTry int64 `cbor:"20,keyasint,omitempty"`

	// Enlisted is set while it belongs on its host's list; see outage.go. OwnTry is the NextTry that
	// it goes back to after a Turn that the host has called it to.
	Enlisted bool  `cbor:"46,keyasint,omitempty"`
	Turn     turn  `cbor:"47,keyasint,omitempty"`
	OwnTry   int64 `cbor:"48,keyasint,omitempty"`
	// Hung is set if its last failure looked like an outage, and was slow to come.
	Hung bool `cbor:"49,keyasint,omitempty"`
}

// listing is what the shared indexes and counters say of a webhook.
type listing struct {
	Waiting    int   `cbor:"1,keyasint,omitempty"`
	Troubled   bool  `cbor:"2,keyasint,omitempty"`
	StuckSince int64 `cbor:"3,keyasint,omitempty"`
}

// newWebhook lists a new webhook, which the caller saves. An empty id makes one.
func newWebhook(tx *db.Tx, id string) *Webhook {
	w := &Webhook{ID: cmp.Or(id, tx.NewID(webhookKind))}
	tx.InsertShared(allWebhooks + w.ID)
	return w
}

// Get returns a webhook of tx's owner, or nil. It must not be modified.
func Get(tx *db.Tx, id string) *Webhook {
	if id == "" {
		return nil
	}
	return webhooks.Get(tx, id)
}

// Copy implements [db.Recurring]. An event's body and run, and the trail's slices, are never changed, only replaced.
func (w *Webhook) Copy() db.Recurring {
	other := *w
	other.Queue.Front, other.Queue.Back = slices.Clone(w.Queue.Front), slices.Clone(w.Queue.Back)
	return &other
}

// RecordName returns the name of a webhook's record, for [db.Tx.Prefetch].
func RecordName(id string) string { return webhooks.Name(id) }

// AgentID returns the agent that the webhook belongs to.
func (w *Webhook) AgentID() string { return db.AgentOf(w.ID) }

// Waiting returns how many events have not been delivered yet.
func (w *Webhook) Waiting() int { return w.Queue.Length }

// Lag returns how long its oldest event has waited.
func (w *Webhook) Lag(tx *db.Tx) time.Duration {
	if w.Queue.Length == 0 {
		return 0
	}
	return tx.Now().Sub(time.UnixMilli(w.Queue.oldest(tx, w.ID)))
}

// Healthy reports whether it is active and its last attempt, if any, succeeded.
func (w *Webhook) Healthy() bool { return w.active() && w.FailingSince == 0 }

func (w *Webhook) save(tx *db.Tx) {
	listed := listing{Waiting: w.Queue.Length, Troubled: !w.Healthy() || w.state() == held || w.Deferrals > 0 || w.incomplete(tx)}
	if listed.Troubled && listed.Waiting > 0 {
		listed.StuckSince = w.Queue.oldest(tx, w.ID)
	}
	w.relist(tx, listed)
	webhooks.Put(tx, w.ID, w)
}

func (w *Webhook) relist(tx *db.Tx, now listing) {
	was := w.Listed
	w.Listed = now
	if now.Waiting != was.Waiting {
		tx.AddShared(waitingEvents, int64(now.Waiting-was.Waiting))
	}
	if now.Troubled && !was.Troubled {
		tx.InsertShared(troubledWebhooks + w.ID)
		tx.AddShared(troubledCount, 1)
	} else if was.Troubled && !now.Troubled {
		tx.RemoveShared(troubledWebhooks + w.ID)
		tx.AddShared(troubledCount, -1)
	}
	if now.StuckSince == was.StuckSince {
		return
	}
	stuck := func(since int64) string { return stuckWebhooks + db.Stamp(time.UnixMilli(since)) + w.ID }
	if was.StuckSince != 0 {
		tx.RemoveShared(stuck(was.StuckSince))
	}
	if now.StuckSince != 0 {
		tx.InsertShared(stuck(now.StuckSince))
	}
}

// Remove deletes a webhook, if it is there, with the events that wait for it. Its dead
// letters and attempts stay until their retention ends.
func Remove(tx *db.Tx, id string) {
	w := Get(tx, id)
	if w == nil {
		return
	}
	w.Queue.discard(tx, id)
	w.Trail.Leave(tx, id, w.TaskID)
	w.relist(tx, listing{})
	webhooks.Delete(tx, id)
	tx.RemoveShared(allWebhooks + id)
	jobs.Unschedule(tx, deliveryJob, id)
	if w.leased() {
		invalidate(tx, id)
	}
}
