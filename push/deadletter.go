package push

import (
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/jobs"
)

const (
	deadLetters = db.Table[DeadLetter]("dead")

	deadLetterKind = "dlq"
	deadCount      = "dead"
)

// DeadLetter is an event that was given up on. It can be replayed until its retention ends.
type DeadLetter struct {
	ID        string          `cbor:"1,keyasint"`
	WebhookID string          `cbor:"2,keyasint"`
	TaskID    string          `cbor:"3,keyasint,omitempty"`
	Event     Event           `cbor:"4,keyasint"`
	Reason    delivery.Reason `cbor:"5,keyasint"`
	Attempts  int             `cbor:"6,keyasint,omitempty"`
	At        time.Time       `cbor:"7,keyasint"`
	// Host is where its webhook led, since the webhook may be removed. Format 1 stored none.
	Host string `cbor:"8,keyasint,omitempty"`
}

// deadLetter makes dead letters of up to count events from the head.
func (p *Pusher) deadLetter(tx *db.Tx, w *Webhook, count int, reason delivery.Reason) {
	for range count {
		head := w.Queue.dequeue(tx, w.ID)
		if len(head) == 0 {
			return
		}
		w.Queue.pop(head[0].ID)
		p.keepDeadLetter(tx, w, head[0], reason, 0)
	}
}

// deadLetterHead makes a dead letter of the head, and returns it, if it is the given event.
func (p *Pusher) deadLetterHead(tx *db.Tx, w *Webhook, eventID string, reason delivery.Reason) (letter *DeadLetter) {
	if head := w.Queue.Front; w.Queue.pop(eventID) {
		letter = p.keepDeadLetter(tx, w, head[0], reason, w.Attempts)
	}
	w.backoff = backoff{AfterRefusal: refusals[reason] == refused || refusals[reason] == tooLarge}
	return letter
}

func (p *Pusher) keepDeadLetter(tx *db.Tx, w *Webhook, event Event, reason delivery.Reason, attempts int) *DeadLetter {
	w.Queue.fix(tx, w.ID, &event)
	letter := &DeadLetter{
		ID: tx.NewID(deadLetterKind), WebhookID: w.ID, TaskID: w.TaskID, Host: delivery.HostOf(w.URL),
		Event: event, Reason: reason, Attempts: attempts, At: tx.Now().UTC().Truncate(time.Millisecond),
	}
	w.LastDeadLetter = tx.Now().UnixMilli()
	deadLetters.Put(tx, letter.ID, letter)
	tx.Insert(deadOf(w.ID) + letter.position())
	tx.Add(deadOf(w.ID), 1)
	w.DeadLetters++
	tx.Insert(letter.place())
	tx.InsertShared(letter.place())
	p.logLetter(tx, deliverylog.GivenUp, letter)
	tx.AddShared(deadCount, 1)
	jobs.Retire(tx, string(deadLetters), letter.ID)
	if observe := p.options.ObserveDeadLetter; observe != nil {
		tx.OnCommit(observe)
	}
	return letter
}

// takeDeadLetter removes a dead letter and returns it, or nil.
func takeDeadLetter(tx *db.Tx, id string) *DeadLetter {
	letter := deadLetters.Get(tx, id)
	if letter != nil {
		deadLetters.Delete(tx, id)
		tx.Remove(deadOf(letter.WebhookID) + letter.position())
		tx.Add(deadOf(letter.WebhookID), -1)
		forgetDeadLetter(tx, letter.WebhookID)
		tx.Remove(letter.place())
		tx.RemoveShared(letter.place())
		tx.AddShared(deadCount, -1)
	}
	return letter
}
