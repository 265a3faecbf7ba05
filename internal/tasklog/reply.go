package tasklog

import (
	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/wire"
)

// Reply is the result of SendMessage, or one item of a stream.
type Reply struct {
	// Task is set if the reply is a snapshot of a task.
	Task *Snapshot

	// Direct is set if it is not stored with the task, such as a direct message.
	Direct sdk.Event
	// Logged is set if it is a line of the log, which TaskID and At then name.
	Logged []byte
	TaskID string
	At     Position
	// More marks an event that a stream goes on after, although it asks for input, and Last
	// one that ends a stream, whatever its state.
	More, Last bool
}

// ReplyWith returns a reply that is not a stored snapshot, such as a direct message.
func ReplyWith(event sdk.Event) Reply { return Reply{Direct: event} }

// Event returns the reply in the SDK's types.
func (r Reply) Event() (sdk.Event, error) {
	switch {
	case r.Task != nil:
		return r.Task.Task()
	case r.Logged != nil:
		return wire.V1.DecodeEvent(r.Logged)
	}
	return r.Direct, nil
}

// AppendJSON appends the reply as a StreamResponse in 1.0, and bare in 0.3.
func (r Reply) AppendJSON(dst []byte, dialect wire.Dialect) ([]byte, error) {
	if dialect == wire.V1 && r.Logged != nil {
		return append(dst, r.Logged...), nil
	}
	if dialect == wire.V1 && r.Task != nil {
		dst, err := r.Task.AppendJSON(append(dst, `{"task":`...), dialect)
		return append(dst, '}'), err
	}
	if r.Task != nil {
		return r.Task.AppendJSON(dst, dialect)
	}
	event, err := r.Event()
	if err != nil {
		return dst, err
	}
	if r.Last {
		return dialect.AppendLastEvent(dst, event)
	}
	return dialect.AppendStreamEvent(dst, event, r.More)
}
