package deliverylog

import (
	"encoding/binary"
	"errors"
	"net/http"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tracing"
)

var errDamaged = errors.New("store: a block of the delivery log is damaged")

// entries calls visit with each entry from since to before until.
func (b *block) entries(since, until int64, visit func(*Entry, marks)) error {
	return b.decode(func(at int64, _ marks) bool { return since <= at && at < until }, visit)
}

// decode calls visit with each entry that is wanted. It costs little to pass over the others.
func (b *block) decode(wanted func(at int64, m marks) bool, visit func(*Entry, marks)) error {
	var packed packedEntry
	d := b.from(0)
	for d.more() {
		d.next(&packed)
		if d.damaged || !wanted(packed.At, packed.marks) {
			continue
		}
		if e := d.unpack(&packed); !d.damaged {
			visit(e, packed.marks)
		}
	}
	if d.damaged {
		return errDamaged
	}
	return nil
}

// packedEntry is an entry whose texts are still the block's bytes.
type packedEntry struct {
	Entry
	marks
	flags                                     uint64
	event                                     packedID
	same, trace, lane, reason, detail, answer []byte
}

func (d *decoder) more() bool { return len(d.rest) > 0 && !d.damaged }

// next reads an entry over the one before it.
func (d *decoder) next(e *packedEntry) {
	flags := d.number()
	if flags == isLink {
		linked := d.from(d.number())
		linked.entry(linked.number(), e)
		flags, d.damaged = d.number(), d.damaged || linked.damaged
	}
	d.entry(flags, e)
}

func (d *decoder) entry(flags uint64, e *packedEntry) {
	e.flags, e.marks, e.Body, e.Through, e.lane = flags, marks{continued: flags&isContinued != 0}, nil, 0, nil
	switch {
	case flags&follows == 0:
		e.At, e.Sequence, e.Ref, e.trace = d.id.end()-int64(d.number()), d.number(), d.number(), nil
	case flags&isNext == 0:
		e.At, e.Sequence, e.Ref = e.At+d.signed(), e.Sequence+uint64(d.signed()), e.Ref+uint64(d.signed())
	default:
		e.At, e.Sequence, e.Ref = e.At+d.signed(), e.Sequence+1, e.Ref+1
	}
	e.LatencyMS, e.Batch, e.Attempt, e.Status = int64(d.number()), uint16(d.number()), 1, http.StatusOK
	if flags&isUsual == 0 {
		e.Attempt, e.Status = int(d.number()), int(d.number())
	}
	if flags&follows == 0 {
		e.same = d.text()
	}
	e.event = d.packedID(e.At)
	if flags&hasBody != 0 {
		e.Body = d.text()
	}
	if flags&hasTrace != 0 {
		e.trace = d.text()
	}
	if flags&hasGrain != 0 {
		e.grain = grain(d.number())
	}
	if flags&hasRun != 0 {
		e.Through, e.lane = d.number(), d.text()
	}
	if d.id.kind() != Delivered {
		e.reason, e.detail, e.answer = d.text(), d.text(), d.text()
	}
}

func (d *decoder) unpack(packed *packedEntry) *Entry {
	e, same := packed.Entry, decoder{rest: packed.same}
	webhook := same.packedID(d.id.end())
	task := same.packedID(webhook.millis)
	if len(same.rest) > 0 {
		e.Body, e.Template = same.rest, true
	}
	d.damaged = d.damaged || same.damaged
	e.Kind, e.Legacy = d.id.kind(), packed.flags&isLegacy != 0
	e.WebhookID, e.TaskID, e.EventID = webhook.spell(webhookKind, d.owner), task.spell(taskKind, d.owner), packed.event.spell(eventKind, d.owner)
	if packed.flags&namesWebhook != 0 {
		e.EventID += tailOf(e.WebhookID)
	}
	e.Trace, e.Lane = tracing.Unpack(packed.trace), string(packed.lane)
	e.Reason, e.Detail, e.Answer = delivery.Reason(packed.reason), string(packed.detail), string(packed.answer)
	return &e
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

func (d *decoder) signed() int64 {
	zigzag := d.number()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (d *decoder) text() []byte {
	first := d.number()
	if first&1 == 0 {
		return d.take(first >> 1)
	}
	earlier := d.from(first >> 1)
	text := earlier.take(earlier.number() >> 1)
	d.damaged = d.damaged || earlier.damaged
	return text
}

// from returns a decoder that reads on from a position.
func (b *block) from(position uint64) decoder {
	d := decoder{block: b, rest: b.data}
	d.take(position)
	return d
}

// packedID is an id as [block.packID] wrote it: its text, or else its two numbers.
type packedID struct {
	text, random []byte
	millis       int64
}

func (d *decoder) packedID(near int64) packedID {
	first := d.signed()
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
