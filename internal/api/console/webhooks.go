package console

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/delivery"
)

// webhook is a webhook as pages show it.
type webhook struct{ admin.Webhook }

// Condition is its state, except that one is called active only if nothing is wrong with it.
func (w webhook) Condition() string {
	switch {
	case w.State != "active":
		return w.State
	case w.lastFailed():
		return "failing"
	case w.DeadLetters > 0:
		return "missed events"
	case w.Waiting >= delivery.BehindEvents:
		return "behind"
	}
	return w.State
}

func (w webhook) lastFailed() bool {
	return w.LastFailure != nil && !w.LastFailure.Before(w.SetAt) && (w.LastSuccess == nil || w.LastFailure.After(*w.LastSuccess))
}

// Purpose says what is pushed to it.
func (w webhook) Purpose() string {
	switch w.Profile {
	case "registration":
		return "Registration events"
	case "watch":
		return "Inbox changes"
	}
	return "Task updates"
}

// Problem says in a few words what holds it up, if anything does.
func (w webhook) Problem() string {
	switch condition := w.Condition(); {
	case condition == "active":
		return ""
	case condition == "held":
		return "Kept waiting"
	case condition == "missed events":
		return "Has dead letters"
	case condition == "behind":
		return "Slow receiver"
	case condition == "retrying" && !w.lastFailed():
		return "Put off by a limit"
	}
	return explain(w.FailureReason).Label
}

// Stuck reports whether its next event has failed, and so holds up those behind it.
func (w webhook) Stuck() bool { return w.NextEventID != "" && w.lastFailed() }

// webhookIfAny returns nil for a webhook that has been removed.
func (c *Console) webhookIfAny(ctx context.Context, id string) (*webhook, error) {
	detail, err := c.admin.Webhook(ctx, id, admin.Page{Size: 1})
	if admin.IsNotFound(err) {
		return nil, nil
	}
	return &webhook{detail.Webhook}, err
}

func (c *Console) listWebhooks(ctx context.Context, filter admin.WebhookFilter, page admin.Page) (l list[webhook], next string, err error) {
	found, err := c.admin.Webhooks(ctx, filter, page)
	if err != nil {
		return l, "", err
	}
	l, err = c.webhookList(ctx, filter.Agent, found.Webhooks)
	return l, found.NextPageToken, err
}

func (c *Console) webhookList(ctx context.Context, agent string, found []admin.Webhook) (list[webhook], error) {
	records := make([]webhook, len(found))
	for i, record := range found {
		records[i] = webhook{record}
	}
	return listOf(ctx, c, agent, records, func(w webhook) string { return w.AgentID })
}

func (c *Console) glimpseWebhooks(ctx context.Context, filter admin.WebhookFilter) (list[webhook], error) {
	l, next, err := c.listWebhooks(ctx, filter, admin.Page{Size: glimpseSize})
	query := url.Values{"agent": {filter.Agent}}
	if filter.Troubled {
		query.Set("show", "troubled")
	}
	l.pager = moreAt("/webhooks", query, next)
	return l, err
}

type webhooksPage struct {
	List     list[webhook]
	Troubled bool
}

func (c *Console) webhooks(r *request) (webhooksPage, error) {
	filter := admin.WebhookFilter{Agent: r.FormValue("agent"), Troubled: r.FormValue("show") == "troubled"}
	l, next, err := c.listWebhooks(r.Context(), filter, r.page())
	if err != nil {
		return webhooksPage{}, err
	}
	l.Tabs = r.tabs("show", choice{"", "All"}, choice{"troubled", "In trouble"})
	l.pager, err = r.pager(len(l.Rows), next)
	return webhooksPage{l, filter.Troubled}, err
}

type webhookPage struct {
	Webhook     webhook
	Agent       agentName
	Finding     finding
	Timeline    []happening
	Pager       pager
	DeadLetters list[deadLetter]
	Deliveries  deliveryList
}

func (c *Console) webhook(r *request) (page webhookPage, err error) {
	ctx := r.Context()
	detail, err := c.admin.Webhook(ctx, r.PathValue("id"), r.page())
	if err != nil {
		return page, err
	}
	page.Webhook = webhook{detail.Webhook}
	if page.Pager, err = r.pager(len(detail.Attempts), detail.NextPageToken); err != nil {
		return page, err
	}
	page.Timeline = timelineOf(detail, page.Pager.First == "")
	if page.DeadLetters, err = c.glimpseDeadLetters(ctx, admin.DeadLetterFilter{Agent: detail.AgentID, Webhook: detail.ID}); err != nil {
		return page, err
	}
	if page.Deliveries, err = c.glimpseDeliveries(ctx, admin.Filter{Webhook: detail.ID}); err != nil {
		return page, err
	}
	page.Agent = page.DeadLetters.Agent
	agent, err := c.admin.Agent(ctx, detail.AgentID)
	if err != nil && !admin.IsNotFound(err) {
		return page, err
	}
	page.Finding = page.Webhook.diagnose(agent, page.DeadLetters.Rows)
	// "Could not connect" has many causes, and the latest attempt knows which it was.
	if page.Pager.First == "" && len(detail.Attempts) > 0 && page.Webhook.lastFailed() {
		page.Finding.Cause = causeOf(detail.Attempts[0])
	}
	return page, nil
}

// happening is an entry of a webhook's timeline.
type happening struct {
	At            time.Time
	Tone          tone
	Title, Detail string
	EventID       string
}

// timelineOf sets the next try, the last success and the time of setting among a page of
// failures, newest first. Each appears on the page whose stretch of time holds it.
func timelineOf(w admin.WebhookDetail, firstPage bool) []happening {
	var timeline []happening
	for _, attempt := range w.Attempts {
		timeline = append(timeline, failureOf(attempt))
	}
	add := func(at *time.Time, tone tone, title string) {
		if at == nil {
			return
		}
		if n := len(w.Attempts); n > 0 && (!firstPage && at.After(w.Attempts[0].At) || w.NextPageToken != "" && at.Before(w.Attempts[n-1].At)) {
			return
		}
		timeline = append(timeline, happening{At: *at, Tone: tone, Title: title})
	}
	if w.State == "retrying" {
		add(w.NextTry, info, "Next try")
	}
	add(w.LastSuccess, good, "Last delivery accepted")
	add(&w.SetAt, plain, "Set by the agent")
	slices.SortStableFunc(timeline, func(a, b happening) int { return b.At.Compare(a.At) })
	return timeline
}

// causeOf says why an attempt got no answer, or "" if it got one.
func causeOf(attempt *delivery.Attempt) string {
	if attempt.Status != 0 {
		return ""
	}
	return sentence(strings.TrimPrefix(attempt.Detail, "handshake: "))
}

func failureOf(attempt *delivery.Attempt) happening {
	failure := happening{At: attempt.At, Tone: bad, EventID: attempt.EventID, Detail: causeOf(attempt)}
	label := explain(attempt.Reason).Label
	if attempt.EventID == "" {
		failure.Title = "Handshake: " + label
	} else {
		failure.Title = fmt.Sprintf("Attempt %d: %s", attempt.Number, label)
		failure.Detail += " Took " + number(attempt.LatencyMS) + " ms."
	}
	return failure
}
