package deliverylog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/http"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tracing"
)

// A block is its entries, one after another. An entry is varints and texts, with no field names.
// It starts with flags that say which of the optional fields it has. The first seven take one byte.
const (
	isLegacy = 1 << iota
	namesWebhook
	// isUsual is set for a first attempt that was answered 200.
	isUsual
	// hasBody is set for a body that is no template.
	hasBody
	hasTrace
	hasGrain
	hasRun
	isContinued
)

// marks say how an entry is found, and what follows it.
type marks struct {
	grain grain
	// continued is set if a [tail] may hold its webhook's next entries.
	continued bool
}

const randomBytes, usualTextBytes = 6, 384

var errDamaged = errors.New("store: a block of the delivery log is damaged")

func flagsOf(e *Entry, m marks) (flags uint64) {
	set := func(flag uint64, holds bool) {
		if holds {
			flags |= flag
		}
	}
	set(isLegacy, e.Legacy)
	set(namesWebhook, e.namesWebhook())
	set(isUsual, e.Attempt == 1 && e.Status == http.StatusOK)
	set(hasBody, len(e.Body) > 0 && !e.Template)
	set(hasTrace, e.Trace != "")
	set(hasGrain, m.grain != 0)
	set(isContinued, m.continued)
	set(hasRun, e.Through != 0)
	return flags
}

func (b *block) append(e *Entry, m marks) { b.encode(e, m, nil) }

// encode appends an entry. t is the tail that it begins or is part of, or nil.
func (b *block) encode(e *Entry, m marks, t *tail) {
	text := func(text []byte) { b.text(text, m, t) }
	flags, eventID := flagsOf(e, m), e.EventID
	b.numbers(flags, uint64(b.id.end()-e.At), e.Sequence, e.Ref, uint64(e.LatencyMS), uint64(e.Batch))
	if flags&isUsual == 0 {
		b.numbers(uint64(e.Attempt), uint64(e.Status))
	}
	// What is the same in all of a webhook's entries is one text: the ids, and then any template.
	var buffer [usualTextBytes]byte
	same, webhookMade := b.packID(buffer[:0], e.WebhookID, webhookKind, b.id.end())
	same, _ = b.packID(same, e.TaskID, taskKind, webhookMade)
	if e.Template {
		same = append(same, e.Body...)
	}
	text(same)
	if flags&namesWebhook != 0 {
		eventID = eventID[:len(eventID)-db.IDTailLength]
	}
	b.data, _ = b.packID(b.data, eventID, eventKind, e.At)
	if flags&hasBody != 0 {
		text(e.Body)
	}
	if flags&hasTrace != 0 {
		text(e.Trace.Pack())
	}
	if flags&hasGrain != 0 {
		b.numbers(uint64(m.grain))
	}
	if flags&hasRun != 0 {
		b.numbers(e.Through)
		text([]byte(e.Lane))
	}
	if e.Kind != Delivered {
		for _, said := range [...]string{string(e.Reason), e.Detail, e.Answer} {
			text([]byte(said))
		}
	}
}

func (b *block) numbers(numbers ...uint64) {
	for _, n := range numbers {
		b.data = binary.AppendUvarint(b.data, n)
	}
}

// text writes twice a length and the bytes or, if the block has those already, twice their position and one.
func (b *block) text(text []byte, m marks, t *tail) {
	var position int
	if t != nil && !m.continued {
		position = t.position(text)
	} else {
		var buffer [usualTextBytes]byte
		position = bytes.Index(b.data, appendText(buffer[:0], text))
	}
	if position >= 0 {
		b.numbers(uint64(position)<<1 | 1)
	} else {
		position, b.data = len(b.data), appendText(b.data, text)
	}
	if m.continued {
		t.note(text, position)
	}
}

func appendText(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))<<1), text...)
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

// entries calls visit with each entry from since to before until.
func (b *block) entries(since, until int64, visit func(*Entry, marks)) error {
	return b.decode(func(at int64, _ marks) bool { return since <= at && at < until }, visit)
}

