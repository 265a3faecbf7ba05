package deliverylog

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/a2apush/a2apush/internal/db"
)

// blockID says what a block holds, so a reader can tell from an index which blocks it needs. From
// the top, its bits are the kind (2), the span (2), when the span ends (36) and a random part (24).
type blockID uint64

// span is the length of a block's stretch of time. A long one lets a quiet agent fill its block,
// but every page from that stretch has to read it.
type span uint8

const (
	// Each span is 16 times the one before: 256 ms, 4 s, 66 s and 17 min.
	shortSpan span = 0
	longSpan  span = 3
	spans          = longSpan + 1

	randomBits = 24
	endBits    = 36
	tickShift  = 8
	nameLength = 16
)

func (s span) millis() int64 { return 1 << (tickShift + 4*s) }

// endAfter returns the end of the stretch that a time is in.
func (s span) endAfter(at int64) int64 { return at&^(s.millis()-1) + s.millis() }

// firstBlock returns the least id of the blocks that end at a time.
func firstBlock(kind Kind, s span, end int64) blockID {
	ticks := min(max(end>>tickShift, 0), 1<<endBits-1)
	return (blockID(kind)<<2|blockID(s))<<(endBits+randomBits) | blockID(ticks)<<randomBits
}

func newBlock(kind Kind, s span, at int64) blockID {
	return firstBlock(kind, s, s.endAfter(at)) | rand.N[blockID](1<<randomBits)
}

func (b blockID) kind() Kind { return Kind(b >> (endBits + randomBits + 2)) }
func (b blockID) span() span { return span(b >> (endBits + randomBits) & 3) }
func (b blockID) end() int64 { return int64(b>>randomBits&(1<<endBits-1)) << tickShift }

func (b blockID) covers(at int64) bool { return b.span().endAfter(at) == b.end() }

// String sorts as the number does.
func (b blockID) String() string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(b)))
}

func (b blockID) record() string { return "dlog:" + b.String() }

// An index of blocks is a prefix that their ids follow. In the shared index, the agent comes last.
const (
	agentIndex  = "dlog:a"
	sharedIndex = "dlog:s"
)

func webhookIndex(webhookID string) string { return "dlog:w" + tailOf(webhookID) }

// eventIndex lists the blocks that would not be found from the event's id; see [Entry.prompt].
func eventIndex(eventID string) string {
	return "dlog:e" + strings.TrimPrefix(eventID, eventKind) + ":"
}

// removedIndex lists the webhooks that a task no longer has.
func removedIndex(taskID string) string { return "dlog:t" + taskID + ":" }

// blockAt reads the id that an index entry, without its prefix, starts with.
func blockAt(name string) blockID {
	id, _ := strconv.ParseUint(name[:min(len(name), nameLength)], 16, 64) // Zero names no block.
	return blockID(id)
}

// promptMillis is how long before or after an event was made its entries are looked for.
const promptMillis = 16_000

// prompt reports whether the entry is a delivery that followed soon after its event was made. That
// is nearly every entry, and the event's id says where to look, so it needs no index entry.
func (e *Entry) prompt() bool {
	made, _ := db.MadeAt(e.EventID)
	return e.Kind == Delivered && e.namesWebhook() && max(e.At-made.UnixMilli(), made.UnixMilli()-e.At) < promptMillis
}

func (e *Entry) namesWebhook() bool {
	return len(e.EventID) == len(e.WebhookID)+db.IDTailLength && tailOf(e.EventID) == tailOf(e.WebhookID)
}
