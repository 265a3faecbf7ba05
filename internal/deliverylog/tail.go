package deliverylog

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

const (
	// tailBytes is about ten entries.
	tailBytes = 224
	// A webhook has a tail only from this event on, so that a page need not read those of short tasks.
	firstInTail = 8
)

// tail is the end of a private block that a busy webhook holds in its own record, which is written
// anyway. So most of its deliveries write no block. The entry before them is marked as continued.
type tail struct {
	_     struct{} `cbor:",toarray"`
	Block blockID
	// Texts says where the block has that entry's texts: for each, its [textKey] and its position.
	Texts []byte
	// Data is entries that can be read once they are put after the block's.
	Data []byte
}

// Webhooks is the way to the trails in webhooks' records. Both leave out a webhook that is gone.
type Webhooks interface {
	ReadTrails(ctx context.Context, ids []string) (map[string]Trail, error)
	ChangeTrail(tx *db.Tx, id string, change func(*Trail))
}

// suitsTail reports whether an entry is a small delivery that needs no index.
func (e *Entry) suitsTail() bool {
	return e.Sequence >= firstInTail && len(e.Body) <= usualBodyBytes && e.eventIndex(0) == "" && !e.late()
}

func textKey(dst, text []byte) []byte {
	return binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, xxhash.Sum64(text)), uint64(len(text)))
}

func (t *tail) note(text []byte, position int) {
	t.Texts = binary.AppendUvarint(textKey(t.Texts, text), uint64(position))
}

// position returns where the block has a text, or -1 if that is not known.
func (t *tail) position(text []byte) int {
	var key [16]byte
	_, rest, known := bytes.Cut(t.Texts, textKey(key[:0], text))
	if !known {
		return -1
	}
	position, _ := binary.Uvarint(rest)
	return int(position)
}

// begin appends to a block the entry that the tail follows.
func (t *tail) begin(b *block, e *Entry) {
	*t = tail{Block: b.id, Texts: make([]byte, 0, 32)}
	b.encode(e, marks{continued: true}, t)
}

// take appends an entry to the tail, if it can.
func (t *tail) take(agent string, e *Entry) bool {
	if t.Block == 0 || len(t.Data) >= tailBytes || !t.Block.covers(e.At) || !e.suitsTail() {
		return false
	}
	b := block{id: t.Block, owner: agent, data: append(make([]byte, 0, len(t.Data)+entryBytes), t.Data...)}
	b.encode(e, marks{}, t)
	t.Data = b.data
	return true
}

// end moves the tail's entries to their block, and returns how many bytes they take.
func (t *tail) end(tx *db.Tx) int {
	ended := *t
	*t = tail{}
	if len(ended.Data) > 0 {
		if b := load(tx, ended.Block); len(b.data) > 0 { // Otherwise they have expired with it.
			b.data = slices.Concat(b.data, ended.Data)
			b.store(tx)
		}
	}
	return len(ended.Data)
}

// heldTail is a tail and the webhook that holds it.
type heldTail struct {
	tail
	webhookID string
}

// tailsOf reads the tails of blocks. Each block that has had one has a key in the result.
func (l *Log) tailsOf(ctx context.Context, blocks []block) (map[store.Key][]heldTail, error) {
	var ids []string
	tails := map[store.Key][]heldTail{}
	for i := range blocks {
		b := &blocks[i]
		_ = b.continued(func(e *Entry) { ids, tails[b.key()] = append(ids, e.WebhookID), nil }) // Damage is for a reader to report.
	}
	if len(ids) == 0 {
		return tails, nil
	}
	slices.Sort(ids)
	trails, err := l.webhooks.ReadTrails(ctx, slices.Compact(ids))
	for id, trail := range trails {
		key := store.Key{Owner: db.AgentOf(id), Name: trail.Tail.Block.record()}
		if held, asked := tails[key]; asked {
			tails[key] = append(held, heldTail{trail.Tail, id})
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
		if _, continued := tails[b.key()]; continued {
			again = append(again, b)
		} else {
			whole = append(whole, b)
		}
	}
	again, err = l.fetch(ctx, again)
	for _, b := range again {
		if len(b.data) > 0 { // It may have expired meanwhile.
			for _, t := range tails[b.key()] {
				b.data = slices.Concat(b.data, t.Data)
			}
			whole = append(whole, b)
		}
	}
	return whole, err
}

// dropTails returns a change that removes what webhooks hold of an owner's expired blocks. It looks
// for them beforehand, or the change would be guarded on every busy webhook.
func (l *Log) dropTails(ctx context.Context, owner string, ids []blockID) (func(*db.Tx), error) {
	var blocks []block
	for _, id := range ids {
		if b := (block{id: id, owner: owner}); b.mayHaveTails() {
			blocks = append(blocks, b)
		}
	}
	blocks, err := l.fetch(ctx, blocks)
	if err != nil {
		return nil, err
	}
	tails, err := l.tailsOf(ctx, blocks)
	return func(tx *db.Tx) {
		for _, held := range slices.Concat(slices.Collect(maps.Values(tails))...) {
			l.webhooks.ChangeTrail(tx, held.webhookID, func(t *Trail) {
				if t.Tail.Block == held.Block {
					t.Tail = tail{}
				}
			})
		}
	}, err
}

func (b *block) mayHaveTails() bool {
	return !b.id.common() && b.id.kind() == Delivered && !b.isDirectory()
}

// continued calls visit with each entry that a tail has followed.
func (b *block) continued(visit func(*Entry)) error {
	if !b.mayHaveTails() {
		return nil
	}
	return b.decode(func(_ int64, m marks) bool { return m.continued }, func(e *Entry, _ marks) { visit(e) })
}
