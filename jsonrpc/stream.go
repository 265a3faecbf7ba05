package jsonrpc

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

var errEmptyStream = errors.New("the stream ended before its first event")

// runStream sends a streaming method's replies as events. The answer becomes a stream only
// with the first of them, so that an error before it is plain JSON.
func (x *exchange) runStream(m *method, c *call) error {
	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	replies, err := m.stream(ctx, x, c.params)
	if err != nil {
		return err
	}
	for reply, err := range replies {
		if err != nil || c.id == nil { // a notification's work has begun, and it gets no events
			return err
		}
		event, err := reply.AppendJSON(appendHead(append(x.out, eventStart...), c.id, "result"), x.dialect)
		if err != nil {
			return err
		}
		event = append(event, "}"+eventEnd...)
		x.out = event[:0]
		if x.stream == nil {
			x.stream = openStream(x.w, &x.options, cancel)
		}
		if !x.stream.write(event) {
			break
		}
	}
	if x.stream == nil {
		return errors.Join(errEmptyStream, ctx.Err())
	}
	return nil
}

const (
	eventStart = "data: "
	eventEnd   = "\n\n"
	heartbeat  = ": heartbeat" + eventEnd
)

// eventStream writes server-sent events for the handler, and heartbeats from a timer.
type eventStream struct {
	w       http.ResponseWriter
	options *Options
	// hangUp stops the source of events.
	hangUp func()

	mu     sync.Mutex
	timer  *time.Timer
	closed bool
}

func openStream(w http.ResponseWriter, options *Options, hangUp func()) *eventStream {
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back
	s := &eventStream{w: w, options: options, hangUp: hangUp}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(options.Heartbeat, func() { s.write([]byte(heartbeat)) })
	return s
}

// write reports whether the stream is still open.
func (s *eventStream) write(data []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	if err := writeSteadily(s.w, data, s.options.StallTimeout); err != nil {
		s.closed = true
		s.hangUp()
		return false
	}
	s.timer.Reset(s.options.Heartbeat)
	return true
}

// close sends the error response, if there is one, as the last event. Nothing is written after it returns.
func (s *eventStream) close(errorResponse []byte) {
	if len(errorResponse) > 0 {
		s.write([]byte(eventStart + string(errorResponse) + eventEnd))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.timer.Stop()
}
