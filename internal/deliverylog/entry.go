// Package deliverylog keeps every delivery attempt for the retention period.
//
// An index entry for each attempt would cost more than the attempt's own data, so entries are
// packed into blocks, and only blocks are indexed. A block holds one agent's entries of one kind
// from one stretch of time. A busy agent's blocks are private: only the node that opened one appends
// to it, so nodes do not race. A quiet agent would never fill those, so it has common blocks, which
// span hours or days and which any node appends to.
//
//	block.go      what a block's id says, and its record
//	index.go      the indexes that list blocks
//	directory.go  what lists common blocks by time
//	trail.go      what lists blocks by webhook
//	tail.go       a block's end that a webhook holds
//	holders.go    finding a block's tails
//	place.go      which block an entry goes to
//	encode.go     the bytes of an entry
//	decode.go     reading them
//	write.go      appending, in the transaction that settles a batch
//	read.go       pages, merged from the blocks that overlap in time
//	expire.go     retention
//	purge.go      an agent's removal
package deliverylog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tracing"
)

// Kind is what an entry records. The numbers are stored.
type Kind uint8

// The kinds. The last two are no attempts, and are found only through their event.
const (
	Delivered Kind = iota
	Failed
	GivenUp
	Discarded

	kinds
)

// Entry is one thing that happened to an event.
type Entry struct {
	Kind Kind
	// At is in Unix milliseconds. For an attempt it is when the request began.
	At                         int64
	EventID, WebhookID, TaskID string
	Sequence                   uint64
	Content

	Attempt, Status int
	LatencyMS       int64
	// Batch tells a second attempt from a second record of one attempt, which a commit leaves
	// behind if it is repeated because its answer was lost.
	Batch uint16

	Reason delivery.Reason
	// Detail is the cause of a failure in our words, or the id of the dead letter.
	Detail string
	// Answer is the start of what the receiver said to a failed attempt.
	Answer string
}

// Content is what it takes to send an event's bytes again: the bytes, or their place in a task's log.
type Content struct {
	Body []byte
	// Template is set if Body has stand-ins; see [delivery.Fill].
	Template bool
	// Ref is the place, or a template's cursor.
	Ref    uint64
	Legacy bool
	// Through and Lane are set if events have merged; see [delivery.Run].
	Through uint64
	Lane    string
	// Trace puts a replay in the trace of the first delivery.
	Trace tracing.Trace
}

// BodyOf returns the bytes of the event with this content, or none if they are in a task's log.
func (c Content) BodyOf(eventID string) []byte {
	if c.Template {
		return delivery.Fill(c.Body, eventID, c.Ref)
	}
	return c.Body
}

// compare orders entries from the oldest.
func compare(a, b *Entry) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return cmp.Or(strings.Compare(a.WebhookID, b.WebhookID), cmp.Compare(a.Sequence, b.Sequence),
		cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.Kind, b.Kind))
}

const placeFormat = "%d %s %d %d %d %d"

// Place returns where the entry stands in the log, in a form that a page token can hold.
func (e *Entry) Place() string {
	return strings.ReplaceAll(fmt.Sprintf(placeFormat, e.At, e.WebhookID, e.Sequence, e.Attempt, e.Batch, e.Kind), " ", ":")
}

// ParsePlace returns an entry that stands at a [Entry.Place].
func ParsePlace(place string) (*Entry, error) {
	var e Entry
	_, err := fmt.Sscanf(strings.ReplaceAll(place, ":", " "), placeFormat, &e.At, &e.WebhookID, &e.Sequence, &e.Attempt, &e.Batch, &e.Kind)
	return &e, err
}

const (
	eventKind   = "evt"
	webhookKind = "whk"
	taskKind    = "tsk"
)

// NewEventID returns an event id that ends as its webhook's does, so that the id alone leads to
// the event's queue and its entries.
func NewEventID(tx *db.Tx, webhookID string) string { return tx.NewID(eventKind) + tailOf(webhookID) }

// WebhookOf returns the webhook that an event id names. Format 1's ids name none.
func WebhookOf(eventID string) string {
	agent := db.AgentOf(eventID)
	if agent == "" || len(eventID) != len(db.IDPrefix(eventKind, agent))+2*db.IDTailLength {
		return ""
	}
	return db.IDPrefix(webhookKind, agent) + tailOf(eventID)
}

func tailOf(id string) string { return id[max(len(id)-db.IDTailLength, 0):] }
