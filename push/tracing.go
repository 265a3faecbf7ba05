package push

import (
	"context"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/tracing"
)

// sendTraced makes one attempt under a span of its own, which the receiver is told is its parent.
func (p *Pusher) sendTraced(ctx context.Context, w *Webhook, to *recipient, event Event, body []byte, number int) (delivery.Attempt, egress.Response) {
	var span tracing.Span
	span, event.Trace = p.options.Tracer.StartPush(event.Trace)
	attempt, response := p.send(ctx, to, event, body, number)
	span.EndPush(tracing.Push{
		Profile: w.Profile, AgentID: to.agentID, TaskID: w.TaskID, WebhookID: w.ID, EventID: event.ID, Host: to.target.Host, Port: to.target.Port,
		Attempt: attempt.Number, Status: attempt.Status, Reason: string(attempt.Reason),
	})
	return attempt, response
}
