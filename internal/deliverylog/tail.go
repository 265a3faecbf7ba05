package deliverylog

import (
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/db"
)

const (
	// The tail of a private block holds about 17 entries of an inbox. That of a common block holds half
	// as many: quiet agents may be too many for the caches, and then each byte of their records costs more.
	privateTailBytes, commonTailBytes = 224, 112
	// A task's webhook has a tail only from this event on, so that a page need not read those of short tasks.
	firstInTail = 8
	// largestInTail is the longest body that a tail takes.
	largestInTail = 512
)

// tail is the end of a block that a webhook holds in its own record, which is written anyway. So
// most of its deliveries write no block. The block is the last of its trail. Each byte here is
// written twice for each push, so it says nothing that can be worked out.
type tail struct {
	_ struct{} `cbor:",toarray"`
	// Head is the position in the block of the entry that it follows, which is marked as continued.
	Head uint64
	Last predecessor
	// Pointed is the span of [block.pointed], which covers the last entry.
	Pointed span
	Data    []byte
}

func (b blockID) tailCapacity() int {
	if b.common() {
		return commonTailBytes
	}
	return privateTailBytes
}

// suitsTail reports whether an entry is a small delivery that needs no index, of a webhook that is
// likely to have more. One with a template is an inbox's.
func (e *Entry) suitsTail() bool {
	return (e.Sequence >= firstInTail || e.Template) && len(e.Body) <= largestInTail && e.eventIndex(0) == "" && !e.late()
}

// tailBlock returns the block whose end the trail holds, or zero.
func (t *Trail) tailBlock() blockID {
	if t.Tail.Last.Same == 0 || len(t.Blocks) == 0 {
		return 0
	}
	return t.Blocks[len(t.Blocks)-1]
}

func (t *Trail) lastInTail() int64 { return t.tailBlock().end() - int64(t.Tail.Last.Left) }

func (t *Trail) pointed() blockID { return commonBlock(Delivered, t.Tail.Pointed, t.lastInTail()) }

// beginTail appends to a block the entry that a tail follows.
func (t *Trail) beginTail(b *block, e *Entry) {
	head := len(b.data)
	b.append(e, marks{continued: true})
	t.Latest, t.Tail = 0, tail{Head: uint64(head), Last: b.last, Pointed: b.pointed.span()}
}

// addToTail appends an entry to a tail, if it can.
func (l *Log) addToTail(tx *db.Tx, t *Trail, e *Entry) bool {
	id, held := t.tailBlock(), &t.Tail
	if id == 0 || len(held.Data) >= id.tailCapacity() || !id.covers(e.At) || !e.suitsTail() {
		return false
	}
	b := block{address: address{id, tx.Owner()}, pointed: t.pointed(), last: held.Last, partial: true}
	b.data = append(make([]byte, 0, len(held.Data)+entryBytes), held.Data...)
	b.append(e, marks{})
	if b.last.Same != held.Last.Same {
		return false
	}
	l.point(tx, &b, e.At)
	held.Data, held.Last, held.Pointed = b.data, b.last, b.pointed.span()
	return true
}

// join appends a tail to its block, unless the block no longer has the head there. Expiry moves it.
func (b *block) join(t *tail) bool {
	joined := *b
	joined.data = slices.Grow(slices.Clip(b.data), len(t.Data)+entryBytes)
	joined.numbers(isLink, t.Head)
	joined.data = append(joined.data, t.Data...)
	var last packedEntry
	d := joined.from(uint64(len(b.data)))
	for d.more() {
		d.next(&last)
	}
	if d.damaged || b.predecessorOf(&last.Entry, last.same, last.trace) != t.Last {
		return false
	}
	b.data = joined.data
	return true
}

// endTail moves the tail's entries to their block, and returns how many bytes they take.
func (t *Trail) endTail(tx *db.Tx) int {
	id := t.tailBlock()
	if id == 0 {
		return 0
	}
	ended, pointed := t.Tail, t.pointed()
	t.Latest, t.Tail = time.UnixMilli(t.lastInTail()).Unix(), tail{}
	if len(ended.Data) == 0 {
		return 0
	}
	if b := load(tx, id); b.join(&ended) {
		b.pointed = pointed
		b.store(tx)
	} else {
		logger, agent := tx.Options().Logger, tx.Owner()
		tx.OnCommit(func() {
			logger.Warn("attempts are missing from the delivery log: their block is damaged", "agent", agent)
		})
	}
	return len(ended.Data)
}
