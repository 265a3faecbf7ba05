// Package tracing carries a caller's W3C trace context to the upstream and to each push, and records
// OpenTelemetry spans on the way. The context is stored with tasks and waiting events, so it
// outlives the node, and it is passed on whether or not spans are recorded.
//
// Spans leave the operator's server, so they hold only ids that the server made, host names, codes
// and fixed words. They never hold a header, a path, a body or the text of an error.
package tracing

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const (
	// The headers, as net/http keys them.
	parentHeader, stateHeader = "Traceparent", "Tracestate"

	// maxState is how much of a tracestate the W3C asks to have passed on. It is stored with
	// every waiting event, so no more is kept.
	maxState = 512
)

// Trace is a place in a trace, in the form that is stored: a traceparent, then a space and a
// tracestate if there is one. It is empty for work that is in no trace.
type Trace string

// Active reports whether the context is in a trace.
func Active(ctx context.Context) bool { return trace.SpanContextFromContext(ctx).IsValid() }

// Of returns the place of the context's span.
func Of(ctx context.Context) Trace {
	if !Active(ctx) {
		return ""
	}
	var fields carrier
	propagation.TraceContext{}.Inject(ctx, &fields)
	if state := shortened(fields.state); state != "" {
		return Trace(fields.parent + " " + state)
	}
	return Trace(fields.parent)
}

// shortened drops whole entries from the end of a tracestate until it fits.
func shortened(state string) string {
	if len(state) <= maxState {
		return state
	}
	return state[:max(strings.LastIndexByte(state[:maxState+1], ','), 0)]
}

// Inject gives set the headers that continue the trace, if there is one.
func (t Trace) Inject(set func(name, value string)) {
	parent, state, _ := strings.Cut(string(t), " ")
	if parent != "" {
		set("traceparent", parent)
	}
	if state != "" {
		set("tracestate", state)
	}
}

// within returns a context whose spans are children of t.
func (t Trace) within(ctx context.Context) context.Context {
	if t == "" {
		return ctx
	}
	parent, state, _ := strings.Cut(string(t), " ")
	return propagation.TraceContext{}.Extract(ctx, &carrier{parent, state})
}

// continued returns a context in the trace that a request's headers name. A span that is in the
// context already comes first, because middleware of the library's user has made it from those headers.
func continued(ctx context.Context, header http.Header) context.Context {
	parents := header[parentHeader]
	if len(parents) != 1 || Active(ctx) {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, &carrier{parents[0], strings.Join(header[stateHeader], ",")})
}

// carrier holds the two headers for the propagator, without the cost of a map.
type carrier struct{ parent, state string }

func (c *carrier) field(name string) *string {
	if strings.EqualFold(name, parentHeader) {
		return &c.parent
	}
	return &c.state
}

func (c *carrier) Get(name string) string { return *c.field(name) }
func (c *carrier) Set(name, value string) { *c.field(name) = value }
func (*carrier) Keys() []string           { return propagation.TraceContext{}.Fields() }
