package deliverylog

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tracing"
)

// A block is its entries, one after another. An entry is varints and texts, with no field names.
// It starts with flags that say which of the optional fields it has.
const (
	isLegacy = 1 << iota
	namesWebhook
	hasBody
	// hasStandIns is set if the body has a control character in place of each id that it held.
	hasStandIns
	hasRun
	hasTrace
)

// standIns replace the event's, the agent's and the task's id in a body. JSON cannot hold them.
const standIns = "\x01\x02\x03"

const randomBytes = 6

var errDamaged = errors.New("store: a block of the delivery log is damaged")

// block is a block's bytes, and what they are relative to.
type block struct {
	id    blockID
	agent string
	data  []byte
}

func (b *block) append(e *Entry) {
	var flags uint64
	eventID, body := e.EventID, e.Body
	if e.Legacy {
		flags |= isLegacy
	}
	if e.namesWebhook() {
		flags, eventID = flags|namesWebhook, eventID[:len(eventID)-db.IDTailLength]
	}
	if len(body) > 0 {
		flags |= hasBody
		if !bytes.ContainsAny(body, standIns) {
			flags, body = flags|hasStandIns, b.swapIDs(e, body, false)
		}
	}
	if e.Through != 0 {
		flags |= hasRun
	}
	if e.Trace != "" {
		flags |= hasTrace
	}
	b.numbers(flags, uint64(b.id.end()-e.At), e.Sequence, e.Ref, uint64(e.Attempt), uint64(e.Status), uint64(e.LatencyMS), uint64(e.Batch))
	var ids [64]byte
	b.text(b.packID(b.packID(ids[:0], e.WebhookID, webhookKind), e.TaskID, taskKind))
	b.data = b.packID(b.data, eventID, eventKind)
	if flags&hasBody != 0 {
		b.pieces(body)
	}
	if flags&hasRun != 0 {
		b.numbers(e.Through)
		b.text([]byte(e.Lane))
	}
	if flags&hasTrace != 0 {
		b.text([]byte(e.Trace))
	}
	if e.Kind != Delivered {
		for _, text := range [...]string{string(e.Reason), e.Detail, e.Answer} {
			b.text([]byte(text))
		}
	}
}

func (b *block) numbers(numbers ...uint64) {
	for _, n := range numbers {
		b.data = binary.AppendUvarint(b.data, n)
	}
}

// text writes a length, and then the bytes or else where the block has them already.
func (b *block) text(text []byte) {
	earlier := bytes.Index(b.data, text)
	b.numbers(uint64(len(text)), uint64(earlier+1))
	if earlier < 0 {
		b.data = append(b.data, text...)
	}
}

// pieces writes a body as texts, up to an empty one. An inbox's bodies differ only in their times
// and cursors, so most of each is already in the block.
func (b *block) pieces(body []byte) {
	for known := b.data; len(body) > 0; {
		start, earlier, length := firstRepeat(known, body)
		if start > 0 {
			b.numbers(uint64(start), 0)
			b.data = append(b.data, body[:start]...)
		}
		if length > 0 {
			b.numbers(uint64(length), uint64(earlier+1))
		}
		body = body[start+length:]
	}
	b.numbers(0, 0)
}

// firstRepeat finds a run near the start of body that known has too. Without one, it returns the end of body.
func firstRepeat(known, body []byte) (start, earlier, length int) {
	const shortest, farthest = 6, 32
	for ; start < farthest && start+shortest <= len(body); start++ {
		earlier = bytes.Index(known, body[start:start+shortest])
		if earlier < 0 {
			continue
		}
		for start+length < len(body) && earlier+length < len(known) && body[start+length] == known[earlier+length] {
			length++
		}
		return start, earlier, length
	}
	return len(body), 0, 0
}

// packID writes an id as its two numbers, or as text if it has another shape. The first varint is
// odd for the one and even for the other.
func (b *block) packID(dst []byte, id, kind string) []byte {
	millis, random, ok := db.SplitID(id, kind, b.agent)
	if !ok {
		return append(binary.AppendVarint(dst, int64(len(id))<<1), id...)
	}
	dst = binary.LittleEndian.AppendUint64(binary.AppendVarint(dst, (b.id.end()-millis)<<1|1), uint64(random))
	return dst[:len(dst)-8+randomBytes]
}

func (b *block) swapIDs(e *Entry, body []byte, restore bool) []byte {
	for i, id := range [...]string{e.EventID, b.agent, e.TaskID} {
		from, to := id, standIns[i:i+1]
		if restore {
			from, to = to, from
		}
		if id != "" {
			body = bytes.ReplaceAll(body, []byte(from), []byte(to))
		}
	}
	return body
}

// entries calls visit with each entry from since to before until.
func (b *block) entries(since, until int64, visit func(*Entry)) error {
	d := decoder{block: b, rest: b.data}
	for len(d.rest) > 0 && !d.damaged {
		flags := d.number()
		e := Entry{Kind: b.id.kind(), At: b.id.end() - int64(d.number()), Sequence: d.number()}
		e.Legacy, e.Ref = flags&isLegacy != 0, d.number()
		e.Attempt, e.Status, e.LatencyMS, e.Batch = int(d.number()), int(d.number()), int64(d.number()), uint16(d.number())
		wanted := since <= e.At && e.At < until
		ids := decoder{block: b, rest: d.text()}
		e.WebhookID, e.TaskID, e.EventID = ids.id(webhookKind, wanted), ids.id(taskKind, wanted), d.id(eventKind, wanted)
		if flags&hasBody != 0 {
			e.Body = d.pieces(wanted)
		}
		if flags&hasRun != 0 {
			e.Through, e.Lane = d.number(), string(d.text())
		}
		if flags&hasTrace != 0 {
			e.Trace = tracing.Trace(d.text())
		}
		if e.Kind != Delivered {
			e.Reason, e.Detail, e.Answer = delivery.Reason(d.text()), string(d.text()), string(d.text())
		}
		d.damaged = d.damaged || ids.damaged
		if !wanted || d.damaged {
			continue
		}
		if flags&namesWebhook != 0 {
			e.EventID += tailOf(e.WebhookID)
		}
		if flags&hasStandIns != 0 {
			e.Body = b.swapIDs(&e, e.Body, true)
		}
		visit(new(e))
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

// pieces reads a body, and puts it together only if it is wanted.
func (d *decoder) pieces(wanted bool) (body []byte) {
	for piece := d.text(); len(piece) > 0; piece = d.text() {
		if wanted {
			body = append(body, piece...)
		}
	}
	return body
}

// id reads an id, and spells it out only if it is wanted.
func (d *decoder) id(kind string, wanted bool) string {
	zigzag := d.number()
	first := int64(zigzag>>1) ^ -int64(zigzag&1)
	if first&1 == 0 {
		return string(d.take(uint64(first >> 1)))
	}
	var random [8]byte
	copy(random[:], d.take(randomBytes))
	if !wanted {
		return ""
	}
	return db.JoinID(kind, d.agent, d.block.id.end()-first>>1, int64(binary.LittleEndian.Uint64(random[:])))
}
