package relay

import (
	"context"
	"errors"
	"iter"
	"strconv"

	"github.com/a2apush/a2apush/internal/tracing"
)

var spanMethods = [...]string{
	opSend: "SendMessage", opStream: "SendStreamingMessage", opGet: "GetTask", opGetInContext: "GetTask",
	opCancel: "CancelTask", opSubscribe: "SubscribeToTask",
}

// traced is a binding whose requests continue the trace of their context, each under its own span.
type traced struct {
	binding
	upstream *upstream
}

func (t traced) call(ctx context.Context, to *endpoint, req request) iter.Seq[answer] {
	if !tracing.Active(ctx) {
		return t.binding.call(ctx, to, req)
	}
	return t.callInSpan(ctx, to, req)
}

func (t traced) callInSpan(ctx context.Context, to *endpoint, req request) iter.Seq[answer] {
	return func(yield func(answer) bool) {
		var span tracing.Span
		span, req.trace = tracing.StartUpstream(ctx, spanMethods[req.op])
		call := tracing.Upstream{Name: t.upstream.name, Host: to.url.Hostname(), Binding: to.String(), Method: spanMethods[req.op]}
		defer func() { span.EndUpstream(call) }()
		for next := range t.binding.call(ctx, to, req) {
			// A call that this node gave up, for instance because it is stopping, is not the upstream's failure.
			if next.err != nil && !errors.Is(context.Cause(ctx), context.Canceled) {
				call.Failure = failureKind(next.err)
			}
			if !yield(next) {
				return
			}
		}
	}
}

// failureKind names an error without the upstream's words, which may quote a credential.
func failureKind(err error) string {
	if said, ok := errors.AsType[*agentError](err); ok {
		return strconv.Itoa(said.code)
	}
	if status, ok := errors.AsType[*statusError](err); ok {
		return "http_" + strconv.Itoa(status.code)
	}
	switch {
	case errors.Is(err, errSilent) || errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, errUnreachable) || errors.Is(err, errBroken):
		return "network"
	}
	return "invalid_answer"
}
