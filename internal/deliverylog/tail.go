package deliverylog

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/a2apush/a2apush/internal/db"
)

const (
	// tailBytes is about ten entries.
	tailBytes = 176
	// A task's webhook has a tail only from this event on, so that a page need not read those of short tasks.
	firstInTail = 8
	// largestInTail is the longest body that a tail takes.
	largestInTail = 512
)

// tail is the end of a block that a webhook holds in its own record, which is written anyway. So
// most of its deliveries write no block. The entry before them is marked as continued.
type tail struct {
	_     struct{} `cbor:",toarray"`
	Block blockID
	// Pointed is as [block.pointed].
	Pointed blockID
	// Texts says where the block has that entry's texts: for each, its hash and its position.
	Texts []byte
	// Data is entries that can be read once they are put after the block's.
	Data []byte
}

// suitsTail reports whether an entry is a small delivery that needs no index, of a webhook that is
// likely to have more. One with a template is an inbox's.
func (e *Entry) suitsTail() bool {
	return (e.Sequence >= firstInTail || e.Template) && len(e.Body) <= largestInTail && e.eventIndex(0) == "" && !e.late()
}

const hashBytes = 8

func appendHash(dst, text []byte) []byte {
	return binary.BigEndian.AppendUint64(dst, xxhash.Sum64(text))
}

func (t *tail) note(text []byte, position int) {
	t.Texts = binary.AppendUvarint(appendHash(t.Texts, text), uint64(position))
}

// position returns where the block has a text, or -1 if that is not known.
func (t *tail) position(text []byte) int {
	var hash [hashBytes]byte
	_, rest, known := bytes.Cut(t.Texts, appendHash(hash[:0], text))
	if !known {
		return -1
	}
	position, _ := binary.Uvarint(rest)
	return int(position)
}

// fits reports whether a block has the tail's texts where they were. Expiry moves them.
func (t *tail) fits(b *block) bool {
	for texts := (decoder{rest: t.Texts}); len(texts.rest) > 0; {
		hash := texts.take(hashBytes)
		text, whole := b.textAt(texts.number())
		if texts.damaged || !whole || xxhash.Sum64(text) != binary.BigEndian.Uint64(hash) {
			return false
		}
	}
	return true
}

// begin appends to a block the entry that the tail follows.
func (t *tail) begin(b *block, e *Entry) {
	*t = tail{Block: b.id, Pointed: b.pointed, Texts: make([]byte, 0, 24)}
	b.encode(e, marks{continued: true}, t)
}

// addToTail appends an entry to a tail, if it can.
func (l *Log) addToTail(tx *db.Tx, t *tail, e *Entry) bool {
	if t.Block == 0 || len(t.Data) >= tailBytes || !t.Block.covers(e.At) || !e.suitsTail() {
		return false
	}
	b := block{id: t.Block, owner: tx.Owner(), pointed: t.Pointed, data: append(make([]byte, 0, len(t.Data)+entryBytes), t.Data...)}
	b.encode(e, marks{}, t)
	l.point(tx, &b, e.At)
	t.Data, t.Pointed = b.data, b.pointed
	return true
}

// end moves the tail's entries to their block, and returns how many bytes they take.
func (t *tail) end(tx *db.Tx) int {
	ended := *t
	*t = tail{}
	if len(ended.Data) == 0 {
		return 0
	}
	if b := load(tx, ended.Block); ended.fits(&b) {
		b.data, b.pointed = slices.Concat(b.data, ended.Data), ended.Pointed
		b.store(tx)
	} else {
		logger, agent := tx.Options().Logger, tx.Owner()
		tx.OnCommit(func() {
			logger.Warn("attempts are missing from the delivery log: their block is damaged", "agent", agent)
		})
	}
	return len(ended.Data)
}
