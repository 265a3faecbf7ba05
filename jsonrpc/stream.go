package jsonrpc

import (
	"context"
	"errors"

	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

var errEmptyStream = errors.New("the stream ended before its first event")

// runStream sends a streaming method's replies as events. The answer becomes a stream only
// with the first of them, so that an error before it can be plain JSON.
func (x *exchange) runStream(m *method, c *call) error {
	ctx, cancel := context.WithCancel(x.ctx)
	defer cancel()
	send := func(events []byte) ([]byte, error) {
		if x.stream == nil {
			x.echoExtensions() // An upstream may have activated more.
			x.stream = httpapi.NewEventStream(x.ctx, x.w, x.options.StallTimeout)
			x.stream.KeepAlive(x.options.Heartbeat, cancel)
		}
		if !x.stream.Send(events) {
			cancel()
		}
		return events[:0], ctx.Err()
	}
	x.caller.Spill = send
	replies, err := m.stream(ctx, x, x.takeParams(c))
	if err != nil {
		return err
	}
	for reply, err := range replies {
		if err != nil || c.id == nil { // a notification's work has begun, and it gets no events
			return err
		}
		if err := x.sendEvent(ctx, c, reply, send); ctx.Err() != nil {
			break // the client has gone
		} else if err != nil {
			return err
		}
	}
	if x.stream == nil {
		return errors.Join(errEmptyStream, ctx.Err())
	}
	return nil
}

// streamFailure makes a streaming method's failure the one event of a stream in 0.3, whose
// clients read nothing else (§3.3.1). One with an HTTP status of its own, such as 401, keeps it.
func (x *exchange) streamFailure(f *failure) {
	if x.stream != nil || x.dialect == wire.V1 || x.envelope.batch || f.status != 0 {
		return
	}
	if f.RetryAfter > 0 {
		x.w.Header().Set("Retry-After", f.RetryAfterSeconds())
	}
	x.stream = httpapi.NewEventStream(x.ctx, x.w, x.options.StallTimeout)
}

func (x *exchange) sendEvent(ctx context.Context, c *call, reply tasklog.Reply, send func([]byte) ([]byte, error)) error {
	event := appendHead(httpapi.BeginEvent(x.out, "", ""), c.id, "result")
	shared, grant, err := reply.Shared(ctx, x.dialect)
	defer grant.Release()
	if shared != nil {
		event, _ = send(event) // a failure shows again below
		_, err = send(shared)
	} else if err == nil {
		event, err = reply.AppendJSON(event, x.dialect)
	}
	if err != nil {
		return err
	}
	x.out, err = send(httpapi.EndEvent(append(event, '}')))
	if cap(x.out) > limits.SmallWork {
		x.out = nil // a stream can stay open for long
	}
	return err
}