// decode calls visit with each entry that is wanted. It costs little to pass over the others.
func (b *block) decode(wanted func(at int64, m marks) bool, visit func(*Entry, marks)) error {
	d := decoder{block: b, rest: b.data}
	for len(d.rest) > 0 && !d.damaged {
		flags := d.number()
		e := Entry{Kind: b.id.kind(), At: b.id.end() - int64(d.number()), Sequence: d.number(), Attempt: 1, Status: http.StatusOK}
		e.Legacy, e.Ref, e.LatencyMS, e.Batch = flags&isLegacy != 0, d.number(), int64(d.number()), uint16(d.number())
		if flags&isUsual == 0 {
			e.Attempt, e.Status = int(d.number()), int(d.number())
		}
		same, event := decoder{block: b, rest: d.text()}, d.id(e.At)
		var trace, lane, reason, detail, answer []byte
		m := marks{continued: flags&isContinued != 0}
		if flags&hasBody != 0 {
			e.Body = d.text()
		}
		if flags&hasTrace != 0 {
			trace = d.text()
		}
		if flags&hasGrain != 0 {
			m.grain = grain(d.number())
		}
		if flags&hasRun != 0 {
			e.Through, lane = d.number(), d.text()
		}
		if e.Kind != Delivered {
			reason, detail, answer = d.text(), d.text(), d.text()
		}
		if !wanted(e.At, m) {
			continue
		}

		webhook := same.id(b.id.end())
		task := same.id(webhook.millis)
		if len(same.rest) > 0 {
			e.Body, e.Template = same.rest, true
		}
		d.damaged = d.damaged || same.damaged
		if d.damaged {
			break
		}
		e.WebhookID, e.TaskID, e.EventID = webhook.spell(webhookKind, b.owner), task.spell(taskKind, b.owner), event.spell(eventKind, b.owner)
		if flags&namesWebhook != 0 {
			e.EventID += tailOf(e.WebhookID)
		}
		e.Trace, e.Lane = tracing.Unpack(trace), string(lane)
		e.Reason, e.Detail, e.Answer = delivery.Reason(reason), string(detail), string(answer)
		visit(new(e), m)
	}
	if d.damaged {
		return errDamaged
	}
	return nil
}

// decoder reads a block's fields. Past damage it returns zeros.
type decoder struct {
	*block
	rest    []byte
	damaged bool
}

func (d *decoder) take(n uint64) (taken []byte) {
	if n > uint64(len(d.rest)) {
		d.damaged = true
		return nil
	}
	taken, d.rest = d.rest[:n:n], d.rest[n:]
	return taken
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	d.damaged = d.damaged || size <= 0
	d.rest = d.rest[max(size, 0):]
	return n
}

func (d *decoder) text() []byte {
	first := d.number()
	if first&1 == 0 {
		return d.take(first >> 1)
	}
	text, whole := d.textAt(first >> 1)
	d.damaged = d.damaged || !whole
	return text
}

// textAt returns the text that a block has at a position.
func (b *block) textAt(position uint64) (text []byte, whole bool) {
	d := decoder{rest: b.data}
	d.take(position)
	text = d.take(d.number() >> 1)
	return text, !d.damaged
}

// packedID is an id as [block.packID] wrote it: its text, or else its two numbers.
type packedID struct {
	text, random []byte
	millis       int64
}

func (d *decoder) id(near int64) packedID {
	zigzag := d.number()
	first := int64(zigzag>>1) ^ -int64(zigzag&1)
	if first&1 == 0 {
		return packedID{text: d.take(uint64(first >> 1)), millis: near}
	}
	return packedID{random: d.take(randomBytes), millis: near - first>>1}
}

func (id packedID) spell(kind, agent string) string {
	if id.random == nil {
		return string(id.text)
	}
	var random [8]byte
	copy(random[:], id.random)
	return db.JoinID(kind, agent, id.millis, int64(binary.LittleEndian.Uint64(random[:])))
}
