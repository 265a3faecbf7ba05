package push

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/store"
)

// Health reports on a webhook.
func (p *Pusher) Health(ctx context.Context, w *Webhook) (delivery.Health, error) {
	health := delivery.Health{
		State: "active", Waiting: w.Waiting(), FailureReason: w.LastReason,
		LastSuccess: timeOf(w.LastSuccess), LastFailure: timeOf(w.LastFailure),
	}
	if w.NextTry != 0 {
		health.NextTry = new(p.db.WallTime(w.NextTry))
	}
	switch {
	case w.Unverified():
		health.State = "unverified"
	case w.Suspended():
		health.State = "suspended"
	case w.in(held, standby):
		health.State = "held"
	case w.Attempts > 0 || w.Deferrals > 0:
		health.State = "retrying"
	}
	if w.LastDeadLetter == 0 {
		return health, nil
	}
	dead, err := p.db.Counters(ctx, w.AgentID(), deadOf(w.ID))
	if err == nil {
		health.DeadLetters = dead[0]
	}
	return health, err
}

func timeOf(millis int64) *time.Time {
	if millis == 0 {
		return nil
	}
	return new(db.TimeOf(millis))
}

// Backlog reports on all webhooks, at a cost that does not grow with them.
func (p *Pusher) Backlog(ctx context.Context) (backlog delivery.Backlog, err error) {
	for name, sum := range map[string]*int64{waitingEvents: &backlog.Waiting, deadCount: &backlog.DeadLetters, troubledCount: &backlog.Troubled} {
		if *sum, err = p.db.SumShared(ctx, name); err != nil {
			return backlog, err
		}
	}
	stuck, err := p.db.ListShared(ctx, db.Page{Prefix: stuckWebhooks, Limit: 1})
	if len(stuck) > 0 {
		backlog.Oldest, _ = db.ParseStamp(stuck[0])
	}
	return backlog, err
}

// Read returns those of an agent's webhooks that exist.
func (p *Pusher) Read(ctx context.Context, owner string, ids ...string) ([]*Webhook, error) {
	return webhooks.ReadAll(ctx, p.db, owner, ids)
}

// Webhook returns a webhook by its id alone, or [delivery.ErrNotFound].
func (p *Pusher) Webhook(ctx context.Context, id string) (*Webhook, error) {
	return readByID(ctx, p.db, webhooks, id)
}

// DeadLetter returns a dead letter by its id alone, or [delivery.ErrNotFound].
func (p *Pusher) DeadLetter(ctx context.Context, id string) (*DeadLetter, error) {
	return readByID(ctx, p.db, deadLetters, id)
}

func readByID[T any](ctx context.Context, database *db.DB, table db.Table[T], id string) (*T, error) {
	owner := db.AgentOf(id)
	if owner == "" {
		return nil, delivery.ErrNotFound
	}
	value, err := table.Read(ctx, database, owner, id)
	if value == nil && err == nil {
		return nil, delivery.ErrNotFound
	}
	return value, err
}

// Webhooks lists webhooks, or only the troubled ones, and the next page's token. One agent's come
// newest first.
func (p *Pusher) Webhooks(ctx context.Context, query delivery.Query, troubledOnly bool) ([]*Webhook, string, error) {
	index := allWebhooks
	if troubledOnly {
		index = troubledWebhooks
	}
	ids, next, err := p.webhookIDs(ctx, index, query)
	if err != nil {
		return nil, "", err
	}
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = store.Key{Owner: db.AgentOf(id), Name: webhooks.Name(id)}
	}
	found, err := webhooks.ReadKeys(ctx, p.db, keys)
	return found, next, err
}

func (p *Pusher) webhookIDs(ctx context.Context, index string, query delivery.Query) (ids []string, next string, err error) {
	page := db.Page{Prefix: index, After: query.After, Limit: query.Limit + 1, Reverse: true}
	var start string
	if query.Agent == "" {
		ids, err = p.db.ListShared(ctx, page)
	} else {
		start = db.IDPrefix(webhookKind, query.Agent)
		page.Prefix += start
		ids, err = p.db.List(ctx, db.Shared(query.Agent), page)
	}
	ids, next = db.CutPage(ids, query.Limit)
	for i := range ids {
		ids[i] = start + ids[i]
	}
	return ids, next, err
}

// Purge removes an agent's webhooks, dead letters and delivery log, so that dropping the agent
// leaves nothing of them in the shared indexes.
func (p *Pusher) Purge(ctx context.Context, owner string) error {
	if err := p.updateEach(ctx, owner, allWebhooks, Remove); err != nil {
		return err
	}
	if _, err := p.Discard(ctx, delivery.Bulk{Selection: delivery.Selection{Agent: owner}}); err != nil {
		return err
	}
	return p.log.Purge(ctx, owner)
}

// updateEach runs change on all of an agent's webhooks in a shared index.
func (p *Pusher) updateEach(ctx context.Context, owner, index string, change func(*db.Tx, string)) error {
	query := delivery.Query{Agent: owner, Limit: 128}
	for {
		ids, next, err := p.webhookIDs(ctx, index, query)
		if err != nil {
			return err
		}
		if err := p.updateAll(ctx, ids, change); err != nil || next == "" {
			return err
		}
		query.After = next
	}
}

// updateAll runs change on each id in a transaction of its own, all at once.
func (p *Pusher) updateAll(ctx context.Context, ids []string, change func(*db.Tx, string)) error {
	var changes errgroup.Group
	for _, id := range ids {
		changes.Go(func() error {
			return p.db.Update(ctx, db.AgentOf(id), func(tx *db.Tx) error {
				tx.AllowWhenFull()
				change(tx, id)
				return nil
			})
		})
	}
	return changes.Wait()
}
