package admin

import (
	"context"
	"net/http"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// Kind is a kind of thing that has a view of its own.
type Kind string

// The kinds.
const (
	AgentKind      Kind = "agent"
	TaskKind       Kind = "task"
	WebhookKind    Kind = "webhook"
	DeadLetterKind Kind = "dead-letter"
	EventKind      Kind = "event"
)

// Match is what an id leads to.
type Match struct {
	Kind    Kind   `json:"kind"`
	ID      string `json:"id"`
	AgentID string `json:"agentId"`
}

// Unquoted returns text without the quotes, brackets and punctuation that come with it when it is
// copied from JSON, a log or a chat.
func Unquoted(text string) string { return strings.Trim(text, " \t\r\n\"'`“”‘’()[]{}<>,;:.*") }

// IsNotFound reports whether err says that the thing asked for does not exist.
func IsNotFound(err error) bool {
	if err == nil {
		return false
	}
	refusal, _ := apierr.Of(err)
	return refusal.Status == http.StatusNotFound
}

// Lookup finds what any id or address names. A token, or a token's or a proof's id, leads to its
// agent. An event's id leads to its dead letter, or to the webhook that it waits for, if there is one.
func (s *Service) Lookup(ctx context.Context, text string) (match Match, err error) {
	id := cleanID(Unquoted(text))
	match.AgentID = db.AgentOf(id)
	switch kind, _, _ := strings.Cut(id, "_"); {
	case registry.AgentID(id) != "":
		match.AgentID = registry.AgentID(id)
	case match.AgentID == "":
		return match, apierr.NotFound("id or address")
	case kind == "a2ap", kind == "tok", kind == "prf":
	case kind == "evt":
		return s.lookupEvent(ctx, id)
	case kind == "whk":
		_, err = s.options.Pusher.Webhook(ctx, id)
		return Match{WebhookKind, id, match.AgentID}, refusalOf(err, "webhook")
	case kind == "dlq":
		_, err = s.DeadLetter(ctx, id)
		return Match{DeadLetterKind, id, match.AgentID}, err
	default:
		_, err = s.taskHead(ctx, id)
		return Match{TaskKind, id, match.AgentID}, err
	}
	_, err = s.options.Registry.Get(ctx, match.AgentID)
	return Match{AgentKind, match.AgentID, match.AgentID}, err
}

func (s *Service) lookupEvent(ctx context.Context, id string) (Match, error) {
	event, err := s.Event(ctx, id)
	switch event.State {
	case delivery.EventDead:
		return Match{DeadLetterKind, event.DeadLetterID, event.AgentID}, err
	case delivery.EventWaiting:
		return Match{WebhookKind, event.WebhookID, event.AgentID}, err
	default:
		return Match{EventKind, id, event.AgentID}, err
	}
}
