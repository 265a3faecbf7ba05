package push

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/limits"
)

// bulkWebhooks is how many webhooks a bulk action works on at once, so that their commits share syncs.
const bulkWebhooks = 32

// ReplaySelected queues the selected events again, each webhook's in their first order. It goes
// on past a webhook that cannot take them.
func (p *Pusher) ReplaySelected(ctx context.Context, bulk delivery.Bulk) (delivery.Tally, error) {
	if !bulk.DryRun {
		return p.inPages(ctx, bulk, p.replay)
	}
	return p.inPages(ctx, bulk, func(ctx context.Context, page portion) (int, error) {
		return len(page.picks), p.db.Update(ctx, db.AgentOf(page.webhookID), func(tx *db.Tx) error {
			tx.Tentative()
			return p.replayable(tx, Get(tx, page.webhookID), page.before, len(page.picks))
		})
	})
}

// Discard removes the selected dead letters, whether or not their webhooks are still there.
func (p *Pusher) Discard(ctx context.Context, bulk delivery.Bulk) (delivery.Tally, error) {
	bulk.Delivered = false
	return p.inPages(ctx, bulk, func(ctx context.Context, page portion) (count int, err error) {
		if bulk.DryRun {
			return len(page.picks), nil
		}
		err = p.db.Update(ctx, db.AgentOf(page.webhookID), func(tx *db.Tx) error {
			tx.AllowWhenFull()
			count = 0
			prefetchLetters(tx, page.picks)
			for _, picked := range page.picks {
				if letter := takeDeadLetter(tx, picked.letterID); letter != nil {
					p.logLetter(tx, deliverylog.Discarded, letter)
					count++
				}
			}
			return nil
		})
		return count, err
	})
}

// inPages picks events, and calls act with a page of one webhook's at a time.
func (p *Pusher) inPages(ctx context.Context, bulk delivery.Bulk, act func(context.Context, portion) (int, error)) (delivery.Tally, error) {
	tally := delivery.Tally{Skipped: map[delivery.Reason]int{}}
	picked, err := p.pickAll(ctx, bulk)
	if err != nil {
		return tally, err
	}
	var mu sync.Mutex
	var handled, total int
	for _, picks := range picked {
		total += len(picks)
	}
	count := func(picks, done int, refusal delivery.Reason) {
		mu.Lock()
		defer mu.Unlock()
		handled, tally.Done = handled+picks, tally.Done+done
		if picks > done {
			tally.Skipped[refusal] += picks - done
		}
		if bulk.Progress != nil {
			bulk.Progress(handled, total)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(bulkWebhooks)
	for _, webhookID := range slices.Sorted(maps.Keys(picked)) {
		group.Go(func() error {
			whole, err := p.portionOf(ctx, webhookID, picked[webhookID])
			if err != nil {
				return err
			}
			if waiting := len(picked[webhookID]) - len(whole.picks); waiting > 0 {
				count(waiting, 0, delivery.AlreadyWaiting)
			}
			for _, page := range whole.pages() {
				done, err := act(ctx, page)
				if refusal := refusalOf(err); refusal != "" {
					count(len(whole.picks)-page.before, 0, refusal) // Later events must not overtake these.
					return nil
				} else if err != nil {
					return err
				}
				count(len(page.picks), done, delivery.OtherReplay) // Another has queued or taken the rest.
			}
			return nil
		})
	}
	err = group.Wait()
	return tally, err
}

// refusalOf returns why a webhook takes no replay, or nothing if err says something else.
func refusalOf(err error) delivery.Reason {
	if refused, ok := errors.AsType[*delivery.RefusedError](err); ok {
		return refused.Reason
	}
	switch _, full := errors.AsType[*limits.Error](err); {
	case full:
		return delivery.Overflow
	case errors.Is(err, delivery.ErrNotFound):
		return delivery.WebhookRemoved
	case errors.Is(err, delivery.ErrUnverified):
		return delivery.NotConfirmed
	}
	return ""
}

// pickAll returns the selected events of each webhook, in their first order. They are all picked
// before any is sent, so a replay never meets its own deliveries or dead letters.
func (p *Pusher) pickAll(ctx context.Context, bulk delivery.Bulk) (map[string][]pick, error) {
	picked, seen := map[string][]pick{}, map[string]bool{}
	atHost := p.hostFilter(ctx, bulk.Host)
	err := p.eachLetter(ctx, bulk.Selection, func(letter *DeadLetter) error {
		if at, err := atHost(letter.WebhookID, letter.Host); !at {
			return err
		}
		picked[letter.WebhookID] = append(picked[letter.WebhookID], pickOf(letter))
		if bulk.Delivered {
			seen[letter.Event.ID] = true
		}
		return nil
	})
	if err == nil && bulk.Delivered {
		room := delivery.MaxReplayed
		err = p.eachDelivery(ctx, bulk.Selection, func(e *deliverylog.Entry) error {
			if at, err := atHost(e.WebhookID, ""); !at || seen[e.EventID] {
				return err
			}
			if room == 0 {
				return delivery.ErrTooMany
			}
			seen[e.EventID], room = true, room-1
			picked[e.WebhookID] = append(picked[e.WebhookID], pick{sequence: e.Sequence, delivered: new(eventOf(e))})
			return nil
		})
	}
	for _, picks := range picked {
		slices.SortFunc(picks, func(a, b pick) int { return cmp.Compare(a.sequence, b.sequence) })
	}
	return picked, err
}

func (p *Pusher) eachDelivery(ctx context.Context, s delivery.Selection, visit func(*deliverylog.Entry) error) error {
	query, err := p.narrow(ctx, deliverylog.Query{Kinds: []deliverylog.Kind{deliverylog.Delivered}, Limit: 4096}, s)
	if err != nil {
		return err
	}
	for {
		entries, err := p.log.List(ctx, query)
		for _, e := range entries {
			if err := visit(e); err != nil {
				return err
			}
			query.After = e
		}
		if len(entries) < query.Limit {
			return err
		}
	}
}

// hostFilter returns whether a webhook is at a host: by its present URL or, once it is removed, by
// lastHost. It reads only the webhooks that it is asked about.
func (p *Pusher) hostFilter(ctx context.Context, host string) func(webhookID, lastHost string) (bool, error) {
	hosts := map[string]string{}
	return func(webhookID, lastHost string) (bool, error) {
		if _, known := hosts[webhookID]; !known && host != "" {
			found, err := p.Read(ctx, db.AgentOf(webhookID), webhookID)
			if err != nil {
				return false, err
			}
			hosts[webhookID] = ""
			for _, w := range found {
				hosts[webhookID] = delivery.HostOf(w.URL)
			}
		}
		return host == "" || delivery.AtHost(cmp.Or(hosts[webhookID], lastHost), host), nil
	}
}
