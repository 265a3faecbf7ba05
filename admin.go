package a2apush

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/a2apush/a2apush/internal/admin"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/metrics"
	"github.com/a2apush/a2apush/push"
)

type adminPart struct {
	admin   *admin.Service
	metrics *metrics.Metrics
}

// observers feed the metrics.
type observers struct {
	batch    func(took time.Duration, commits int)
	attempt  func(push.Observation)
	call     func(method string, code int, took time.Duration)
	requests func(http.Handler) http.Handler
}

func (s *Server) newObservers() observers {
	s.metrics = metrics.New(Version())
	return observers{batch: s.metrics.Batch, attempt: s.metrics.Attempt, call: s.metrics.Call, requests: s.metrics.Requests}
}

func (s *Server) wireAdmin(_ context.Context, _, router httpapi.Router) (err error) {
	token := s.options.AdminToken
	if token == "" {
		if token, _, err = keptSecret(s.options.Data, AdminTokenFile, newAdminToken); err != nil {
			return fmt.Errorf("cannot keep an admin token in the data folder (give one as --admin-token, or another --data): %w", err)
		}
	}
	s.admin = admin.New(admin.Options{
		Token: token, Version: Version(), Attempts: s.metrics.Attempts,
		DB: s.db, Inbox: s.inbox, Reach: s.reach, Proofs: s.proofs, Registry: s.registry, Tasks: s.tasks, Pusher: s.pusher, Keys: s.keys,
	})
	s.admin.Routes(router)
	s.metrics.State(s.db.Ping, s.admin.Overview)
	scrape := s.metrics.Handler()
	router.Handle("GET /metrics", s.admin.Guard(func(w http.ResponseWriter, r *http.Request) error {
		scrape.ServeHTTP(w, r)
		return nil
	}))
	s.wireConsole(router, token)
	return nil
}

func newAdminToken() string { return "a2aadmin_" + rand.Text() + rand.Text() }
