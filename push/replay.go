package push

import (
	"context"
	"errors"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
)

// replayPage is how many events one commit queues again or discards.
const replayPage = 64

// pick is an event that has been selected: a dead letter, or else one that was delivered.
type pick struct {
	sequence  uint64
	letterID  string
	delivered *Event
}

func pickOf(letter *DeadLetter) pick {
	return pick{sequence: letter.Event.Sequence, letterID: letter.ID}
}

// portion is picks of one webhook that one commit deals with.
type portion struct {
	webhookID string
	picks     []pick
	// before is how many picks the webhook's earlier portions had.
	before int
	// searched is the queue as it was found to hold none of the picks. It is nil if all are dead letters.
	searched *queue
}

// pages cuts a webhook's whole portion to the size of a commit. An empty one is one page, since a
// replay also ends a suspension or a backoff.
func (whole portion) pages() []portion {
	var all []portion
	for before := 0; before == 0 || before < len(whole.picks); before += replayPage {
		all = append(all, portion{whole.webhookID, whole.picks[before:min(before+replayPage, len(whole.picks))], before, whole.searched})
	}
	return all
}

func prefetchLetters(tx *db.Tx, picks []pick) {
	var names []string
	for _, picked := range picks {
		if picked.letterID != "" {
			names = append(names, deadLetters.Name(picked.letterID))
		}
	}
	tx.Prefetch(names...)
}

// Replay queues a dead letter again, with its own id, sequence number and bytes, and ends
// its webhook's suspension.
func (p *Pusher) Replay(ctx context.Context, id string) error {
	letter, err := p.DeadLetter(ctx, id)
	if err != nil {
		return err
	}
	_, err = p.replay(ctx, portion{webhookID: letter.WebhookID, picks: []pick{pickOf(letter)}})
	if errors.Is(err, delivery.ErrNotFound) {
		return delivery.ErrWebhookGone
	}
	return err
}

// ReplayAll ends a webhook's suspension or backoff, queues its dead letters again in their
// first order, and returns how many.
func (p *Pusher) ReplayAll(ctx context.Context, webhookID string) (replayed int, err error) {
	picked, err := p.pickAll(ctx, delivery.Bulk{Selection: delivery.Selection{Agent: db.AgentOf(webhookID), Webhook: webhookID}})
	if err != nil {
		return 0, err
	}
	for _, page := range (portion{webhookID: webhookID, picks: picked[webhookID]}).pages() {
		count, err := p.replay(ctx, page)
		replayed += count
		if err != nil {
			return replayed, err
		}
	}
	return replayed, nil
}

func (p *Pusher) replay(ctx context.Context, page portion) (count int, err error) {
	err = p.db.Update(ctx, db.AgentOf(page.webhookID), func(tx *db.Tx) error {
		count = 0
		w := Get(tx, page.webhookID)
		if err := p.replayable(tx, w, 0, len(page.picks)); err != nil {
			return err
		}
		// Another replay may have queued some of these since the search, and taking turns would mix their order.
		if page.searched != nil && w.Queue.Resent != page.searched.Resent+page.before {
			return &delivery.RefusedError{Reason: delivery.OtherReplay}
		}
		w.Queue.Resent += len(page.picks)
		prefetchLetters(tx, page.picks)
		for _, picked := range page.picks {
			if event, ok := picked.take(tx, w); ok {
				w.Queue.append(tx, w.ID, event)
				count++
			}
		}
		w.reactivate()
		if w.FailingSince != 0 {
			w.FailingSince = tx.Now().UnixMilli() // Otherwise it might be dropped before it is tried.
		}
		p.restart(tx, w)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return count, nil
}

// portionOf returns what there is to do for a webhook's picks. An event is never both queued and a
// dead letter, nor either twice. So a delivered one that waits again is left out, and one that has
// been given up on since is taken from its dead letter.
func (p *Pusher) portionOf(ctx context.Context, webhookID string, picks []pick) (portion, error) {
	whole := portion{webhookID: webhookID, picks: picks}
	if !slices.ContainsFunc(picks, func(picked pick) bool { return picked.delivered != nil }) {
		return whole, nil
	}
	w, err := webhooks.Read(ctx, p.db, db.AgentOf(webhookID), webhookID)
	if w == nil {
		return whole, err
	}
	waiting, err := w.Queue.ids(ctx, p.db, webhookID)
	letters := map[string]pick{}
	if err == nil { // The letters are read second, since one may be made of an event that waited.
		err = p.eachLetter(ctx, delivery.Selection{Agent: w.AgentID(), Webhook: webhookID}, func(letter *DeadLetter) error {
			letters[letter.Event.ID] = pickOf(letter)
			return nil
		})
	}
	whole.picks, whole.searched = nil, &w.Queue
	for _, picked := range picks {
		if picked.delivered == nil {
			whole.picks = append(whole.picks, picked)
		} else if letter, dead := letters[picked.delivered.ID]; dead {
			whole.picks = append(whole.picks, letter)
		} else if !waiting[picked.delivered.ID] {
			whole.picks = append(whole.picks, picked)
		}
	}
	return whole, err
}

// take returns the event to queue. ok is false if it waits already, or its dead letter is gone.
func (picked pick) take(tx *db.Tx, w *Webhook) (event Event, ok bool) {
	if picked.delivered != nil {
		event = *picked.delivered
		event.At = tx.Now().UnixMilli()
		_, waits := w.Queue.find(event.ID) // The search misses a page that moves to the front.
		return event, !waits
	}
	if letter := takeDeadLetter(tx, picked.letterID); letter != nil {
		return letter.Event, true
	}
	return event, false
}

// replayable says why a webhook cannot take more events, after those that a dry run supposes to be queued.
func (p *Pusher) replayable(tx *db.Tx, w *Webhook, supposed, more int) error {
	if w == nil {
		return delivery.ErrNotFound
	}
	if w.Unverified() {
		return delivery.ErrUnverified
	}
	if waiting := w.Queue.Length + supposed; waiting > 0 && waiting+more > p.maxWaiting(tx, waiting+more) {
		return p.errQueueFull(tx, waiting+more)
	}
	if profile := p.profiles[w.Profile]; profile != nil && profile.Gate != nil {
		if reason := profile.Gate(tx, w).Refuse; reason != "" {
			return &delivery.RefusedError{Reason: reason}
		}
	}
	return nil
}

// Skip makes a dead letter of the event at the head of a webhook's queue, so that the next is tried
// at once. If eventID is set and another event is at the head, it fails with [delivery.ErrNotHead].
func (p *Pusher) Skip(ctx context.Context, webhookID, eventID string) (letter *DeadLetter, err error) {
	err = p.db.Update(ctx, db.AgentOf(webhookID), func(tx *db.Tx) error {
		w := Get(tx, webhookID)
		if w == nil {
			return delivery.ErrNotFound
		}
		head := w.Queue.dequeue(tx, w.ID)
		switch {
		case len(head) == 0:
			return delivery.ErrNothingWaits
		case eventID != "" && eventID != head[0].ID:
			return delivery.ErrNotHead
		}
		tx.AllowWhenFull()
		letter = p.deadLetterHead(tx, w, head[0].ID, delivery.Skipped)
		invalidate(tx, w.ID)
		p.restart(tx, w)
		return nil
	})
	return letter, err
}
