// Package metrics counts what one node does, for Prometheus. No label holds an id, a URL or
// any other text of a user's, so the number of series is bounded.
package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/push"
)

const prefix = "a2apush_"

var (
	quickBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
	lagBuckets   = []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 30, 120, 600, 3600, 6 * 3600, 24 * 3600}
)

// Metrics are one server's. They share nothing with the process's default registry.
type Metrics struct {
	registry   *prometheus.Registry
	registerer prometheus.Registerer

	calls, requests      *series[answered, timed]
	attempts             *series[attempted, timed]
	lag                  *series[string, prometheus.Observer]
	commits, deadLetters prometheus.Counter
	writes               prometheus.Observer
	delivered, failed    atomic.Uint64
}

// answered is a JSON-RPC method or a route, and its code.
type answered struct {
	name string
	code int
}

type attempted struct {
	profile string
	reason  delivery.Reason
}

// New returns the metrics of a server of the given version.
func New(version string) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registerer = prometheus.WrapRegistererWithPrefix(prefix, m.registry)
	// Stock dashboards read the standard names. The first release had only the prefixed ones.
	for _, names := range []prometheus.Registerer{m.registry, m.registerer} {
		names.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	promauto.With(m.registerer).NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1; its label is the version.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)

	m.calls = m.answers("rpc", "method", "JSON-RPC calls")
	m.requests = m.answers("http", "route", "HTTP requests other than JSON-RPC")
	m.commits = m.counter("store_commits_total", "Commits sent to the store.").WithLabelValues()
	m.deadLetters = m.counter("dead_letters_made_total", "Events that this node has given up on.").WithLabelValues()
	m.writes = m.histogram("store_write_duration_seconds", "Time to write one batch of commits.", quickBuckets).WithLabelValues()

	attempts := m.counter("attempts_total", `Delivery attempts, by why they failed or "delivered".`, "profile", "reason")
	took := m.histogram("attempt_duration_seconds", "Time that an attempt took.", quickBuckets, "profile")
	lag := m.histogram("delivery_lag_seconds", "Time from storing an event to its acknowledgement.", lagBuckets, "profile")
	m.attempts = newSeries(func(a attempted) timed {
		return timed{attempts.WithLabelValues(a.profile, reasonLabel(a.reason)), took.WithLabelValues(a.profile)}
	})
	m.lag = newSeries(func(profile string) prometheus.Observer { return lag.WithLabelValues(profile) })
	for _, profile := range []*push.Profile{push.RegistrationProfile(), push.WatchProfile(), push.HostedProfile()} {
		m.attempts.of(attempted{profile: profile.Name}) // a rate needs the zero before the first delivery
		m.lag.of(profile.Name)
	}
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(m.registerer).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

func (m *Metrics) answers(name, label, what string) *series[answered, timed] {
	count := m.counter(name+"_requests_total", what+" that have ended.", label, "code")
	took := m.histogram(name+"_request_duration_seconds", "Time that "+what+" took, streams included.", quickBuckets, label)
	return newSeries(func(a answered) timed {
		return timed{count.WithLabelValues(a.name, strconv.Itoa(a.code)), took.WithLabelValues(a.name)}
	})
}

// reasonLabel keeps only the class of a status, which a receiver is free to choose.
func reasonLabel(reason delivery.Reason) string {
	if reason == "" {
		return "delivered"
	}
	if status, ok := strings.CutPrefix(string(reason), "http_"); ok {
		return "http_" + status[:1] + "xx"
	}
	return string(reason)
}

// Call observes an A2A call, in any binding. Its code is 0 for a result.
func (m *Metrics) Call(method string, code int, took time.Duration) {
	m.calls.of(answered{method, code}).observe(took)
}

// Attempt observes a delivery attempt.
func (m *Metrics) Attempt(attempt delivery.Observation) {
	m.attempts.of(attempted{attempt.Profile, attempt.Reason}).observe(attempt.Took)
	if attempt.Reason != "" {
		m.failed.Add(1)
		return
	}
	m.delivered.Add(1)
	m.lag.of(attempt.Profile).Observe(max(attempt.Lag, 0).Seconds()) // nodes' clocks differ
}

// DeadLetter counts a dead letter.
func (m *Metrics) DeadLetter() { m.deadLetters.Inc() }

// Batch observes a write to the store.
func (m *Metrics) Batch(took time.Duration, commits int) {
	m.commits.Add(float64(commits))
	m.writes.Observe(took.Seconds())
}

// Attempts returns how many attempts have succeeded and failed since the node started.
func (m *Metrics) Attempts() (delivered, failed uint64) { return m.delivered.Load(), m.failed.Load() }

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
