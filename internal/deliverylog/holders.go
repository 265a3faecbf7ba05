package deliverylog

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
)

// Webhooks is the way to the trails in webhooks' records. Both leave out a webhook that is gone.
type Webhooks interface {
	ReadTrails(ctx context.Context, ids []string) (map[string]Trail, error)
	ChangeTrail(tx *db.Tx, id string, change func(*Trail))
}

// holders returns the webhooks that may hold a tail of the block.
func (b *block) holders() (ids []string) {
	if b.mayHaveTails() {
		continued := func(_ int64, m marks) bool { return m.continued }
		_ = b.decode(continued, func(e *Entry, _ marks) { ids = append(ids, e.WebhookID) }) // Damage is for a reader to report.
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (b *block) mayHaveTails() bool { return b.id.kind() == Delivered && !b.isDirectory() }

// tailsOf reads the tails of blocks, by webhook. Each block that has had one has a key in the result.
func (l *Log) tailsOf(ctx context.Context, blocks []block) (map[address]map[string]tail, error) {
	var ids []string
	tails := map[address]map[string]tail{}
	for i := range blocks {
		if holders := blocks[i].holders(); len(holders) > 0 {
			ids, tails[blocks[i].address] = append(ids, holders...), map[string]tail{}
		}
	}
	if len(ids) == 0 {
		return tails, nil
	}
	slices.Sort(ids)
	trails, err := l.webhooks.ReadTrails(ctx, slices.Compact(ids))
	for id, trail := range trails {
		if held, asked := tails[address{trail.tailBlock(), db.AgentOf(id)}]; asked {
			held[id] = trail.Tail
		}
	}
	return tails, err
}

// fetchWhole is fetch, with the tails that webhooks hold of the blocks.
func (l *Log) fetchWhole(ctx context.Context, blocks []block) ([]block, error) {
	blocks, err := l.fetch(ctx, blocks)
	if err != nil {
		return nil, err
	}
	tails, err := l.tailsOf(ctx, blocks)
	if err != nil || len(tails) == 0 {
		return blocks, err
	}
	// A tail may have moved to its block since that was read. One that is found in both places is no harm.
	var whole, again []block
	for _, b := range blocks {
		if _, continued := tails[b.address]; continued {
			again = append(again, b)
		} else {
			whole = append(whole, b)
		}
	}
	again, err = l.fetch(ctx, again)
	for _, b := range again {
		for _, t := range tails[b.address] {
			if len(t.Data) > 0 {
				b.join(&t) // It fails if expiry has moved the tail meanwhile.
			}
		}
		whole = append(whole, b)
	}
	return whole, err
}

// endTails returns a change that moves to an owner's blocks what webhooks hold of them. It looks
// for those beforehand, or the change would be guarded on every busy webhook.
func (l *Log) endTails(ctx context.Context, owner string, ids []blockID) (func(*db.Tx), error) {
	var blocks []block
	for _, id := range ids {
		if b := (block{address: address{id, owner}}); b.mayHaveTails() {
			blocks = append(blocks, b)
		}
	}
	blocks, err := l.fetch(ctx, blocks)
	if err != nil {
		return nil, err
	}
	tails, err := l.tailsOf(ctx, blocks)
	return func(tx *db.Tx) {
		for _, seen := range blocks {
			holders := slices.Collect(maps.Keys(tails[seen.address]))
			if b := load(tx, seen.id); !bytes.Equal(b.data, seen.data) { // A tail may have begun since.
				holders = b.holders()
			}
			for _, id := range holders {
				l.webhooks.ChangeTrail(tx, id, func(t *Trail) {
					if t.tailBlock() == seen.id {
						t.endTail(tx)
					}
				})
			}
		}
	}, err
}
