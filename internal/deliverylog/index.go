package deliverylog

import (
	"strconv"
	"strings"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

// An index of blocks is a prefix that their ids follow.
const (
	// ownerIndex lists all of an owner's blocks.
	ownerIndex = "dlog:a"
	// sharedIndex lists a partition's private blocks and directories, each followed by its owner.
	sharedIndex = "dlog:s"

	nameLength = 2 * idBytes
)

func webhookIndex(webhookID string) string { return "dlog:w" + tailOf(webhookID) }

// removedIndex lists the webhooks that a task no longer has.
func removedIndex(taskID string) string { return "dlog:t" + taskID + ":" }

// blockAt reads the id that an index entry, without its prefix, starts with.
func blockAt(name string) blockID {
	id, _ := strconv.ParseUint(name[:min(len(name), nameLength)], 16, 64) // Zero names no block.
	return blockID(id)
}

// between returns the part of an index with the blocks that overlap the times from since to before until.
func between(owner, index string, kind Kind, s span, since, until int64) store.Range {
	return store.Range{
		Owner: owner,
		From:  index + commonBlock(kind, s, since).String(),
		To:    index + commonBlock(kind, s, s.endAfter(until-1)).String(),
	}
}

// An event's entries are found from its id in one of three ways:
//   - A prompt delivery is among its webhook's entries from around the time in the id.
//   - A late delivery shares an index entry with the events that were made around the same time
//     for its webhook, since a backlog is delivered in order.
//   - Anything else has an index entry of its own.
const promptMillis = 16_000

// grain says which late deliveries share an index entry: those of events that were made in the
// same 32^grain milliseconds. It is zero for any other entry.
type grain uint8

const coarsest grain = 7

func (g grain) index(eventID string) string {
	if g == 0 {
		return "dlog:e" + strings.TrimPrefix(eventID, eventKind) + ":"
	}
	return "dlog:l" + tailOf(eventID) + strconv.FormatInt(madeAt(eventID)>>(5*g), 32) + ":"
}

// eventIndex returns the index that leads from an entry's event to its block, or "" if it needs none.
func (e *Entry) eventIndex(g grain) string {
	if g == 0 && e.Kind == Delivered && e.namesWebhook() {
		return ""
	}
	return g.index(e.EventID)
}

func (e *Entry) late() bool {
	waited := e.At - madeAt(e.EventID)
	return max(waited, -waited) >= promptMillis && e.Kind == Delivered && e.namesWebhook()
}

func (e *Entry) namesWebhook() bool {
	return len(e.EventID) == len(e.WebhookID)+db.IDTailLength && tailOf(e.EventID) == tailOf(e.WebhookID)
}

func madeAt(eventID string) int64 {
	made, _ := db.MadeAt(eventID)
	return made.UnixMilli()
}
