package push

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/limits"
)

// Profile is everything that differs between kinds of webhook.
type Profile struct {
	// Name is stored with each webhook.
	Name string

	signer    signer
	Challenge Challenge
	// HandshakesPerAgent and HandshakesPerHost limit challenges an hour; zero is no limit.
	HandshakesPerAgent, HandshakesPerHost int
	// RefuseQuery refuses a URL that has a query.
	RefuseQuery bool
	// needsHostname refuses an IP address as the host, unless the operator has allowed it.
	needsHostname bool

	// ContentType is that of A2A 1.0 bodies.
	ContentType string
	Timeout     time.Duration
	// ShortAnswer makes a 2xx answer fail unless it ends within 4 KiB and the timeout.
	ShortAnswer bool
	// Retries are the delays after each failed attempt, and then what follows the last.
	Retries []time.Duration
	then    exhaustion
	// DropAfter removes a webhook that has been failing for so long; zero never does.
	DropAfter time.Duration
	// BatchSize is how many events may be sent in a row on one answer of the gate, and so how
	// many a crash can repeat.
	BatchSize int

	// adapts lets a webhook follow its agent's endpoints, what its receiver's refusals say, and its
	// host's outages. The other profiles keep to schedules that their protocols fix.
	adapts bool
	// Events is what a webhook gets unless an endpoint says otherwise.
	Events delivery.Events

	// Approved reports whether an agent is approved. It is nil if only approved agents have such webhooks.
	Approved func(ctx context.Context, agentID string) bool
	// Gate is asked before each batch. Nil always sends.
	Gate func(tx *db.Tx, webhook *Webhook) Verdict
	// Render gives the body of an event that has only a Ref: the same bytes every time. For one
	// that is too large for the memory, it gives what Shorten would, with a [*limits.TooLarge].
	Render func(ctx context.Context, webhook *Webhook, event Event) ([]byte, error)
	// Shorten gives a small body with only the state that a larger one holds, or nil if it holds none.
	Shorten func(event Event, body []byte) []byte
}

func (p *Profile) taker(ctx context.Context, agentID string) limits.Taker {
	return limits.Taker{AgentID: agentID, Stranger: p.Approved != nil && !p.Approved(ctx, agentID)}
}

// Challenge is how an endpoint shows that it wants deliveries.
type Challenge uint8

// The challenges.
const (
	NoChallenge Challenge = iota
	// Handshake follows saving the webhook, which gets nothing until it has answered exactly.
	Handshake
	// Echo precedes saving the webhook, and a failure saves nothing.
	Echo
)

// exhaustion is what happens when an event has had all its retries.
type exhaustion uint8

// The outcomes of running out of retries.
const (
	// deadLetterEvent makes the event a dead letter and goes on with the next.
	deadLetterEvent exhaustion = iota
	// suspend stops the webhook and keeps its queue.
	suspend
	// suspendAndDeadLetter stops the webhook; its waiting and later events become dead letters.
	suspendAndDeadLetter
)

// Verdict is a gate's answer. The zero value means send.
type Verdict struct {
	// Hold keeps the events waiting until [Pusher.Wake], or until Recheck if that is set.
	Hold    bool
	Recheck time.Time
	// Standby marks a hold that is no trouble, because the news takes another way meanwhile.
	// [Pusher.WakeAll] passes it over, so whatever ends it has to call [Pusher.Wake].
	Standby bool
	// Refuse makes the events dead letters, for this reason.
	Refuse delivery.Reason
}

// RegistrationProfile returns the profile of a registration task's webhook.
func RegistrationProfile() *Profile {
	const s = time.Second
	return &Profile{
		Name: "registration", signer: jwtSigner{}, Challenge: Handshake, HandshakesPerAgent: 5, HandshakesPerHost: 30,
		ContentType: plainJSON, Timeout: 5 * s, BatchSize: 1,
		Retries: []time.Duration{30 * s, 60 * s, 120 * s, 240 * s, 480 * s},
		then:    deadLetterEvent, DropAfter: 7 * 24 * time.Hour,
	}
}

// WatchProfile returns the profile of an inbox's callback.
func WatchProfile() *Profile {
	const s = time.Second
	return &Profile{
		Name: "watch", signer: hmacSigner{}, Challenge: Echo, RefuseQuery: true, needsHostname: true,
		ContentType: plainJSON, Timeout: 10 * s, ShortAnswer: true, BatchSize: 1,
		Retries: []time.Duration{5 * s, 10 * s, 20 * s, 40 * s, 80 * s, 160 * s, 300 * s},
		then:    suspend,
	}
}

// HostedProfile returns the profile of a hosted task's webhooks.
func HostedProfile() *Profile {
	const s, m, h = time.Second, time.Minute, time.Hour
	return &Profile{
		Name: "hosted", signer: endpointSigner{}, adapts: true, Events: delivery.Merged,
		ContentType: a2aJSON, Timeout: 10 * s, BatchSize: pageEvents,
		Retries: []time.Duration{s, 5 * s, 30 * s, 2 * m, 10 * m, 30 * m, h, 2 * h, 5 * h, 10 * h, 10 * h},
		then:    suspendAndDeadLetter,
	}
}
