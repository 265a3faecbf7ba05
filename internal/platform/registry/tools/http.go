package tools

import (
	"net/http"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

// Routes serves the tools over plain HTTP.
func (b *Box) Routes(router httpapi.Router) {
	router.Handle("POST /v1/agents/register", func(w http.ResponseWriter, r *http.Request) error {
		return b.serve(w, r, &auth.Caller{Address: b.callers.Proxies.ClientAddress(r)}, registry.RegisterSkill, http.StatusCreated)
	})
	router.Handle("POST /v1/tools/{name}", func(w http.ResponseWriter, r *http.Request) error {
		caller, err := b.callers.Caller(r)
		if err != nil {
			return err
		}
		return b.serve(w, r, &caller, r.PathValue("name"), http.StatusOK)
	})
}

func (b *Box) serve(w http.ResponseWriter, r *http.Request, caller *auth.Caller, name string, status int) error {
	arguments, err := httpapi.Body(w, r, limits.SmallWork)
	if err != nil {
		return err
	}
	answer, err := b.Call(r.Context(), caller, name, arguments)
	return httpapi.AnswerOr(w, status, answer, err)
}
