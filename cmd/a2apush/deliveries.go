package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
)

// filterFlags read no variables: one left in a shell must not change what a replay selects.
type filterFlags struct {
	Agent   string `env:"-" help:"Only this agent's, named by id, address or name."`
	Task    string `env:"-" placeholder:"ID" help:"Only this task's."`
	Webhook string `env:"-" placeholder:"ID" help:"Only this webhook's."`
	Since   string `env:"-" placeholder:"TIME" help:"From this time on, such as 2027-01-31T09:30Z, or 2h for two hours ago."`
	Until   string `env:"-" placeholder:"TIME" help:"Before this time."`
}

type deliveriesCommand struct {
	adminFlags
	Of string `arg:"" optional:"" help:"The id of an event, a task or a webhook, or an agent's id, address or name."`
	filterFlags
	Outcome string `env:"-" help:"Only attempts that were delivered, or failed."`
	Limit   count  `placeholder:"N" default:"50" env:"A2APUSH_DELIVERIES_LIMIT" help:"List at most so many attempts."`
}

// kindOf returns the prefix of an id, such as "evt", or "" for text that is no id.
func kindOf(text string) string {
	id := strings.ToLower(admin.Unquoted(text))
	kind, _, _ := strings.Cut(id, "_")
	if db.AgentOf(id) != "" || strings.HasPrefix(id, "evt_") || strings.HasPrefix(id, "tsk_") {
		return kind
	}
	return ""
}

func (c *deliveriesCommand) Run(ctx context.Context, o operator) error {
	kind := kindOf(c.Of)
	switch {
	case kind == "evt":
		return get(ctx, o, printEvent, "deliveries", c.Of)
	case kind == "whk":
		c.Webhook = c.Of
	case kind == "tsk", kind == "reg":
		c.Task = c.Of
	case c.Of != "":
		c.Agent = c.Of
	}
	var latest admin.DeliveryPage
	query := url.Values{"agent": {c.Agent}, "task": {c.Task}, "webhook": {c.Webhook}, "since": {c.Since}, "until": {c.Until}, "outcome": {c.Outcome}}
	err := list[admin.DeliveryPage, admin.Delivery]{
		"deliveries", func(page admin.DeliveryPage) ([]admin.Delivery, string) {
			latest = page
			return page.Deliveries, page.NextPageToken
		}, deliveryTable,
	}.print(ctx, o, listFlags{c.Limit}, query, "deliveries")
	if client.IsNotFound(err) && admin.IsTime(c.Of) {
		return fmt.Errorf("%w: for a time, use --since or --until", err)
	}
	if err != nil || o.json {
		return err
	}
	if latest.NextPageToken == "" {
		sayRecordedSince(latest.RecordedSince)
	}
	return c.printUndelivered(ctx, o, latest.AgentID)
}

func sayRecordedSince(since time.Time) {
	if !since.IsZero() {
		say("Attempts before %s are not recorded.", terminal.Time(&since))
	}
}

// printUndelivered says what the attempts cannot: that events wait or are dead, or that there is no webhook.
func (f filterFlags) printUndelivered(ctx context.Context, o operator, agentID string) error {
	var webhooks []admin.Webhook
	var err error
	switch {
	case f.Webhook != "":
		var detail admin.WebhookDetail
		detail, err = client.Get[admin.WebhookDetail](ctx, o.Client, client.AdminPath("webhooks", admin.Unquoted(f.Webhook)))
		webhooks = append(webhooks, detail.Webhook)
	case f.Task != "":
		var detail admin.TaskDetail
		detail, err = client.Get[admin.TaskDetail](ctx, o.Client, client.AdminPath("tasks", admin.Unquoted(f.Task)))
		if err == nil && len(detail.Webhooks) == 0 {
			say("The task has no webhook.")
		}
		webhooks = detail.Webhooks
	case agentID != "":
		var page admin.WebhookPage
		page, err = client.Get[admin.WebhookPage](ctx, o.Client, client.AdminPath("webhooks")+"?troubled=true&agent="+agentID)
		webhooks = page.Webhooks
	}
	section("Not delivered", slices.DeleteFunc(webhooks, func(w admin.Webhook) bool { return w.Waiting == 0 && w.DeadLetters == 0 }), webhookTable)
	if client.IsNotFound(err) {
		return nil // It is gone, and only its attempts are left.
	}
	return err
}

func deliveryTable(deliveries []admin.Delivery) {
	table(deliveries, func(d admin.Delivery) []string {
		return []string{attemptTime(d), resultOf(d), fmt.Sprintf("%d ms", d.LatencyMS), d.EventID, fmt.Sprint(d.Attempt), d.TaskID, answerOf(d, 120)}
	}, "AT", "RESULT", "TOOK", "EVENT", "TRY", "TASK", "ANSWER")
}

func attemptTime(d admin.Delivery) string { return d.At.UTC().Format("2006-01-02T15:04:05.000Z") }

// resultOf is such as "delivered 200", "failed 503" or "failed timeout".
func resultOf(d admin.Delivery) string {
	switch {
	case d.Reason == "", d.Reason == delivery.StatusReason(d.Status):
		return fmt.Sprint(d.Outcome, " ", d.Status)
	default:
		return fmt.Sprint(d.Outcome, " ", d.Reason)
	}
}

// answerOf returns up to longest characters of what the receiver said, or else why it said nothing.
func answerOf(d admin.Delivery, longest int) string {
	if d.Reason != delivery.StatusReason(d.Status) && d.Answer == "" {
		return d.Detail
	}
	answer := []rune(strings.TrimSpace(d.Answer))
	if len(answer) > longest {
		return string(answer[:longest]) + "…"
	}
	return string(answer)
}

func printEvent(e admin.Event) {
	state := string(e.State)
	var url, webhookState string
	var nextTry *time.Time
	if w := e.Webhook; w != nil {
		url, webhookState, nextTry = w.URL, w.State, w.NextTry
	}
	switch {
	case e.State == delivery.EventNotRecorded:
		state = "not recorded: it is from before the delivery log began, or past its retention"
	case e.State == delivery.EventWaiting:
		state += ": its webhook is " + webhookState
		if nextTry != nil {
			state += ", and is tried next at " + terminal.Time(nextTry)
		}
	case e.Reason != "":
		state += ": " + string(e.Reason)
	}
	var sequence string
	if e.Sequence != 0 {
		sequence = fmt.Sprint(e.Sequence)
	}
	fields("Event", e.EventID, "State", state, "Dead letter", e.DeadLetterID, "Agent", e.AgentID, "Task", e.TaskID,
		"Webhook", e.WebhookID, "URL", url, "Sequence", sequence, "Body", string(e.Body))
	section("Attempts", e.Attempts, func(attempts []admin.Delivery) {
		table(attempts, func(d admin.Delivery) []string {
			return []string{attemptTime(d), fmt.Sprint(d.Attempt), resultOf(d), fmt.Sprintf("%d ms", d.LatencyMS), answerOf(d, len(d.Answer))}
		}, "AT", "TRY", "RESULT", "TOOK", "ANSWER")
	})
	sayRecordedSince(e.RecordedSince)
}
