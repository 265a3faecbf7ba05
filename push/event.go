package push

import (
	"bytes"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/tracing"
)

// Event is one thing to deliver.
type Event struct {
	_ struct{} `cbor:",toarray"`

	// ID comes from [NewEventID]; left empty, it is made when the event is queued.
	ID string
	// Body is what to send. If it is empty, the profile renders Ref.
	Body []byte
	Ref  uint64
	// MergeKey, if set, lets the event take the place of the last one waiting, provided
	// that one has the same key and has not been dequeued.
	MergeKey string
	// Legacy marks an A2A 0.3 body.
	Legacy bool
	// Final removes the webhook once the event is delivered.
	Final bool

	// Sequence is set by the commit that clears the event for its first attempt. From then on
	// the event is fixed: it neither merges nor gives way to another.
	Sequence uint64
	// At is when the event was queued, in Unix milliseconds.
	At int64

	// Steady marks an event that leaves its task's state as it is. No event merges past one
	// that changes it.
	Steady bool
	// Paced marks a snapshot that may wait for the webhook's byte rate, and give way to the next.
	Paced bool
	// Run, if set, lets the event merge with others of its lane while the webhook is behind.
	Run *delivery.Run
	// Trace is where the event's attempts belong. Left empty, it is that of the transaction that queues it.
	Trace tracing.Trace
	// Template marks a Body with stand-ins, whose cursor is Ref; see [delivery.Fill].
	Template bool
}

// The first byte of a stored event says how many fields it has. Format 1 wrote eight.
const (
	cborArray   = 0x80
	cborNull    = 0xf6
	eventFields = 13
)

var eventDecoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // These options are valid.

// UnmarshalCBOR also reads an event that was stored with fewer fields.
func (e *Event) UnmarshalCBOR(data []byte) error {
	type fields Event
	if stored := int(data[0]) - cborArray; stored >= 0 && stored < eventFields {
		data = slices.Concat([]byte{cborArray + eventFields}, data[1:], bytes.Repeat([]byte{cborNull}, eventFields-stored))
	}
	return eventDecoding.Unmarshal(data, (*fields)(e))
}

func (e *Event) fixed() bool { return e.Sequence != 0 }

// NewEventID returns an id for a webhook's event whose body has to hold it.
func NewEventID(tx *db.Tx, webhookID string) string { return deliverylog.NewEventID(tx, webhookID) }
