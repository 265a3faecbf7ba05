package otlp

import (
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"golang.org/x/time/rate"
)

// logQuietly sends the SDK's complaints to the server's log. Left alone, the SDK prints a line
// for every batch that fails, and prints a header's value when it cannot read it.
func logQuietly(logger *slog.Logger) {
	otel.SetLogger(logr.New(messagesOnly{logger}))
	seldom, secrets := &rate.Sometimes{Interval: time.Minute}, headerSecrets()
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() {
			logger.Warn("tracing failed; this is logged once a minute at most", "error", secrets.Replace(err.Error()))
		})
	}))
}

// headerSecrets hides the values of the exporter's headers, which a collector may quote when it refuses them.
func headerSecrets() *strings.Replacer {
	const shortestSecret = 8
	var pairs []string
	_, headers := setting("HEADERS")
	for header := range strings.SplitSeq(headers, ",") {
		_, escaped, _ := strings.Cut(header, "=")
		value, _ := url.PathUnescape(escaped) // The exporter does not send one that cannot be read.
		for part := range strings.FieldsSeq(value) {
			if len(part) >= shortestSecret {
				pairs = append(pairs, part, "[hidden]")
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// messagesOnly logs which step of reading the variables failed, and leaves out their text.
type messagesOnly struct{ logger *slog.Logger }

func (m messagesOnly) Error(_ error, step string, _ ...any) {
	m.logger.Warn("an OTEL_ variable cannot be used", "step", step)
}

func (messagesOnly) Init(logr.RuntimeInfo)            {}
func (messagesOnly) Enabled(int) bool                 { return false }
func (messagesOnly) Info(int, string, ...any)         {}
func (m messagesOnly) WithValues(...any) logr.LogSink { return m }
func (m messagesOnly) WithName(string) logr.LogSink   { return m }
