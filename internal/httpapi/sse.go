package httpapi

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/a2apush/a2apush/internal/limits"
)

// WriteStep is how much a client has to read within each stall timeout.
const WriteStep = 32 << 10

// turnBytes is how much is written in one turn.
const turnBytes = 8 * WriteStep

// WriteSteadily writes and flushes data. It gives up on a client that stops reading, but not
// on one that is only slow. Large data is written in the turns of the context's agent.
func WriteSteadily(ctx context.Context, w http.ResponseWriter, data []byte, stallTimeout time.Duration) error {
	control := http.NewResponseController(w)
	written := 0
	for step := range slices.Chunk(data, WriteStep) {
		if len(data) > limits.SmallWork && written%turnBytes == 0 {
			limits.Yield(ctx)
		}
		written += len(step)
		// A writer without deadlines, such as some middleware's, can still carry the answer.
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout))
		if _, err := w.Write(step); err != nil {
			return err
		}
	}
	if err := control.Flush(); err != nil {
		return err
	}
	// In HTTP/2 a deadline ends the stream even when nothing is being written.
	_ = control.SetWriteDeadline(time.Time{})
	return nil
}

// BeginEvent appends the start of a server-sent event, whose data must be one line. The id and
// the name may be empty.
func BeginEvent(dst []byte, id, name string) []byte {
	if name != "" {
		dst = fmt.Appendf(dst, "id: %s\nevent: %s\n", id, name)
	}
	return append(dst, "data: "...)
}

// EndEvent appends what follows an event's data.
func EndEvent(dst []byte) []byte { return append(dst, "\n\n"...) }

// EventStream writes server-sent events. It is safe for concurrent use.
type EventStream struct {
	ctx          context.Context
	w            http.ResponseWriter
	stallTimeout time.Duration

	mu     sync.Mutex
	closed bool
	// midEvent is set while a large event is being sent in pieces.
	midEvent bool
	timer    *time.Timer // nil without KeepAlive
	quietFor time.Duration
}

// NewEventStream sets the answer's headers. A client that reads nothing for stallTimeout is dropped.
func NewEventStream(ctx context.Context, w http.ResponseWriter, stallTimeout time.Duration) *EventStream {
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back
	return &EventStream{ctx: ctx, w: w, stallTimeout: stallTimeout}
}

// KeepAlive sends a heartbeat whenever the stream has been quiet for so long, and calls gone if
// that fails.
func (s *EventStream) KeepAlive(quietFor time.Duration, gone func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quietFor, s.timer = quietFor, time.AfterFunc(quietFor, func() {
		if !s.Heartbeat() {
			gone()
		}
	})
}

// Heartbeat sends a comment, which keeps proxies from closing the stream.
func (s *EventStream) Heartbeat() (open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.midEvent || s.write([]byte(": heartbeat\n\n"))
}

// Send writes events or a piece of one, and reports whether the stream is still open.
func (s *EventStream) Send(events []byte) (open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(events)
}

// MidEvent reports whether an event has been begun and not ended.
func (s *EventStream) MidEvent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.midEvent
}

func (s *EventStream) write(data []byte) (open bool) {
	s.closed = s.closed || WriteSteadily(s.ctx, s.w, data, s.stallTimeout) != nil
	s.midEvent = !bytes.HasSuffix(data, []byte("\n"))
	if !s.closed && s.timer != nil {
		s.timer.Reset(s.quietFor)
	}
	return !s.closed
}

// Close returns once nothing more will be written.
func (s *EventStream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.timer != nil {
		s.timer.Stop()
	}
}
