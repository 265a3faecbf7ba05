package httpapi

import (
	"net/http"
	"time"
)

// ReadTimer is a server's ReadTimeout for the rest of one body, as a clock that can be stopped.
// Leave it paused once the body is read: a deadline that passes later would end the request.
type ReadTimer struct {
	control *http.ResponseController // nil if the server has no timeout
	left    time.Duration
	since   time.Time
}

// NewReadTimer returns a timer that is running.
func NewReadTimer(w http.ResponseWriter, r *http.Request) *ReadTimer {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok || server.ReadTimeout <= 0 {
		return &ReadTimer{}
	}
	return &ReadTimer{http.NewResponseController(w), server.ReadTimeout, time.Now()}
}

// Pause stops a running timer.
func (t *ReadTimer) Pause() {
	t.left -= time.Since(t.since)
	t.setDeadline(time.Time{})
}

// Resume gives the client the time that it had left.
func (t *ReadTimer) Resume() {
	t.since = time.Now()
	t.setDeadline(t.since.Add(t.left))
}

func (t *ReadTimer) setDeadline(at time.Time) {
	if t.control != nil {
		_ = t.control.SetReadDeadline(at) // If the writer cannot, the server's own deadline stands.
	}
}
