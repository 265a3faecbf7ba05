// Package tracing tests that a caller's trace reaches the upstream, each push and a collector, and
// that the dashboard reads what the server exports.
package tracing
