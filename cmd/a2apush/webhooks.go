package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/delivery"
)

type webhooksCommand struct {
	adminFlags
	List   listWebhooks  `cmd:"" default:"withargs" aliases:"ls" help:"List webhooks and their health."`
	Show   showWebhook   `cmd:"" aliases:"get" help:"Show a webhook and its latest failed attempts."`
	Replay replayWebhook `cmd:"" help:"End webhooks' suspension or backoff, and send all their dead letters again."`
	Skip   skipEvent     `cmd:"" help:"Make a dead letter of the event that holds a webhook up, and try the next."`
}

type listWebhooks struct {
	listFlags
	Agent    string `placeholder:"ID" help:"Only this agent's."`
	Troubled bool   `help:"Only those that are failing, held, unverified, suspended or behind, or have dead letters."`
}

func (c *listWebhooks) Run(ctx context.Context, o operator) error {
	return list[admin.WebhookPage, admin.Webhook]{
		"webhooks", func(page admin.WebhookPage) ([]admin.Webhook, string) { return page.Webhooks, page.NextPageToken }, webhookTable,
	}.print(ctx, o, c.listFlags, url.Values{"agent": {c.Agent}, "troubled": {strconv.FormatBool(c.Troubled)}}, "webhooks")
}

func webhookTable(webhooks []admin.Webhook) {
	table(webhooks, func(w admin.Webhook) []string {
		return []string{w.ID, w.Profile, w.State, fmt.Sprint(w.Waiting), fmt.Sprint(w.DeadLetters), string(w.FailureReason), w.URL}
	}, "WEBHOOK", "KIND", "STATE", "WAITING", "DEAD", "LAST FAILURE", "URL")
}

type showWebhook struct {
	ID string `arg:""`
}

func (c *showWebhook) Run(ctx context.Context, o operator) error {
	return get(ctx, o, printWebhook, "webhooks", c.ID)
}

func printWebhook(w admin.WebhookDetail) {
	fields("Webhook", w.ID, "URL", w.URL, "Kind", w.Profile, "Agent", w.AgentID, "Task", w.TaskID, "State", w.State,
		"Waiting", fmt.Sprint(w.Waiting), "Dead letters", fmt.Sprint(w.DeadLetters), "Last success", terminal.Time(w.LastSuccess),
		"Last failure", terminal.Time(w.LastFailure), "Next event", w.NextEventID, "Next try", terminal.Time(w.NextTry))
	section(fmt.Sprintf("Failed attempts (%d of %d)", len(w.Attempts), w.Failures), w.Attempts, func(attempts []*delivery.Attempt) {
		table(attempts, func(a *delivery.Attempt) []string {
			what := "handshake"
			if a.EventID != "" {
				what = fmt.Sprintf("%s #%d", a.EventID, a.Number)
			}
			return []string{terminal.Time(&a.At), what, string(a.Reason), fmt.Sprintf("%d ms", a.LatencyMS), a.Detail}
		}, "AT", "ATTEMPT", "REASON", "TOOK", "DETAIL")
	})
}

type replayWebhook struct{ ids }

func (c *replayWebhook) Run(ctx context.Context, o operator) error {
	return c.each(func(id string) error {
		return post(ctx, o, func(r admin.Replayed) {
			say("%s is being tried again; dead letters queued: %d", id, r.Replayed)
		}, "webhooks", id, "replay")
	})
}

type skipEvent struct {
	ID    string `arg:"" help:"The webhook."`
	Event string `env:"-" placeholder:"ID" help:"Skip only if this event is the next."`
}

func (c *skipEvent) Run(ctx context.Context, o operator) error {
	letter, err := client.Call[admin.DeadLetter](ctx, o.Client, http.MethodPost, client.AdminPath("webhooks", c.ID, "skip"), admin.Skipping{EventID: c.Event})
	return present(o, letter, err, func(d admin.DeadLetter) { say("%s is skipped, and kept as %s", d.EventID, d.ID) })
}
