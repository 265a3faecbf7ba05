package tracing_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/a2apush/a2apush/internal/tracing"
)

// sendAndPush does all that tracing adds to one message and its push.
func sendAndPush(tracer tracing.Tracer, header http.Header) func() {
	handler := tracer.Requests(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		stored := tracing.Of(r.Context())
		tracing.Called(r.Context(), "SendMessage", 0)
		span, sent := tracer.StartPush(stored)
		sent.Inject(func(string, string) {})
		span.EndPush(tracing.Push{})
	}))
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/a2a", nil)
	r.Header = header
	return func() { handler.ServeHTTP(w, r) }
}

func TestWithNoHeaderAndNoExporterNothingIsAllocated(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, sendAndPush(tracing.New(noop.NewTracerProvider()), nil)); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkSendAndPush(b *testing.B) {
	off, traced := tracing.New(noop.NewTracerProvider()), http.Header{"Traceparent": {"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}}
	for name, run := range map[string]func(){
		"no header": sendAndPush(off, nil), "header": sendAndPush(off, traced), "global provider": sendAndPush(tracing.New(nil), nil),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
