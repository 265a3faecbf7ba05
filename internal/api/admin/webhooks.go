package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/push"
)

// Webhook is a webhook and how its deliveries are going.
type Webhook struct {
	ID      string `json:"id"`
	AgentID string `json:"agentId"`
	// Profile is "registration", "watch" or "hosted".
	Profile  string `json:"profile"`
	TaskID   string `json:"taskId,omitempty"`
	ConfigID string `json:"configId,omitempty"`
	// URL has its query masked.
	URL   string    `json:"url"`
	SetAt time.Time `json:"setAt"`
	delivery.Health
	// Failures counts all its failed attempts and handshakes.
	Failures uint64 `json:"failures"`
	// NextEventID is the event that a skip would give up on, once it has been cleared for sending.
	NextEventID string `json:"nextEventId,omitempty"`
}

// WebhookDetail is a webhook with a page of its failed attempts, newest first.
type WebhookDetail struct {
	Webhook
	Attempts      []*delivery.Attempt `json:"attempts"`
	NextPageToken string              `json:"nextPageToken"`
}

// WebhookPage is a page of webhooks. One agent's come newest first.
type WebhookPage struct {
	Webhooks      []Webhook `json:"webhooks"`
	NextPageToken string    `json:"nextPageToken"`
}

// WebhookFilter selects webhooks. The zero value selects all.
type WebhookFilter struct {
	Agent string
	// Troubled keeps those that are failing, held, unverified, suspended or behind, or have dead letters.
	Troubled bool
}

// Webhooks lists webhooks.
func (s *Service) Webhooks(ctx context.Context, filter WebhookFilter, page Page) (WebhookPage, error) {
	query, err := page.query(filter.Agent)
	if err != nil {
		return WebhookPage{}, err
	}
	webhooks, next, err := s.options.Pusher.Webhooks(ctx, query, filter.Troubled)
	if err != nil {
		return WebhookPage{}, err
	}
	views, err := s.webhookViews(ctx, webhooks...)
	return WebhookPage{views, pageToken(next)}, err
}

// Webhook returns one webhook, and a page of its failed attempts.
func (s *Service) Webhook(ctx context.Context, id string, page Page) (detail WebhookDetail, err error) {
	after, size, err := page.open()
	if err != nil {
		return detail, err
	}
	before, err := strconv.ParseUint("0"+after, 10, 64)
	if err != nil {
		return detail, errPageToken()
	}
	webhook, err := s.options.Pusher.Webhook(ctx, cleanID(id))
	if err != nil {
		return detail, refusalOf(err, "webhook")
	}
	views, err := s.webhookViews(ctx, webhook)
	if err != nil {
		return detail, err
	}
	detail.Webhook = views[0]
	detail.Attempts, err = s.options.Pusher.Attempts(ctx, webhook, before, size+1)
	if len(detail.Attempts) > size {
		detail.Attempts = detail.Attempts[:size]
		detail.NextPageToken = pageToken(strconv.FormatUint(detail.Attempts[size-1].Index, 10))
	}
	return detail, err
}

func (s *Service) webhookViews(ctx context.Context, webhooks ...*push.Webhook) ([]Webhook, error) {
	views := viewsOf(webhooks, func(w *push.Webhook) Webhook {
		view := Webhook{
			ID: w.ID, AgentID: w.AgentID(), Profile: w.Profile, TaskID: w.TaskID, ConfigID: w.ConfigID,
			URL: maskURL(w.URL), SetAt: db.TimeOf(w.SetAt), Failures: w.Failures,
		}
		if front := w.Queue.Front; len(front) > 0 && front[0].Sequence != 0 {
			view.NextEventID = front[0].ID
		}
		return view
	})
	var reads errgroup.Group
	reads.SetLimit(16)
	for i, webhook := range webhooks {
		reads.Go(func() (err error) {
			views[i].Health, err = s.options.Pusher.Health(ctx, webhook)
			return err
		})
	}
	return views, reads.Wait()
}

// refusalOf words the pusher's errors for the operator; what names the thing that was asked for.
func refusalOf(err error, what string) error {
	if refused, ok := errors.AsType[*delivery.RefusedError](err); ok {
		return apierr.New(http.StatusConflict, string(refused.Reason), "%s", err)
	}
	switch {
	case errors.Is(err, delivery.ErrNotFound):
		return apierr.NotFound(what)
	case errors.Is(err, delivery.ErrWebhookGone):
		return apierr.New(http.StatusConflict, "webhook_removed", "%s", err)
	case errors.Is(err, delivery.ErrUnverified):
		return apierr.New(http.StatusConflict, "unverified", "%s", err)
	case errors.Is(err, delivery.ErrNothingWaits):
		return apierr.New(http.StatusConflict, "nothing_waits", "%s", err)
	case errors.Is(err, delivery.ErrNotHead):
		return apierr.New(http.StatusConflict, "not_next", "%s", err)
	}
	return err
}
