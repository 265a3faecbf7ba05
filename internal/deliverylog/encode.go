package deliverylog

import (
	"bytes"
	"encoding/binary"
	"net/http"

	"github.com/cespare/xxhash/v2"

	"github.com/a2apush/a2apush/internal/db"
)

// A block is its entries, one after another. An entry is varints and texts, with no field names.
// It starts with flags that say which of the optional fields it has. The first seven take one byte.
const (
	isLegacy = 1 << iota
	namesWebhook
	// isUsual is set for a first attempt that was answered 200.
	isUsual
	// follows is set if it has the ids and the template of the entry before, and counts on from that.
	follows
	// isNext is set if its Sequence and its Ref are each one more than those of the entry before.
	isNext
	// hasTrace is set if it has a trace or, if it follows, another trace.
	hasTrace
	hasGrain
	// hasBody is set for a body that is no template.
	hasBody
	hasRun
	isContinued
	// isLink stands alone, with the position of the entry that the next one follows.
	isLink
)

// marks say how an entry is found, and what follows it.
type marks struct {
	grain grain
	// continued is set if a [tail] may hold its webhook's next entries.
	continued bool
}

// predecessor is what must be known of an entry to write one that follows it.
type predecessor struct {
	_ struct{} `cbor:",toarray"`
	// Same and Trace are hashes of those texts.
	Same, Trace uint64
	// Left is how many milliseconds of the block's span were left.
	Left, Sequence, Ref uint64
}

func (b *block) predecessorOf(e *Entry, same, trace []byte) predecessor {
	p := predecessor{Same: xxhash.Sum64(same), Left: uint64(b.id.end() - e.At), Sequence: e.Sequence, Ref: e.Ref}
	if len(trace) > 0 {
		p.Trace = xxhash.Sum64(trace)
	}
	return p
}

const randomBytes, usualTextBytes = 6, 384

func flagsOf(e *Entry, m marks, was, is predecessor) (flags uint64) {
	set := func(flag uint64, holds bool) {
		if holds {
			flags |= flag
		}
	}
	set(isLegacy, e.Legacy)
	set(namesWebhook, e.namesWebhook())
	set(isUsual, e.Attempt == 1 && e.Status == http.StatusOK)
	set(follows, is.Same == was.Same)
	set(isNext, is.Sequence == was.Sequence+1 && is.Ref == was.Ref+1)
	set(hasTrace, is.Trace != was.Trace)
	set(hasGrain, m.grain != 0)
	set(hasBody, len(e.Body) > 0 && !e.Template)
	set(hasRun, e.Through != 0)
	set(isContinued, m.continued)
	return flags
}

func (b *block) append(e *Entry, m marks) {
	// What is the same in all of a webhook's entries is one text: the ids, and then any template.
	var buffer [usualTextBytes]byte
	same, webhookMade := b.packID(buffer[:0], e.WebhookID, webhookKind, b.id.end())
	same, _ = b.packID(same, e.TaskID, taskKind, webhookMade)
	if e.Template {
		same = append(same, e.Body...)
	}
	trace := e.Trace.Pack()
	was, is := b.last, b.predecessorOf(e, same, trace)
	if is.Same != was.Same || m.continued { // A link leads to an entry that can be read alone.
		was = predecessor{}
	}
	b.last = is

	flags, eventID := flagsOf(e, m, was, is), e.EventID
	b.numbers(flags)
	switch {
	case flags&follows == 0:
		b.numbers(is.Left, is.Sequence, is.Ref)
	case flags&isNext == 0:
		b.changes(was.Left-is.Left, is.Sequence-was.Sequence, is.Ref-was.Ref)
	default:
		b.changes(was.Left - is.Left)
	}
	b.numbers(uint64(e.LatencyMS), uint64(e.Batch))
	if flags&isUsual == 0 {
		b.numbers(uint64(e.Attempt), uint64(e.Status))
	}
	if flags&follows == 0 {
		b.text(same)
	}
	if flags&namesWebhook != 0 {
		eventID = eventID[:len(eventID)-db.IDTailLength]
	}
	b.data, _ = b.packID(b.data, eventID, eventKind, e.At)
	if flags&hasBody != 0 {
		b.text(e.Body)
	}
	if flags&hasTrace != 0 {
		b.text(trace)
	}
	if flags&hasGrain != 0 {
		b.numbers(uint64(m.grain))
	}
	if flags&hasRun != 0 {
		b.numbers(e.Through)
		b.text([]byte(e.Lane))
	}
	if e.Kind != Delivered {
		for _, said := range [...]string{string(e.Reason), e.Detail, e.Answer} {
			b.text([]byte(said))
		}
	}
}

func (b *block) numbers(numbers ...uint64) {
	for _, n := range numbers {
		b.data = binary.AppendUvarint(b.data, n)
	}
}

// changes writes differences, which may be negative.
func (b *block) changes(changes ...uint64) {
	for _, n := range changes {
		b.data = binary.AppendVarint(b.data, int64(n))
	}
}

// text writes twice a length and the bytes or, if the block has those already, twice their position and one.
func (b *block) text(text []byte) {
	var buffer [usualTextBytes]byte
	whole := append(binary.AppendUvarint(buffer[:0], uint64(len(text))<<1), text...)
	if !b.partial {
		if position := bytes.Index(b.data, whole); position >= 0 {
			b.numbers(uint64(position)<<1 | 1)
			return
		}
	}
	b.data = append(b.data, whole...)
}

// packID writes an id as its two numbers, with its time counted from near, or as text if it has
// another shape. The first varint is odd for the one and even for the other. It also returns the
// id's time, or near if it has none.
func (b *block) packID(dst []byte, id, kind string, near int64) ([]byte, int64) {
	millis, random, ok := db.SplitID(id, kind, b.owner)
	if !ok {
		return append(binary.AppendVarint(dst, int64(len(id))<<1), id...), near
	}
	dst = binary.LittleEndian.AppendUint64(binary.AppendVarint(dst, (near-millis)<<1|1), uint64(random))
	return dst[:len(dst)-8+randomBytes], millis
}
