package push

import (
	"context"
	"strings"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/store"
)

const (
	// deadByTime is in the agent's index and in the shared one.
	deadByTime = "deadat:"
	// deadByID is format 1's shared index.
	deadByID = "dead:"
)

// deadOf is both the counter of a webhook's dead letters and the prefix of their index.
func deadOf(webhookID string) string { return "dead:" + webhookID + ":" }

// position orders a webhook's dead letters, and place orders all of them.
func (d *DeadLetter) position() string { return db.Number(d.Event.Sequence) + ":" + d.ID }
func (d *DeadLetter) place() string    { return deadByTime + db.Stamp(d.At) + d.position() }

// DeadLetters lists dead letters, newest first, and the next page's token.
func (p *Pusher) DeadLetters(ctx context.Context, query delivery.Query) ([]*DeadLetter, string, error) {
	return p.listLetters(ctx, query.Agent, deadByTime, query)
}

// DeadLettersOf lists one webhook's dead letters, last event first, and the next page's token.
func (p *Pusher) DeadLettersOf(ctx context.Context, webhookID string, query delivery.Query) ([]*DeadLetter, string, error) {
	return p.listLetters(ctx, db.AgentOf(webhookID), deadOf(webhookID), query)
}

// listLetters reads a page of an agent's index or, with no agent, of the shared one.
func (p *Pusher) listLetters(ctx context.Context, agent, index string, query delivery.Query) (letters []*DeadLetter, next string, err error) {
	page := db.Page{Prefix: index, After: query.After, Limit: query.Limit + 1, Reverse: true}
	var names []string
	if agent == "" {
		names, err = p.db.ListShared(ctx, page)
	} else {
		names, err = p.db.List(ctx, agent, page)
	}
	if err != nil {
		return nil, "", err
	}
	names, next = db.CutPage(names, query.Limit)
	keys := make([]store.Key, len(names))
	for i, name := range names {
		_, id, _ := strings.Cut(name, ":")
		keys[i] = store.Key{Owner: db.AgentOf(id), Name: deadLetters.Name(id)}
	}
	letters, err = deadLetters.ReadKeys(ctx, p.db, keys)
	return letters, next, err
}

// eachLetter visits the dead letters of a selection, whatever their hosts.
func (p *Pusher) eachLetter(ctx context.Context, s delivery.Selection, visit func(*DeadLetter) error) error {
	if s.DeadLetter != "" {
		letter, err := p.DeadLetter(ctx, s.DeadLetter)
		if err != nil {
			return err
		}
		return visit(letter)
	}
	index, query := deadByTime, delivery.Query{Limit: 256}
	if s.Webhook != "" {
		index = deadOf(s.Webhook)
	} else if !s.Until.IsZero() {
		query.After = db.Stamp(s.Until)
	}
	for {
		letters, next, err := p.listLetters(ctx, s.Agent, index, query)
		for _, letter := range letters {
			switch {
			case letter.At.Before(s.Since) && index == deadByTime:
				return nil
			case letter.At.Before(s.Since), !s.Until.IsZero() && !letter.At.Before(s.Until), s.Task != "" && letter.TaskID != s.Task:
			default:
				if err := visit(letter); err != nil {
					return err
				}
			}
		}
		if err != nil || next == "" {
			return err
		}
		query.After = next
	}
}

// reindexDeadLetters moves dead letters from format 1's index to those by time.
func (p *Pusher) reindexDeadLetters(ctx context.Context) error {
	for {
		ids, err := p.db.ListShared(ctx, db.Page{Prefix: deadByID, Limit: 1024})
		if err != nil || len(ids) == 0 {
			return err
		}
		err = p.updateAll(ctx, ids, func(tx *db.Tx, id string) {
			tx.RemoveShared(deadByID + id)
			if letter := deadLetters.Get(tx, id); letter != nil {
				tx.Insert(letter.place())
				tx.InsertShared(letter.place())
			}
		})
		if err != nil {
			return err
		}
	}
}
