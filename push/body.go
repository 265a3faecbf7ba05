package push

import (
	"context"
	"errors"

	"github.com/a2apush/a2apush/internal/delivery"
)

// Body returns the bytes that a replay of a dead letter would send, or nil if they are made from
// a task that is no longer stored. It does not need the webhook, which may have been removed.
func (p *Pusher) Body(ctx context.Context, letter *DeadLetter) ([]byte, error) {
	if len(letter.Event.Body) > 0 {
		return letter.Event.content().BodyOf(letter.Event.ID), nil
	}
	for _, profile := range p.profiles {
		if profile.Render == nil {
			continue
		}
		body, err := profile.Render(ctx, &Webhook{ID: letter.WebhookID, TaskID: letter.TaskID}, letter.Event)
		if !errors.Is(err, delivery.ErrUnrenderable) {
			return body, err
		}
	}
	return nil, nil
}
