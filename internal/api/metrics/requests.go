package metrics

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/tracing"
)

// Requests observes the requests of a handler that ends in an [http.ServeMux], by their
// pattern. It leaves A2A calls alone, which [Metrics.Call] observes.
func (m *Metrics) Requests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; r.Method == http.MethodPost && (path == "/a2a" || strings.HasPrefix(path, "/a2a/") || strings.HasPrefix(path, "/agents/")) {
			next.ServeHTTP(w, r)
			return
		}
		began, answer := time.Now(), &statusWriter{ResponseWriter: w}
		next.ServeHTTP(answer, r)
		route := r.Pattern
		if route == "" || route == "/" {
			route = "unknown"
		}
		status := cmp.Or(answer.status, http.StatusOK)
		tracing.Answered(r.Context(), status)
		if !strings.Contains(route, "/rest/") { // HTTP+JSON has calls that are no POST.
			m.requests.of(answered{route, status}).observe(time.Since(began))
		}
	})
}

// statusWriter notes the status, which stays zero if the handler set none.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap serves [http.ResponseController].
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
