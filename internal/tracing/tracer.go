package tracing

import (
	"context"
	"strconv"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const (
	scope   = "github.com/a2apush/a2apush"
	taskKey = "a2apush.task.id"
)

var (
	asServer = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}
	asClient = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}
)

// Tracer starts a server's spans. The zero value starts none, and still passes traces on.
type Tracer struct{ spans trace.Tracer }

// New returns the tracer of a provider, or of the global one if that is nil.
func New(provider trace.TracerProvider) Tracer {
	switch provider.(type) {
	case nil:
		provider = otel.GetTracerProvider()
	case noop.TracerProvider:
		return Tracer{} // Even a span that does nothing allocates.
	}
	return Tracer{provider.Tracer(scope)}
}

// Resume returns the context for going on with a task that another node began. It marks the
// takeover in the task's trace.
func (t Tracer) Resume(ctx context.Context, stored Trace, taskID string) context.Context {
	ctx = stored.within(ctx)
	if t.spans == nil || stored == "" {
		return ctx
	}
	ctx, span := t.spans.Start(ctx, "takeover", trace.WithAttributes(attribute.String(taskKey, taskID)))
	span.End()
	return ctx
}

// Push describes one attempt to deliver an event.
type Push struct {
	Profile, AgentID, TaskID, WebhookID, EventID, Host string
	Port, Attempt                                      int
	// Status is zero if no answer came, and Reason is empty if the event was delivered.
	Status int
	Reason string
}

// Span is the span of an attempt or a call that is under way. The zero value records nothing.
type Span struct{ span trace.Span }

func (s Span) recording() bool { return s.span != nil && s.span.IsRecording() }

// StartPush starts the span of an attempt, under the place that was stored with its event. It
// returns the place to send to the receiver.
func (t Tracer) StartPush(stored Trace) (Span, Trace) {
	if t.spans == nil {
		return Span{}, stored
	}
	ctx, span := t.spans.Start(stored.within(context.Background()), "push", asClient...)
	return Span{span}, Of(ctx)
}

// EndPush records how the attempt went.
func (s Span) EndPush(push Push) {
	if !s.recording() {
		return
	}
	s.span.SetAttributes(
		attribute.String("http.request.method", "POST"), attribute.String("server.address", push.Host), attribute.Int("server.port", push.Port),
		attribute.String("a2apush.profile", push.Profile), attribute.String("a2apush.agent.id", push.AgentID),
		attribute.String("a2apush.webhook.id", push.WebhookID), attribute.String("a2apush.event.id", push.EventID),
		attribute.Int("a2apush.attempt", push.Attempt),
	)
	if push.TaskID != "" {
		s.span.SetAttributes(attribute.String(taskKey, push.TaskID))
	}
	setStatus(s.span, push.Status)
	end(s.span, push.Reason)
}

// Upstream describes one call to an upstream.
type Upstream struct {
	Name, Host, Binding, Method string
	// Failure is the kind of error in a fixed word or a code, and empty if there was none.
	Failure string
}

// StartUpstream starts the span of a call, with the provider of the context's span. It returns the
// place to send to the upstream.
func StartUpstream(ctx context.Context, method string) (Span, Trace) {
	ctx, span := trace.SpanFromContext(ctx).TracerProvider().Tracer(scope).Start(ctx, "upstream "+method, asClient...)
	return Span{span}, Of(ctx)
}

// EndUpstream records how the call went.
func (s Span) EndUpstream(call Upstream) {
	if !s.recording() {
		return
	}
	s.span.SetAttributes(attribute.String("rpc.method", call.Method), attribute.String("server.address", call.Host), attribute.String("a2apush.binding", call.Binding))
	if call.Name != "" {
		s.span.SetAttributes(attribute.String("a2apush.upstream", call.Name))
	}
	end(s.span, call.Failure)
}

func setStatus(span trace.Span, status int) {
	if status != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", status))
	}
}

func setCode(span trace.Span, code int) {
	if code != 0 {
		span.SetAttributes(attribute.String("rpc.response.status_code", strconv.Itoa(code)))
	}
}

// end ends a span, as an error if failure names one.
func end(span trace.Span, failure string) {
	if failure != "" {
		span.SetAttributes(attribute.String("error.type", failure))
		span.SetStatus(codes.Error, failure)
	}
	span.End()
}
