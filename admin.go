package a2apush

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/a2apush/a2apush/internal/admin"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/push"
)

type adminPart struct {
	admin *admin.Service
}

// observers feed the metrics.
type observers struct {
	batch    func(took time.Duration, commits int)
	attempt  func(push.Observation)
	call     func(method string, code int, took time.Duration)
	requests func(http.Handler) http.Handler
}

func (s *Server) newObservers() observers {
	return observers{requests: func(handler http.Handler) http.Handler { return handler }}
}

func (s *Server) wireAdmin(_ context.Context, _, router httpapi.Router) (err error) {
	token := s.options.AdminToken
	if token == "" {
		if token, _, err = keptSecret(s.options.Data, AdminTokenFile, newAdminToken); err != nil {
			return fmt.Errorf("cannot keep an admin token in the data folder (give one as --admin-token, or another --data): %w", err)
		}
	}
	s.admin = admin.New(admin.Options{Token: token, Registry: s.registry, Tasks: s.tasks, Pusher: s.pusher, Keys: s.keys})
	s.admin.Routes(router)
	s.wireConsole(router)
	return nil
}

func newAdminToken() string { return "a2aadmin_" + rand.Text() + rand.Text() }
