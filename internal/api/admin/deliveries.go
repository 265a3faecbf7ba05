package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
)

// The outcomes of an attempt.
const (
	OutcomeDelivered = "delivered"
	OutcomeFailed    = "failed"
)

// Delivery is one attempt to deliver an event.
type Delivery struct {
	EventID   string `json:"eventId"`
	Sequence  uint64 `json:"sequence"`
	AgentID   string `json:"agentId"`
	TaskID    string `json:"taskId,omitempty"`
	WebhookID string `json:"webhookId"`
	// Attempt counts the event's attempts from 1, and starts again with a replay.
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Outcome string    `json:"outcome"`
	// Status is zero if no answer came.
	Status    int             `json:"status"`
	LatencyMS int64           `json:"latencyMs"`
	Reason    delivery.Reason `json:"reason,omitempty"`
	Detail    string          `json:"detail,omitempty"`
	// Answer is the start of what the receiver said to a failed attempt, without our secrets. It
	// is the receiver's text, and only the operator sees it.
	Answer string `json:"answer,omitempty"`
}

// DeliveryPage is a page of attempts, newest first.
type DeliveryPage struct {
	Deliveries    []Delivery `json:"deliveries"`
	NextPageToken string     `json:"nextPageToken"`
	// AgentID is the agent that the filters name, if they name one.
	AgentID string `json:"agentId,omitempty"`
	// RecordedSince is when the log began, or how far back retention has left it.
	RecordedSince time.Time `json:"recordedSince"`
}

// DeliveryFilter selects attempts. The zero value selects all.
type DeliveryFilter struct {
	Filter
	Outcome string
}

// Event is one event, and what has become of it. Of one that is not recorded, little but the
// agent is known.
type Event struct {
	EventID   string              `json:"eventId"`
	State     delivery.EventState `json:"state"`
	AgentID   string              `json:"agentId"`
	TaskID    string              `json:"taskId,omitempty"`
	WebhookID string              `json:"webhookId,omitempty"`
	Sequence  uint64              `json:"sequence,omitempty"`
	// Reason is why it is dead or discarded.
	Reason       delivery.Reason `json:"reason,omitempty"`
	DeadLetterID string          `json:"deadLetterId,omitempty"`
	// Webhook says, for one that waits, what it waits for. It is nil once the webhook is removed.
	Webhook *Webhook `json:"webhook,omitempty"`
	// Body is absent if it is made from a task that is no longer stored.
	Body json.RawMessage `json:"body,omitempty"`
	// Attempts come newest first.
	Attempts []Delivery `json:"attempts"`
	// RecordedSince is as [DeliveryPage.RecordedSince], if the event is older.
	RecordedSince time.Time `json:"recordedSince,omitzero"`
}

func deliveryView(e *deliverylog.Entry) Delivery {
	view := Delivery{
		EventID: e.EventID, Sequence: e.Sequence, AgentID: db.AgentOf(e.WebhookID), TaskID: e.TaskID, WebhookID: e.WebhookID,
		Attempt: e.Attempt, At: db.TimeOf(e.At), Outcome: OutcomeDelivered, Status: e.Status, LatencyMS: e.LatencyMS,
		Reason: e.Reason, Detail: e.Detail, Answer: e.Answer,
	}
	if e.Kind == deliverylog.Failed {
		view.Outcome = OutcomeFailed
	}
	return view
}

// Deliveries lists attempts. It refuses an agent, a task or a webhook of which nothing is known.
func (s *Service) Deliveries(ctx context.Context, filter DeliveryFilter, page Page) (listed DeliveryPage, err error) {
	after, size, err := page.open()
	if err != nil {
		return listed, err
	}
	query := deliverylog.Query{Limit: size + 1}
	if after != "" {
		if query.After, err = deliverylog.ParsePlace(after); err != nil {
			return listed, errPageToken()
		}
	}
	switch cleanID(filter.Outcome) {
	case "":
	case OutcomeDelivered:
		query.Kinds = []deliverylog.Kind{deliverylog.Delivered}
	case OutcomeFailed:
		query.Kinds = []deliverylog.Kind{deliverylog.Failed}
	default:
		return listed, apierr.Invalid("outcome", "must be %s or %s", OutcomeDelivered, OutcomeFailed)
	}
	selection, err := s.selection(ctx, filter.Filter)
	if err != nil {
		return listed, err
	}
	entries, since, err := s.options.Pusher.Deliveries(ctx, selection, query)
	if len(entries) > size {
		entries, listed.NextPageToken = entries[:size], pageToken(entries[size-1].Place())
	}
	listed.Deliveries, listed.AgentID, listed.RecordedSince = viewsOf(entries, deliveryView), selection.Agent, since
	return listed, err
}

const neverMade = "this server never made that id"

func errNoEvent(why string) error { return apierr.NotFound("event: " + why) }

// Event returns an event with its body and its attempts.
func (s *Service) Event(ctx context.Context, id string) (Event, error) {
	id = cleanID(Unquoted(id))
	event := Event{EventID: id, AgentID: db.AgentOf(id)}
	made, ok := db.MadeAt(id)
	if !ok || event.AgentID == "" || !strings.HasPrefix(id, "evt_") {
		return event, errNoEvent(neverMade)
	}
	since, err := s.knownSince(ctx, event.AgentID)
	if IsNotFound(err) {
		return event, errNoEvent("its agent never existed, or has been deleted")
	} else if err != nil {
		return event, err
	}
	h, err := s.options.Pusher.History(ctx, id)
	switch {
	case errors.Is(err, delivery.ErrNotFound), err == nil && h.State == delivery.EventNotRecorded && made.Before(since):
		return event, errNoEvent(neverMade)
	case err != nil:
		return event, err
	}
	event.State, event.TaskID, event.WebhookID, event.Sequence, event.RecordedSince = h.State, h.TaskID, h.WebhookID, h.Sequence, h.RecordedSince
	event.Reason, event.DeadLetterID, event.Body, event.Attempts = h.Reason, h.DeadLetterID, h.Body, viewsOf(h.Attempts, deliveryView)
	webhooks, err := s.options.Pusher.Read(ctx, event.AgentID, h.WebhookID)
	if err != nil || len(webhooks) == 0 {
		return event, err
	}
	views, err := s.webhookViews(ctx, webhooks...)
	event.Webhook = &views[0]
	return event, err
}

func deliveryFilter(r *http.Request) DeliveryFilter {
	return DeliveryFilter{Outcome: param(r, "outcome"), Filter: Filter{
		Agent: param(r, "agent", "agentid"), Task: param(r, "task", "taskid"), Webhook: param(r, "webhook", "webhookid"),
		Since: param(r, "since"), Until: param(r, "until"),
	}}
}

func (s *Service) listDeliveries(r *http.Request, page Page) (DeliveryPage, error) {
	return s.Deliveries(r.Context(), deliveryFilter(r), page)
}
