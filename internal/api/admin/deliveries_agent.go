package admin

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// AgentRoutes adds the routes by which an agent reads and replays its own deliveries. It never
// sees a receiver's answer, or it could read any URL through its webhook.
func (s *Service) AgentRoutes(router httpapi.Router, identify func(*http.Request) (auth.Caller, error)) {
	turns := &replayTurns{slots: semaphore.NewWeighted(agentReplays)}
	handle := func(pattern string, standing auth.Standing, handler func(own) httpapi.Handler) {
		router.Handle(pattern, func(w http.ResponseWriter, r *http.Request) error {
			caller, err := identify(r)
			if err != nil {
				return err
			}
			if err := caller.Require(standing); err != nil {
				return err
			}
			return handler(own{s, caller.AgentID, caller.Limits, turns})(w, r)
		})
	}
	handle("GET /v1/deliveries", auth.ReadOnly, func(o own) httpapi.Handler { return ok(paged(o.deliveries)) })
	handle("GET /v1/deliveries/{id}", auth.ReadOnly, func(o own) httpapi.Handler { return ok(byID(o.event)) })
	handle("POST /v1/replay", auth.Approved, func(o own) httpapi.Handler { return serveBulk(o.replay) })
}

// own is the service as one agent may use it.
type own struct {
	service *Service
	agentID string
	limits  limits.Overrides
	turns   *replayTurns
}

// agentReplays is how many agents' replays a node works on at once. Each holds its picks in memory.
const agentReplays = 4

// replayTurns lets each agent have one replay at a time, running or waiting for a slot.
type replayTurns struct {
	agents sync.Map
	slots  *semaphore.Weighted
}

func (t *replayTurns) take(ctx context.Context, agentID string) (release func(), err error) {
	if _, busy := t.agents.LoadOrStore(agentID, struct{}{}); busy {
		return nil, &limits.Error{What: "one replay at a time for an agent", RetryAfter: time.Second}
	}
	if err := t.slots.Acquire(ctx, 1); err != nil {
		t.agents.Delete(agentID)
		return nil, err
	}
	return func() {
		t.slots.Release(1)
		t.agents.Delete(agentID)
	}, nil
}

func (o own) confine(filter *Filter) error {
	if filter.Agent != "" && registry.AgentID(filter.Agent) != o.agentID {
		return apierr.Invalid("agent", "can only be yourself, so leave it out")
	}
	filter.Agent = o.agentID
	return nil
}

func (o own) deliveries(r *http.Request, page Page) (DeliveryPage, error) {
	filter := deliveryFilter(r)
	if err := o.confine(&filter.Filter); err != nil {
		return DeliveryPage{}, err
	}
	listed, err := o.service.Deliveries(r.Context(), filter, page)
	hideAnswers(listed.Deliveries)
	return listed, err
}

func (o own) event(ctx context.Context, id string) (Event, error) {
	if db.AgentOf(cleanID(Unquoted(id))) != o.agentID {
		return Event{}, apierr.NotFound("event of yours")
	}
	event, err := o.service.Event(ctx, id)
	hideAnswers(event.Attempts)
	return event, err
}

func (o own) replay(ctx context.Context, bulk Bulk) (Replayed, error) {
	if err := o.confine(&bulk.Filter); err != nil {
		return Replayed{}, err
	}
	release, err := o.turns.take(ctx, o.agentID)
	if err != nil {
		return Replayed{}, err
	}
	defer release()
	// Each replay adds to the delivery log.
	stored, err := o.service.options.Limiter.AdmitBytes(ctx, o.service.options.DB, limits.Work{AgentID: o.agentID, Limits: o.limits, UnderWay: true})
	if err != nil {
		return Replayed{}, err
	}
	defer stored()
	return o.service.Replay(ctx, bulk)
}

func hideAnswers(deliveries []Delivery) {
	for i := range deliveries {
		deliveries[i].Answer = ""
	}
}
