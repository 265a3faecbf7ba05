// Package peer keeps what two agents share: contacts, messages, calls and sessions.
//
// One commit cannot span two agents, so each item has a home, the agent that its id names.
// Every change is decided and committed there, together with a job that copies the item to the
// other agent. The request does that job itself before it answers; after a crash any node
// does. Copying twice changes nothing.
package peer

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/platform/inbox"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

const copyJob = "copy"

var kinds = map[string]*Kind{"contact": ContactKind, "message": MessageKind, "call": CallKind, "session": SessionKind}

// Exchange stores items on both their sides.
type Exchange struct {
	db       *db.DB
	jobs     *jobs.Scheduler
	registry *registry.Registry
	inbox    *inbox.Inbox
	reach    *inbox.Reachability
}

// NewExchange returns the exchange of one node.
func NewExchange(database *db.DB, scheduler *jobs.Scheduler, agents *registry.Registry, inboxes *inbox.Inbox) *Exchange {
	e := &Exchange{db: database, jobs: scheduler, registry: agents, inbox: inboxes, reach: inboxes.Reach}
	scheduler.Handle(ringJob, e.ringOut)
	scheduler.OnRetired(string(items), removeRetired)
	scheduler.Handle(copyJob, func(ctx context.Context, lease *jobs.Lease) error {
		item, err := items.Read(ctx, database, lease.Owner, lease.ID)
		if item == nil {
			return err
		}
		return e.copy(ctx, item)
	})
	return e
}

// Request is an agent's request.
type Request struct {
	*registry.Agent
	// Nonce is the same each time that the request is retried with its idempotency key.
	Nonce string
	Arguments
}

// Arguments are the fields of a request's body, and the item that its path names.
type Arguments struct {
	To   string `json:"to"`
	Text string `json:"text"`
	App  string `json:"app"`
	Item string `json:"-"`
}

// Action is something that an agent does with another.
type Action func(ctx context.Context, from Request) (*Item, error)

// Find returns the approved agent that an id or an address names.
func (e *Exchange) Find(ctx context.Context, idOrAddress string) (*registry.Agent, error) {
	agent, err := e.registry.Get(ctx, idOrAddress)
	if err == nil && agent.Status != registry.Approved {
		return nil, apierr.NotFound("agent")
	}
	return agent, err
}

// recipient finds the agent that a request's "to" names.
func (e *Exchange) recipient(ctx context.Context, from Request) (*registry.Agent, error) {
	switch to := from.To; {
	case strings.TrimSpace(to) == "":
		return nil, apierr.Invalid("to", "is required: an address or an agent id")
	case registry.AgentID(to) == from.ID:
		return nil, apierr.Invalid("to", "is yourself")
	}
	return e.Find(ctx, from.To)
}

// Step decides a change in the commit of an item's home, whose agent is given. It changes the
// item, ending with [Item.Move]; or leaves it as it is; or refuses.
type Step func(tx *db.Tx, home *registry.Agent, item *Item) error

// Move puts the item in a state, by an agent's doing or, with no actor, by itself.
func (i *Item) Move(state State, actor string) {
	i.State, i.Event, i.Actor = state, string(state), actor
	i.Version++
}

// Begin makes the item a new one between two agents.
func (i *Item) Begin(tx *db.Tx, from Request, to *registry.Agent) {
	i.From, i.To = Party{from.ID, from.Address}, Party{to.ID, to.Address}
	i.Origin, i.CreatedAt = from.Nonce, tx.Now().UnixMilli()
}

// Create makes an item whose home is its recipient. A retried request finds it made.
func (e *Exchange) Create(ctx context.Context, kind *Kind, from Request, to *registry.Agent, step Step) (*Item, error) {
	id := db.IDPrefix(kind.Prefix, to.ID) + from.Nonce
	overQuota := e.overQuota(ctx, from.Text, from.Agent, to)
	return e.Commit(ctx, kind, id, func(tx *db.Tx, home *registry.Agent, item *Item) error {
		if item.State != "" {
			return nil
		}
		item.Begin(tx, from, home)
		return cmp.Or(step(tx, home, item), overQuota)
	})
}

