package deliverylog

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

// blockID says what a block holds, so a reader can tell from an index which blocks it needs. From
// the top, its bits are the kind (2), the span (3), when the span ends (36) and a random part (23).
type blockID uint64

// span is the length of a block's stretch of time. A long one lets a quiet agent fill its block.
type span uint8

// Each span is 16 times the one before.
const (
	shortSpan   span = iota // 256 ms
	secondsSpan             // 4 s
	minuteSpan              // 66 s
	quarterSpan             // 17 min
	hoursSpan               // 4.7 h
	_                       // 3.1 days
	longSpan                // 50 days
	spans
)

const (
	spanBits   = 3
	endBits    = 36
	randomBits = 23
	tickShift  = 8
	idBytes    = 8
)

func (s span) millis() int64 { return 1 << (tickShift + 4*s) }

// endAfter returns the end of the stretch that a time is in.
func (s span) endAfter(at int64) int64 { return at&^(s.millis()-1) + s.millis() }

// commonBlock returns the id of the common block for a time. It is the least id of its stretch.
func commonBlock(kind Kind, s span, at int64) blockID {
	ticks := min(max(s.endAfter(at)>>tickShift, 0), 1<<endBits-1)
	return (blockID(kind)<<spanBits|blockID(s))<<(endBits+randomBits) | blockID(ticks)<<randomBits
}

func newPrivateBlock(kind Kind, s span, at int64) blockID {
	return commonBlock(kind, s, at) + 1 + rand.N[blockID](1<<randomBits-1)
}

func (b blockID) kind() Kind   { return Kind(b >> (spanBits + endBits + randomBits)) }
func (b blockID) span() span   { return span(b >> (endBits + randomBits) & (1<<spanBits - 1)) }
func (b blockID) end() int64   { return int64(b>>randomBits&(1<<endBits-1)) << tickShift }
func (b blockID) start() int64 { return b.end() - b.span().millis() }
func (b blockID) common() bool { return b&(1<<randomBits-1) == 0 }

func (b blockID) covers(at int64) bool { return b.span().endAfter(at) == b.end() }

func (b blockID) overlaps(since, until int64) bool { return since < b.end() && b.start() < until }

// String sorts as the number does.
func (b blockID) String() string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, idBytes), uint64(b)))
}

func (b blockID) record() string { return "dlog:" + b.String() }

// address names a block, and is what its bytes are relative to.
type address struct {
	id blockID
	// owner is an agent, or for a directory a partition's shared owner.
	owner string
}

func (a address) key() store.Key { return store.Key{Owner: a.owner, Name: a.id.record()} }

func (a address) isDirectory() bool { return !db.IsAgent(a.owner) }

// block is a block's bytes.
type block struct {
	address
	data []byte
	// pointed is the last stretch for which a directory was told of this common block. It is
	// stored after the data.
	pointed blockID
	// last is the entry that was last appended, if any was since the block was read.
	last predecessor
	// partial is set if data is only a [tail], whose position in the block is not yet known.
	partial bool
}

func parseBlock(id blockID, owner string, value []byte) block {
	b := block{address: address{id, owner}, data: value}
	if size := len(value) - idBytes; id.common() && size > 0 {
		b.data, b.pointed = value[:size], blockID(binary.BigEndian.Uint64(value[size:]))
	}
	return b
}

// load returns a block whose data is the cache's, and so must be copied before it grows.
func load(tx *db.Tx, id blockID) block { return parseBlock(id, tx.Owner(), tx.Get(id.record())) }

func prefetch(tx *db.Tx, ids []blockID) {
	records := make([]string, len(ids))
	for i, id := range ids {
		records[i] = id.record()
	}
	tx.Prefetch(records...)
}

func (b *block) store(tx *db.Tx) {
	value := b.data
	if b.id.common() {
		value = binary.BigEndian.AppendUint64(value, uint64(b.pointed))
	}
	tx.Put(b.id.record(), value)
}
