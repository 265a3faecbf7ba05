// Package push delivers events to webhooks: at least once, in order for each webhook, and
// signed. An event is queued in the same commit as the change that caused it, so a crash can
// repeat a delivery but cannot lose one. A retry has the same id and the same bytes.
//
// Bodies are opaque. All that differs between kinds of webhook is a [Profile].
//
// Read dispatch.go first: it has the stages of a delivery, and state.go has a webhook's states.
// merge.go lets a webhook that is behind catch up, and outage.go lets a host's webhooks back off
// together.
package push

import (
	"cmp"
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/keyring"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tracing"
)

const (
	deliveryJob   = "deliver"
	maxRemembered = 10_000
)

type agentURL struct{ agent, url string }

// Sender checks URLs against the address rules, and makes requests that keep to them.
type Sender interface {
	Check(url string) (egress.Target, error)
	Vet(ctx context.Context, target egress.Target) (allowed bool, err error)
	Do(ctx context.Context, request egress.Request) (egress.Response, error)
	Capacity() int
}

// Options are what a [Pusher] works with.
type Options struct {
	DB     *db.DB
	Jobs   *jobs.Scheduler
	Keys   *keyring.Keyring
	Egress Sender
	// RetryScale multiplies every retry delay. Zero means 1.
	RetryScale float64
	// MaxWaiting is how many events may wait for one webhook before the oldest becomes a
	// dead letter. Zero means the server's default.
	MaxWaiting int
	// Limits, if set, returns those that the operator has set for the transaction's agent.
	Limits func(*db.Tx) limits.Overrides
	// Limiter has the memory budget for large pushes. The default has the default limits.
	Limiter *limits.Limiter
	// Observe, if set, is told of every attempt.
	Observe func(delivery.Observation)
	// ObserveDeadLetter, if set, is told of every dead letter that this node makes.
	ObserveDeadLetter func()
	// Deleted, if set, reports whether the transaction's agent is gone, or being removed.
	Deleted func(*db.Tx) bool
	// Tracer makes a span of each attempt.
	Tracer tracing.Tracer
}

// Pusher keeps webhooks and works their queues off.
type Pusher struct {
	db            *db.DB
	options       Options
	log           *deliverylog.Log
	profiles      map[string]*Profile
	inFlight      inFlight
	accepted      *lru.Cache[string, time.Time] // when each host was last seen to accept pushes
	invalidations invalidations
	// suspects are the origins at which this node has enlisted a webhook since its last success there.
	suspects *lru.Cache[origin, struct{}]
	// plainURLs have refused application/a2a+json, so an agent's next webhook there need not try it.
	plainURLs *lru.Cache[agentURL, struct{}]
}

// New returns a Pusher whose deliveries run as jobs of options.DB.
func New(options Options) *Pusher {
	options.RetryScale = cmp.Or(options.RetryScale, 1)
	if options.Limiter == nil {
		options.Limiter = limits.NewLimiter(limits.Config{})
	}
	options.MaxWaiting = limits.Config{WaitingEvents: options.MaxWaiting}.OrDefaults().WaitingEvents
	p := &Pusher{
		db: options.DB, options: options, profiles: map[string]*Profile{}, accepted: limits.NewCache[string, time.Time](maxAcceptedHosts),
		suspects: limits.NewCache[origin, struct{}](maxRemembered), plainURLs: limits.NewCache[agentURL, struct{}](maxRemembered),
	}
	p.log = deliverylog.New(options.DB, options.Jobs, trails{options.DB})
	options.Jobs.Handle(probeJob, p.probe)
	options.Jobs.Handle(deliveryJob, func(ctx context.Context, lease *jobs.Lease) error { return p.dispatch(ctx, lease, nil) })
	options.Jobs.OnRetiredInSteps(string(remains), removeRemains)
	options.Jobs.OnRetired(string(deadLetters), func(tx *db.Tx, id string) { takeDeadLetter(tx, id) })
	p.invalidations.listen(p.db)
	return p
}

// Register makes a profile known, so that this node can deliver to its webhooks. Call it
// before the DB runs.
func (p *Pusher) Register(profile *Profile) { p.profiles[profile.Name] = profile }