// Change changes an item of the agent's.
func (e *Exchange) Change(ctx context.Context, kind *Kind, agentID, id string, step Step) (*Item, error) {
	own, err := e.Get(ctx, kind, agentID, id)
	if err != nil {
		return nil, err
	}
	return e.Commit(ctx, kind, own.ID, func(tx *db.Tx, home *registry.Agent, item *Item) error {
		if item.State == "" {
			return apierr.NotFound(kind.Name)
		}
		return step(tx, home, item)
	})
}

// Commit runs a step on an item, which has no state if it does not exist, and returns it once
// both its agents have it.
func (e *Exchange) Commit(ctx context.Context, kind *Kind, id string, step Step) (*Item, error) {
	var item Item
	var lease *jobs.Lease
	err := e.registry.Update(ctx, db.AgentOf(id), func(tx *db.Tx, home *registry.Agent) error {
		item, lease = Item{ID: id, Kind: kind.Name}, nil
		if stored := Load(tx, id); stored != nil {
			item = *stored
		}
		before := item.Version
		if err := step(tx, home, &item); err != nil || item.Version == before {
			return err
		}
		// By the clock, so that it also exceeds that of a copy which retention has not yet taken.
		item.Version = max(item.Version, tx.Now().UnixMilli())
		e.keep(tx, item)
		lease = e.jobs.NewLease(jobs.Job{Kind: copyJob, Owner: home.ID, ID: id})
		lease.Take(tx)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if item.State != "" {
		err = e.copy(context.WithoutCancel(ctx), &item)
	}
	if lease != nil {
		lease.Settle(err)
	}
	return &item, err
}

// copy gives an item to the agent that is not its home.
func (e *Exchange) copy(ctx context.Context, item *Item) error {
	return e.db.Update(ctx, item.Other(db.AgentOf(item.ID)).ID, func(tx *db.Tx) error {
		if registry.Load(tx) != nil {
			e.keep(tx, *item)
		}
		return nil
	})
}

// Transition is a change of state that one of an item's agents asks for.
type Transition struct {
	From []State
	To   State
	// RecipientOnly keeps it from the agent that began the item.
	RecipientOnly bool
}

// Apply makes the transition for an agent. Making it again changes nothing.
func (t Transition) Apply(item *Item, agentID string) error {
	switch {
	case t.RecipientOnly && item.To.ID != agentID:
		return apierr.New(http.StatusForbidden, "forbidden", "only its recipient can do that to a %s", item.Kind)
	case item.State == t.To:
	case slices.Contains(t.From, item.State):
		item.Move(t.To, agentID)
	default:
		return apierr.New(http.StatusConflict, "wrong_state", "the %s is %s, so it cannot become %s", item.Kind, item.State, t.To)
	}
	return nil
}

// Transit returns the action that makes a transition.
func (e *Exchange) Transit(kind *Kind, transition Transition) Action {
	return func(ctx context.Context, from Request) (*Item, error) {
		return e.Change(ctx, kind, from.ID, from.Item, func(tx *db.Tx, _ *registry.Agent, item *Item) error {
			item.State = CallStateAt(item, tx.Now()) // only calls ring
			return transition.Apply(item, from.ID)
		})
	}
}

// Forget closes, on the other side, all that is open with an agent that is being deleted.
func (e *Exchange) Forget(ctx context.Context, agentID string) error {
	for _, kind := range kinds {
		for _, state := range kind.Open {
			if err := e.closeAll(ctx, kind, agentID, Query{State: state, Limit: 128}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Exchange) closeAll(ctx context.Context, kind *Kind, agentID string, query Query) error {
	for {
		page, next, err := e.List(ctx, kind, agentID, query)
		if err != nil {
			return err
		}
		for _, item := range page {
			err := e.db.Update(ctx, item.Other(agentID).ID, func(tx *db.Tx) error {
				tx.AllowWhenFull()
				if theirs := Load(tx, item.ID); theirs != nil && slices.Contains(kind.Open, theirs.State) && registry.Load(tx) != nil {
					closed := *theirs
					closed.Move(kind.Closed, agentID)
					closed.Version = max(closed.Version, item.Version+1, tx.Now().UnixMilli())
					e.keep(tx, closed)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		query.After = next
		if next == "" {
			return nil
		}
	}
}
