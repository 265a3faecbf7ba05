package push

import (
	"context"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/push/signature"
)

// endpointOf returns the endpoint whose settings apply to a webhook, or nil. ok is false if the
// webhook was made by an endpoint that no longer wants all tasks.
func (w *Webhook) endpointOf(tx *db.Tx, profile *Profile) (endpoint *delivery.Endpoint, ok bool) {
	if profile == nil || !profile.adapts {
		return nil, true
	}
	endpoint = delivery.EndpointsOf(tx).For(w.MadeBy, w.URL)
	if endpoint != nil && w.MadeBy != "" {
		w.URL = endpoint.URL
	}
	return endpoint, endpoint != nil || w.MadeBy == ""
}

// Subscribe gives a task a webhook at an endpoint that wants all of its agent's tasks. The
// webhook follows the endpoint's URL, and ends with the endpoint.
func Subscribe(tx *db.Tx, profile *Profile, taskID string, endpoint *delivery.Endpoint) *Webhook {
	w := newWebhook(tx, "")
	w.Profile, w.TaskID, w.ConfigID = profile.Name, taskID, "endpoint:"+endpoint.Name
	w.URL, w.MadeBy, w.SetAt = endpoint.URL, endpoint.Name, tx.Now().UnixMilli()
	w.save(tx)
	return w
}

// Vet checks an endpoint's URL as [Pusher.Prepare] checks a config's. An endpoint that wants all
// tasks answers the profile's handshake here, once for all its webhooks. Vet fails with a
// [*delivery.ConfigError], a [*limits.Error] or a [*delivery.ChallengeError].
func (p *Pusher) Vet(ctx context.Context, profile *Profile, agentID string, endpoint *delivery.Endpoint) error {
	config := Config{AgentID: agentID, URL: endpoint.URL}
	target, err := p.check(profile, &config)
	if err != nil {
		return err
	}
	if err := p.refusePrivate(ctx, target); err != nil || !endpoint.AllTasks || profile.Challenge == NoChallenge {
		return err
	}
	// The JWT signs, whatever the endpoint's signature: its receiver cannot know a secret yet.
	signing := &delivery.Endpoint{Signature: delivery.JWT, NoBearer: endpoint.NoBearer}
	draft := &Draft{config: config, profile: profile, target: target, endpoint: signing}
	if err := p.admitChallenge(ctx, draft); err != nil {
		return err
	}
	return p.challenge(ctx, draft, challengeBody{Type: signature.TypeWebhookVerify}, judgeHandshake)
}

// Test sends an endpoint one signed push about a task that does not exist, and stores nothing. It
// fails with a [*limits.Error] if the host's budget is used up.
func (p *Pusher) Test(ctx context.Context, profile *Profile, agentID string, endpoint *delivery.Endpoint, taskID string, body []byte) (delivery.Attempt, error) {
	w := &Webhook{ID: db.NewID(webhookKind, agentID, p.db.Now()), Profile: profile.Name, TaskID: taskID, URL: endpoint.URL}
	event := Event{ID: db.NewID("evt", agentID, p.db.Now()), Sequence: 1}
	to, reason, detail := p.open(w, endpoint)
	if reason != "" {
		return delivery.Attempt{Reason: reason, Detail: detail}, nil
	}
	to.test = true
	in := lanesOf(to, healthy)
	if !p.inFlight.acquire(in, p.options.Egress.Capacity()) {
		return delivery.Attempt{}, errNoRoom
	}
	defer p.inFlight.release(in)
	for {
		if err := p.withinBudget(ctx, to); err != nil {
			return delivery.Attempt{}, err
		}
		attempt, _ := p.send(ctx, to, event, body, 1)
		var done outcome
		done.judge(to, Event{Steady: true}, body, attempt.Reason)
		if done.verdict != wrongType {
			return attempt, nil
		}
		to.plainJSON = true
	}
}
