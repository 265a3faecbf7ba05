package tracing

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// codeInternal is the one JSON-RPC code that is the server's failure and not the caller's.
const codeInternal = -32603

// request is what the handlers report about a request whose span is recorded.
type request struct {
	method       string
	calls        int
	code, status int
}

type requestKey struct{}

// Requests puts each request of a handler in its caller's trace, under a span of its own.
func (t Tracer) Requests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := continued(r.Context(), r.Header)
		if t.spans != nil && !routine(r) {
			var span trace.Span
			ctx, span = t.spans.Start(ctx, "HTTP", asServer...)
			if span.IsRecording() {
				reported := &request{}
				r = r.WithContext(context.WithValue(ctx, requestKey{}, reported))
				defer reported.end(span, r)
				next.ServeHTTP(w, r)
				return
			}
		}
		if Active(ctx) {
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// routine reports whether a request is a probe, a scrape or a page of the console, whose spans
// would bury the others.
func routine(r *http.Request) bool {
	path := r.URL.Path
	return r.Method != http.MethodPost && (path == "/healthz" || path == "/readyz" || path == "/metrics" || strings.HasPrefix(path, "/console"))
}

// Called reports an A2A call of the context's request, and its JSON-RPC code or zero.
func Called(ctx context.Context, method string, code int) {
	if reported, ok := ctx.Value(requestKey{}).(*request); ok {
		reported.method = method
		reported.calls++
		if code != 0 && reported.code != codeInternal {
			reported.code = code
		}
	}
}

// Answered reports the HTTP status of the context's request.
func Answered(ctx context.Context, status int) {
	if reported, ok := ctx.Value(requestKey{}).(*request); ok {
		reported.status = status
	}
}

// end names the span after its A2A method, or else its route. The path stays out, because callers choose it.
func (reported *request) end(span trace.Span, r *http.Request) {
	if start := strings.IndexByte(r.Pattern, '/'); start >= 0 && r.Pattern != "/" {
		span.SetName(r.Pattern)
		span.SetAttributes(attribute.String("http.route", r.Pattern[start:]))
	}
	if reported.calls == 1 {
		span.SetName(reported.method)
		span.SetAttributes(attribute.String("rpc.method", reported.method))
	} else if reported.calls > 1 {
		span.SetName("batch")
	}
	setStatus(span, reported.status)
	setCode(span, reported.code)
	switch {
	case reported.code == codeInternal:
		end(span, strconv.Itoa(reported.code))
	case reported.status >= http.StatusInternalServerError:
		end(span, strconv.Itoa(reported.status))
	default:
		end(span, "")
	}
}

// Interceptor puts a call that comes through a2a-go's transports in its caller's trace. The span
// of such a request is for the middleware around that transport to make.
type Interceptor struct {
	a2asrv.PassthroughCallInterceptor
}

// Before reads the trace from the call's headers.
func (Interceptor) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	parents, _ := call.ServiceParams().Get(parentHeader)
	states, _ := call.ServiceParams().Get(stateHeader)
	return continued(ctx, http.Header{parentHeader: parents, stateHeader: states}), nil, nil
}
