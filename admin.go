package a2apush

import (
	"context"
	"net/http"
	"time"

	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/registry"
	"github.com/a2apush/a2apush/push"
)

type adminPart struct{}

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

func (s *Server) wireAdmin(_ context.Context, _, admin httpapi.Router) error {
	admin.Handle("POST /admin/v1/agents", func(w http.ResponseWriter, r *http.Request) error {
		application, err := httpapi.Read[registry.Application](w, r)
		if err != nil {
			return err
		}
		registration, err := s.registry.Create(r.Context(), application)
		if err != nil {
			return err
		}
		return httpapi.Answer(w, http.StatusCreated, registration)
	})
	return nil
}
