package tracing

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/a2apush/a2apush/test/kit/assert"
)

// collector takes OTLP at two URLs, and keeps what it gets.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	httpURL, grpcURL string

	mu    sync.Mutex
	spans []span
	// raw is every export's bytes, and keys the X-Api-Key that each came with.
	raw  string
	keys []string
}

type span struct {
	name, trace, id, parent string
	failed                  bool
	// attributes include the resource's.
	attributes map[string]string
}

func startCollector(t *testing.T) *collector {
	c := &collector{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var export otlp.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(assert.Must(io.ReadAll(r.Body)), &export))
		c.keep(&export, r.Header.Get("X-Api-Key"))
	})
	routes.HandleFunc("POST /json/v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var export otlp.ExportTraceServiceRequest
		assert.Equal(t, "the content type", r.Header.Get("Content-Type"), "application/json")
		assert.NoError(t, protojson.Unmarshal(assert.Must(io.ReadAll(r.Body)), &export)) // It misreads the ids, which OTLP writes in hex.
		c.keep(&export, r.Header.Get("X-Api-Key"))
	})
	overHTTP, overGRPC, listener := httptest.NewServer(routes), grpc.NewServer(), assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	otlp.RegisterTraceServiceServer(overGRPC, c)
	go func() { _ = overGRPC.Serve(listener) }()
	t.Cleanup(overHTTP.Close)
	t.Cleanup(overGRPC.Stop)
	c.httpURL, c.grpcURL = overHTTP.URL, "http://"+listener.Addr().String()
	return c
}

func (c *collector) Export(ctx context.Context, export *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.keep(export, strings.Join(metadata.ValueFromIncomingContext(ctx, "x-api-key"), ""))
	return &otlp.ExportTraceServiceResponse{}, nil
}

func (c *collector) keep(export *otlp.ExportTraceServiceRequest, key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw, c.keys = c.raw+string(assert.Must(proto.Marshal(export))), append(c.keys, key)
	for _, resource := range export.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, span{
					name: s.Name, trace: hex.EncodeToString(s.TraceId), id: hex.EncodeToString(s.SpanId), parent: hex.EncodeToString(s.ParentSpanId),
					failed: s.Status.GetCode() == spans.Status_STATUS_CODE_ERROR, attributes: byKey(slices.Concat(resource.Resource.Attributes, s.Attributes)),
				})
			}
		}
	}
}

func byKey(attributes []*common.KeyValue) map[string]string {
	texts := map[string]string{}
	for _, attribute := range attributes {
		texts[attribute.Key] = attribute.Value.GetStringValue()
		if number, ok := attribute.Value.Value.(*common.AnyValue_IntValue); ok {
			texts[attribute.Key] = strconv.FormatInt(number.IntValue, 10)
		}
	}
	return texts
}

// named returns the spans whose name starts so, in the order of their arrival.
func (c *collector) named(prefix string) []span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.spans), func(s span) bool { return !strings.HasPrefix(s.name, prefix) })
}

func (c *collector) received() (raw string, keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.raw, slices.Compact(slices.Clone(c.keys))
}

// header is the traceparent that makes the span the parent.
func (s span) header() string { return "00-" + s.trace + "-" + s.id + "-01" }
