package deliverylog

import (
	"encoding/binary"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
)

// A page of all agents' attempts cannot read every common block that spans its time, since nearly
// every agent has one. So a directory says in which short stretches each was appended to. It is a
// private block of the partition's shared owner, and holds pointers in place of entries.
//
// A pointer is the agent, the stretch's place in the directory's (2 bytes), and the block's span (1).
const pointerBytes = db.PackedAgentBytes + 3

// pointer says that an agent's common block has entries in a stretch.
type pointer struct {
	agent string
	block blockID
	// stretch is an id only for its start and end.
	stretch blockID
}

// pointerSpan is how exactly a directory tells times. A busy one has a short span and needs it most.
// It is never longer than a common block's, or the time would not say which block is meant.
func (b *block) pointerSpan() span { return min(b.id.span()-1, minuteSpan) }

// point has a directory lead to a common block's entry at a time, unless one does already.
func (l *Log) point(tx *db.Tx, b *block, at int64) {
	if !b.id.common() || b.id.kind() > Failed || b.pointed.covers(at) {
		return
	}
	tx.AsShared(func() {
		directory := l.blockFor(tx, b.id.kind(), at, pointerBytes)
		s := directory.pointerSpan()
		place := (at - directory.id.start()) / s.millis()
		directory.data = append(binary.BigEndian.AppendUint16(db.AppendAgent(directory.data, b.owner), uint16(place)), byte(b.id.span()))
		directory.close(tx)
		b.pointed = commonBlock(b.id.kind(), s, at)
	})
}

func (b *block) pointer(packed []byte) pointer {
	place, s := binary.BigEndian.Uint16(packed[db.PackedAgentBytes:]), b.pointerSpan()
	at := b.id.start() + int64(place)*s.millis()
	return pointer{
		agent: db.UnpackAgent(packed), block: commonBlock(b.id.kind(), span(packed[pointerBytes-1])%spans, at),
		stretch: commonBlock(b.id.kind(), s, at),
	}
}

// pointers calls visit with each of a directory's pointers, and its bytes.
func (b *block) pointers(visit func(pointer, []byte)) error {
	for packed := range slices.Chunk(b.data, pointerBytes) {
		if len(packed) < pointerBytes {
			return errDamaged
		}
		visit(b.pointer(packed), packed)
	}
	return nil
}
