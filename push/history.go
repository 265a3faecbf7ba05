package push

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
)

// How far the search for an event of format 1 goes back, among one agent's records.
const searchedOld = 1000

// History tells what has become of an event, or fails with [delivery.ErrNotFound].
func (p *Pusher) History(ctx context.Context, eventID string) (*deliverylog.History, error) {
	// The webhook is read before the log, so that an event which leaves the queue meanwhile is in one of them.
	w, err := p.Webhook(ctx, deliverylog.WebhookOf(eventID))
	if errors.Is(err, delivery.ErrNotFound) {
		w = &Webhook{}
	} else if err != nil {
		return nil, err
	}
	entries, err := p.log.Event(ctx, eventID, w.Trail)
	if err != nil {
		return nil, err
	}
	var letter *DeadLetter
	if deliverylog.WebhookOf(eventID) == "" {
		w, letter, err = p.searchOld(ctx, eventID, entries)
	} else {
		letter, err = p.letterAmong(ctx, entries)
	}
	if err != nil {
		return nil, err
	}

	since, err := p.recordedSince(ctx)
	if err != nil {
		return nil, err
	}
	h := &deliverylog.History{}
	if made, ok := db.MadeAt(eventID); ok && made.Before(since) {
		h.RecordedSince = since
	}
	event, queued := w.Queue.find(eventID)
	switch {
	case letter != nil:
		event, h.WebhookID, h.TaskID = letter.Event, letter.WebhookID, letter.TaskID
		h.State, h.DeadLetterID, h.Reason = delivery.EventDead, letter.ID, letter.Reason
	case len(entries) > 0:
		event, h.WebhookID, h.TaskID = eventOf(entries[0]), entries[0].WebhookID, entries[0].TaskID
		h.State, h.Reason = stateOf(entries, w)
	case queued:
		h.State, h.WebhookID, h.TaskID = delivery.EventWaiting, w.ID, w.TaskID
	case h.RecordedSince.IsZero(): // Only an event from before the log can have been sent without leaving an entry.
		return nil, delivery.ErrNotFound
	default:
		h.State = delivery.EventNotRecorded
		return h, nil
	}
	h.Sequence = event.Sequence
	h.Attempts = slices.DeleteFunc(entries, func(e *deliverylog.Entry) bool { return e.Kind > deliverylog.Failed })
	h.Body, err = p.Body(ctx, &DeadLetter{WebhookID: h.WebhookID, TaskID: h.TaskID, Event: event})
	return h, err
}

// stateOf judges an event that is no dead letter now, by its entries and its webhook.
func stateOf(entries []*deliverylog.Entry, w *Webhook) (delivery.EventState, delivery.Reason) {
	first := func(kind deliverylog.Kind) int {
		return slices.IndexFunc(entries, func(e *deliverylog.Entry) bool { return e.Kind == kind })
	}
	switch discarded := first(deliverylog.Discarded); {
	case first(deliverylog.Delivered) >= 0:
		return delivery.EventDelivered, ""
	case discarded >= 0:
		return delivery.EventDiscarded, entries[discarded].Reason
	case w.ID == "":
		return delivery.EventDiscarded, delivery.WebhookRemoved
	case w.Queue.Length == 0: // Its dead letter has passed its retention.
		return delivery.EventDiscarded, entries[0].Reason
	}
	return delivery.EventWaiting, ""
}

// letterAmong returns the dead letter that an event's entries name, if it is still there.
func (p *Pusher) letterAmong(ctx context.Context, entries []*deliverylog.Entry) (*DeadLetter, error) {
	for _, e := range entries {
		if e.Kind == deliverylog.GivenUp {
			if letter, err := deadLetters.Read(ctx, p.db, db.AgentOf(e.EventID), e.Detail); letter != nil || err != nil {
				return letter, err
			}
		}
	}
	return nil, nil
}

// searchOld looks for the webhook and the dead letter of an event whose id does not name its
// webhook. Such an event has entries only for what has happened to it since the upgrade.
func (p *Pusher) searchOld(ctx context.Context, eventID string, entries []*deliverylog.Entry) (*Webhook, *DeadLetter, error) {
	query, w := delivery.Query{Agent: db.AgentOf(eventID), Limit: searchedOld}, &Webhook{}
	webhooks, _, err := p.Webhooks(ctx, query, true)
	if len(entries) > 0 {
		webhooks, err = p.Read(ctx, query.Agent, entries[0].WebhookID)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, candidate := range webhooks {
		if _, queued := candidate.Queue.find(eventID); queued || len(entries) > 0 {
			w = candidate
		}
	}
	letter, err := p.letterAmong(ctx, entries)
	letters, _, listErr := p.DeadLetters(ctx, query)
	if i := slices.IndexFunc(letters, func(letter *DeadLetter) bool { return letter.Event.ID == eventID }); i >= 0 {
		letter = letters[i]
	}
	return w, letter, cmp.Or(err, listErr)
}
