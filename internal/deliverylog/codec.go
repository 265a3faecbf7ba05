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
	hasBody
	isTemplate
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

const randomBytes = 6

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
	set(hasBody, len(e.Body) > 0)
	set(isTemplate, e.Template)
	set(hasTrace, e.Trace != "")
	set(hasGrain, m.grain != 0)
	set(isContinued, m.continued)
	set(hasRun, e.Through != 0)
	return flags
}

func (b *block) append(e *Entry, m marks) { b.encode(e, m, nil) }

// encode appends an entry. t is the tail that it begins or is part of, or nil.
func (b *block) encode(e *Entry, m marks, t *tail) {
	text := func(text []byte) {
		if t != nil && !m.continued {
			b.text(text, t.position(text))
			return
		}
		position := b.text(text, bytes.Index(b.data, text))
		if t != nil {
			t.note(text, position)
		}
	}
	flags, eventID := flagsOf(e, m), e.EventID
	b.numbers(flags, uint64(b.id.end()-e.At), e.Sequence, e.Ref, uint64(e.LatencyMS), uint64(e.Batch))
	if flags&isUsual == 0 {
		b.numbers(uint64(e.Attempt), uint64(e.Status))
	}
	var buffer [64]byte
	ids, webhookMade := b.packID(buffer[:0], e.WebhookID, webhookKind, b.id.end())
	ids, _ = b.packID(ids, e.TaskID, taskKind, webhookMade)
	text(ids)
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

// text writes a length, and then where the block has the bytes already or, for -1, the bytes.
// It returns where they are.
func (b *block) text(text []byte, earlier int) int {
	b.numbers(uint64(len(text)), uint64(earlier+1))
	if earlier < 0 {
		earlier = len(b.data)
		b.data = append(b.data, text...)
	}
	return earlier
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
		ids, event := decoder{block: b, rest: d.text()}, d.id(e.At)
		var trace, lane, reason, detail, answer []byte
		m := marks{continued: flags&isContinued != 0}
		if flags&hasBody != 0 {
			e.Body, e.Template = d.text(), flags&isTemplate != 0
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

		webhook := ids.id(b.id.end())
		task := ids.id(webhook.millis)
		d.damaged = d.damaged || ids.damaged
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
	length, earlier := d.number(), d.number()
	if earlier == 0 {
		return d.take(length)
	}
	from := decoder{rest: d.data}
	from.take(earlier - 1)
	text := from.take(length)
	d.damaged = d.damaged || from.damaged
	return text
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
