package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/a2apush/a2apush/cmd/internal/client"
	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

type statusCommand struct{ adminFlags }

func (*statusCommand) Run(ctx context.Context, o operator) error {
	return get(ctx, o, func(v admin.Status) {
		var agents []string
		for _, status := range registry.Statuses {
			agents = append(agents, fmt.Sprintf("%d %s", v.Agents[status], status))
		}
		lines := []string{"Version", v.Version, "Issuer", v.Issuer, "Agents", strings.Join(agents, ", "),
			"Waiting events", fmt.Sprint(v.Waiting), "Oldest since", terminal.Time(&v.OldestWaiting),
			"Troubled webhooks", fmt.Sprint(v.TroubledWebhooks), "Dead letters", fmt.Sprint(v.DeadLetters),
			"This node", fmt.Sprintf("%d delivered and %d failed since %s", v.Node.Delivered, v.Node.Failed, terminal.Time(&v.Node.StartedAt))}
		for _, upstream := range v.Upstreams {
			lines = append(lines, "Upstream", upstreamLine(upstream))
		}
		fields(lines...)
	}, "overview")
}

type showCommand struct {
	adminFlags
	ID string `arg:"" help:"An address, or the id of an agent, task, webhook, dead letter, event, token or proof."`
}

func (c *showCommand) Run(ctx context.Context, o operator) error {
	if kindOf(c.ID) == "evt" {
		return get(ctx, o, printEvent, "deliveries", c.ID)
	}
	match, err := client.Get[admin.Match](ctx, o.Client, client.AdminPath("lookup", c.ID))
	if err != nil {
		return o.explain(err)
	}
	switch match.Kind {
	case admin.TaskKind:
		return get(ctx, o, printTask, "tasks", match.ID)
	case admin.WebhookKind:
		return get(ctx, o, printWebhook, "webhooks", match.ID)
	case admin.DeadLetterKind:
		return get(ctx, o, printDeadLetter, "dead-letters", match.ID)
	default:
		return get(ctx, o, printAgent, "agents", match.AgentID)
	}
}

func printTask(t admin.TaskDetail) {
	fields("Task", t.ID, "Kind", t.Kind, "State", t.State, "Updated", terminal.Time(&t.UpdatedAt), "Agent", t.AgentID, "Context", t.ContextID)
	section("Webhooks", t.Webhooks, webhookTable)
}
