// Package otlp exports spans as the standard OTEL_ variables say. Only the command imports it, so a
// program that uses the library links neither the SDK nor an exporter.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// flushPatience is how long a collector may hold up the end of the process.
const flushPatience = 3 * time.Second

// Start returns the provider that the environment asks for, and the function that sends its last
// spans. A setting that cannot be used is logged and turns the export off. It does not stop the
// server, because these variables are often set for a whole cluster.
func Start(ctx context.Context, version string, logger *slog.Logger) (provider trace.TracerProvider, flush func()) {
	exporter, err := newExporter(ctx, logger)
	if err != nil {
		logger.Warn("spans are not exported", "error", err)
	}
	if exporter == nil || err != nil {
		return noop.NewTracerProvider(), func() {}
	}
	// An error comes with the attributes that could be read, and the SDK reports it when it reads them again.
	service, _ := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "a2apush"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	// The batcher drops spans when its queue is full, so no request ever waits for the collector.
	spans := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return spans, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		defer cancel()
		if spans.Shutdown(ctx) != nil {
			logger.Warn("the collector did not take the last spans in time")
		}
	}
}

// newExporter returns nil if no export is asked for.
func newExporter(ctx context.Context, logger *slog.Logger) (sdktrace.SpanExporter, error) {
	wanted := strings.FieldsFunc(word(os.Getenv("OTEL_TRACES_EXPORTER")), func(c rune) bool { return c == ',' || c == ' ' })
	_, endpoint := setting("ENDPOINT")
	switch {
	case word(os.Getenv("OTEL_SDK_DISABLED")) == "true" || slices.Contains(wanted, "none") || len(wanted) == 0 && endpoint == "":
		return nil, nil
	case len(wanted) > 0 && !slices.Contains(wanted, "otlp"):
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", strings.Join(wanted, ","))
	}
	if err := completeEndpoint(); err != nil {
		return nil, err
	}
	logQuietly(logger)
	switch name, protocol := setting("PROTOCOL"); word(protocol) {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http", "http/protobuf":
		return otlptracehttp.New(ctx, otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf))
	case "http/json":
		return otlptracehttp.New(ctx, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))
	default:
		return nil, fmt.Errorf("%s must be http/protobuf, http/json or grpc, not %q", name, protocol)
	}
}

// completeEndpoint gives a scheme to an endpoint like collector:4317, which the exporters would
// misread. As the specification says for gRPC, it gets TLS unless the INSECURE variable is true.
func completeEndpoint() error {
	name, endpoint := setting("ENDPOINT")
	if endpoint == "" {
		return nil
	}
	if _, insecure := setting("INSECURE"); !strings.Contains(endpoint, "://") {
		scheme := "https://"
		if word(insecure) == "true" {
			scheme = "http://"
		}
		endpoint = scheme + endpoint
	}
	if parsed, err := url.Parse(endpoint); err != nil || cmp.Or(parsed.Host, parsed.Path) == "" {
		return errors.New(name + " must be a URL like http://collector:4318")
	}
	return os.Setenv(name, endpoint)
}

// setting returns the exporter's variable that ends in suffix. The one for traces outranks the general one.
func setting(suffix string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		value = strings.TrimSpace(os.Getenv(name))
		if value != "" {
			break
		}
	}
	return name, value
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
