package admin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/push"
)

// DeadLetter is an event that was given up on.
type DeadLetter struct {
	ID        string          `json:"id"`
	EventID   string          `json:"eventId"`
	Reason    delivery.Reason `json:"reason"`
	AgentID   string          `json:"agentId"`
	WebhookID string          `json:"webhookId"`
	TaskID    string          `json:"taskId,omitempty"`
	Sequence  uint64          `json:"sequence"`
	Attempts  int             `json:"attempts"`
	// StoredAt is when the event was queued, and At when it was given up on.
	StoredAt time.Time `json:"storedAt"`
	At       time.Time `json:"at"`
	// Body is set when one dead letter is asked for, unless it is made from a task that is gone.
	Body json.RawMessage `json:"body,omitempty"`
}

// DeadLetterPage is a page of dead letters, newest first. One webhook's come last event first.
type DeadLetterPage struct {
	DeadLetters   []DeadLetter `json:"deadLetters"`
	NextPageToken string       `json:"nextPageToken"`
}

// DeadLetterFilter selects dead letters. The zero value selects all.
type DeadLetterFilter struct{ Agent, Webhook string }

func deadLetterView(letter *push.DeadLetter) DeadLetter {
	return DeadLetter{
		ID: letter.ID, EventID: letter.Event.ID, Reason: letter.Reason,
		AgentID: db.AgentOf(letter.ID), WebhookID: letter.WebhookID, TaskID: letter.TaskID,
		Sequence: letter.Event.Sequence, Attempts: letter.Attempts, StoredAt: db.TimeOf(letter.Event.At), At: letter.At,
	}
}

// DeadLetters lists dead letters.
func (s *Service) DeadLetters(ctx context.Context, filter DeadLetterFilter, page Page) (DeadLetterPage, error) {
	query, err := page.query(filter.Agent)
	if err != nil {
		return DeadLetterPage{}, err
	}
	var letters []*push.DeadLetter
	var next string
	switch webhook := cleanID(filter.Webhook); {
	case webhook == "":
		letters, next, err = s.options.Pusher.DeadLetters(ctx, query)
	case db.AgentOf(webhook) == "":
		err = apierr.Invalid("webhook", "is not a webhook's id")
	case query.Agent == "" || query.Agent == db.AgentOf(webhook):
		letters, next, err = s.options.Pusher.DeadLettersOf(ctx, webhook, query)
	}
	return DeadLetterPage{viewsOf(letters, deadLetterView), pageToken(next)}, err
}

// DeadLetter returns one dead letter.
func (s *Service) DeadLetter(ctx context.Context, id string) (DeadLetter, error) {
	letter, err := s.options.Pusher.DeadLetter(ctx, cleanID(id))
	if err != nil {
		return DeadLetter{}, refusalOf(err, "dead letter")
	}
	view := deadLetterView(letter)
	view.Body, err = s.options.Pusher.Body(ctx, letter)
	return view, err
}

// ReplayDeadLetter queues a dead letter again, with the same event id and bytes.
func (s *Service) ReplayDeadLetter(ctx context.Context, id string) (Replayed, error) {
	return Replayed{Replayed: 1}, refusalOf(s.options.Pusher.Replay(ctx, cleanID(id)), "dead letter")
}

// ReplayWebhook ends a webhook's suspension or backoff, and queues all its dead letters again.
func (s *Service) ReplayWebhook(ctx context.Context, id string) (Replayed, error) {
	webhook, err := s.options.Pusher.Webhook(ctx, cleanID(id))
	if err != nil {
		return Replayed{}, refusalOf(err, "webhook")
	}
	count, err := s.options.Pusher.ReplayAll(ctx, webhook.ID)
	return Replayed{Replayed: count}, refusalOf(err, "webhook")
}
