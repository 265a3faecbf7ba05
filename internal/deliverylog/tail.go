package deliverylog

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/a2apush/a2apush/internal/db"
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

// fetchWhole is fetch, with the tails that webhooks hold of the blocks.
func (l *Log) fetchWhole(ctx context.Context, blocks []block) ([]block, error) {
	blocks, err := l.fetch(ctx, blocks)
	if err != nil {
		return nil, err
	}
	var ids []string
	var whole, open []block
	for _, b := range blocks {
		before := len(ids)
		if err := b.continued(func(e *Entry) { ids = append(ids, e.WebhookID) }); err != nil {
			return nil, err
		}
		if len(ids) > before {
			open = append(open, b)
		} else {
			whole = append(whole, b)
		}
	}
	if len(open) == 0 {
		return whole, nil
	}
	slices.Sort(ids)
	trails, err := l.webhooks.ReadTrails(ctx, slices.Compact(ids))
	if err != nil {
		return nil, err
	}
	// A tail may have moved to its block since that was read. One that is found in both places is no harm.
	if open, err = l.fetch(ctx, open); err != nil {
		return nil, err
	}
	tails := map[blockID][]string{}
	for id, trail := range trails {
		tails[trail.Tail.Block] = append(tails[trail.Tail.Block], id)
	}
	for i := range open {
		b := &open[i]
		for _, id := range tails[b.id] {
			if db.AgentOf(id) == b.owner && len(b.data) > 0 {
				b.data = slices.Concat(b.data, trails[id].Tail.Data)
			}
		}
	}
	return append(whole, open...), nil
}

// dropTails removes what webhooks hold of a block that is being deleted.
func (l *Log) dropTails(tx *db.Tx, b *block) {
	_ = b.continued(func(e *Entry) { // What is damaged is dropped by its webhook's next attempt.
		l.webhooks.ChangeTrail(tx, e.WebhookID, func(t *Trail) {
			if t.Tail.Block == b.id {
				t.Tail = tail{}
			}
		})
	})
}

// continued calls visit with each entry that a tail has followed.
func (b *block) continued(visit func(*Entry)) error {
	if b.id.common() || b.id.kind() != Delivered || b.isDirectory() {
		return nil
	}
	return b.decode(func(_ int64, m marks) bool { return m.continued }, func(e *Entry, _ marks) { visit(e) })
}
