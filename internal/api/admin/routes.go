package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/httpapi"
)

// Prefix is the start of every route of the admin API.
const Prefix = "/admin/v1"

// Routes adds the admin API to a router.
func (s *Service) Routes(router httpapi.Router) {
	for pattern, handler := range map[string]httpapi.Handler{
		"POST /agents":              answer(http.StatusCreated, withBody(s.CreateAgent)),
		"GET /agents":               ok(paged(s.listAgents)),
		"GET /agents/{id}":          ok(byID(s.Agent)),
		"DELETE /agents/{id}":       ok(byID(s.DeleteAgent)),
		"POST /agents/{id}/approve": ok(byID(s.Approve)),
		"POST /agents/{id}/decline": ok(byID(s.Decline)),
		"POST /agents/{id}/pause":   ok(byID(s.Pause)),
		"POST /agents/{id}/resume":  ok(byID(s.Resume)),

		"GET /agents/{id}/limits":  ok(byID(s.Limits)),
		"POST /agents/{id}/limits": ok(s.setLimits),

		"POST /agents/{id}/tokens":                answer(http.StatusCreated, byID(s.IssueToken)),
		"POST /agents/{id}/tokens/{token}/revoke": ok(s.revokeToken),

		"POST /agents/{id}/changes": ok(s.publishOne),
		"POST /changes":             ok(s.publishMany),

		"GET /agents/{id}/tasks":  ok(paged(s.listAgentTasks)),
		"GET /tasks":              ok(paged(s.listTasks)),
		"GET /tasks/{id}":         ok(byID(s.Task)),
		"GET /tasks/{id}/events":  ok(paged(s.listTaskEvents)),
		"POST /tasks/{id}/cancel": ok(byID(s.CancelTask)),

		"GET /overview":    ok(plain(s.Status)),
		"GET /lookup/{id}": ok(byID(s.Lookup)),

		"GET /webhooks":              ok(paged(s.listWebhooks)),
		"GET /webhooks/{id}":         ok(paged(s.showWebhook)),
		"POST /webhooks/{id}/replay": ok(byID(s.ReplayWebhook)),
		"POST /webhooks/{id}/skip":   ok(s.skip),

		"GET /deliveries":      ok(paged(s.listDeliveries)),
		"GET /deliveries/{id}": ok(byID(s.Event)),
		"POST /replay":         serveBulk(s.Replay),

		"GET /dead-letters":               ok(paged(s.listDeadLetters)),
		"GET /dead-letters/{id}":          ok(byID(s.DeadLetter)),
		"POST /dead-letters/{id}/replay":  ok(byID(s.ReplayDeadLetter)),
		"POST /dead-letters/{id}/discard": ok(byID(s.DiscardDeadLetter)),
		"POST /dead-letters/discard":      serveBulk(s.Discard),

		"GET /backup":       s.serveBackup,
		"GET /keys":         ok(plain(s.Keys)),
		"POST /keys/rotate": ok(plain(s.RotateKey)),
	} {
		router.Handle(strings.Replace(pattern, " ", " "+Prefix, 1), s.Guard(handler))
	}
}

// Guard lets only requests that bear the admin token through.
func (s *Service) Guard(handler httpapi.Handler) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.Authorized(r, httpapi.BearerToken(r)) {
			return apierr.Unauthenticated("this needs the admin token: send Authorization: Bearer TOKEN")
		}
		return handler(w, r)
	}
}

func (s *Service) listAgents(r *http.Request, page Page) (AgentPage, error) {
	return s.Agents(r.Context(), AgentFilter{param(r, "status"), param(r, "q")}, page)
}

func (s *Service) revokeToken(_ http.ResponseWriter, r *http.Request) (Done, error) {
	return s.RevokeToken(r.Context(), r.PathValue("id"), r.PathValue("token"))
}

func (s *Service) publishOne(w http.ResponseWriter, r *http.Request) (Published, error) {
	change, err := httpapi.Read[Change](w, r)
	if err != nil {
		return Published{}, err
	}
	change.AgentID, change.IdempotencyKey = r.PathValue("id"), cmp.Or(r.Header.Get("Idempotency-Key"), change.IdempotencyKey)
	return s.Publish(r.Context(), change)
}

func (s *Service) publishMany(w http.ResponseWriter, r *http.Request) (BatchResult, error) {
	body, err := httpapi.Body(w, r, MaxBatchBytes)
	if err != nil {
		return BatchResult{}, err
	}
	batch, err := httpapi.Decode[Batch](body)
	if err != nil {
		return BatchResult{}, err
	}
	return s.PublishAll(r.Context(), batch)
}

func (s *Service) listWebhooks(r *http.Request, page Page) (WebhookPage, error) {
	filter := WebhookFilter{Agent: param(r, "agent", "agentid")}
	if text := param(r, "troubled"); text != "" {
		var err error
		if filter.Troubled, err = strconv.ParseBool(text); err != nil {
			return WebhookPage{}, apierr.Invalid("troubled", "must be true or false")
		}
	}
	return s.Webhooks(r.Context(), filter, page)
}

func (s *Service) showWebhook(r *http.Request, page Page) (WebhookDetail, error) {
	return s.Webhook(r.Context(), r.PathValue("id"), page)
}

func (s *Service) listDeadLetters(r *http.Request, page Page) (DeadLetterPage, error) {
	return s.DeadLetters(r.Context(), DeadLetterFilter{param(r, "agent", "agentid"), param(r, "webhook", "webhookid")}, page)
}

// An endpoint turns a request into a view.
type endpoint[View any] = func(http.ResponseWriter, *http.Request) (View, error)

func ok[View any](call endpoint[View]) httpapi.Handler { return answer(http.StatusOK, call) }

func answer[View any](status int, call endpoint[View]) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		view, err := call(w, r)
		return httpapi.AnswerOr(w, status, view, err)
	}
}

func plain[View any](call func(context.Context) (View, error)) endpoint[View] {
	return func(_ http.ResponseWriter, r *http.Request) (View, error) { return call(r.Context()) }
}

func byID[View any](call func(context.Context, string) (View, error)) endpoint[View] {
	return func(_ http.ResponseWriter, r *http.Request) (View, error) {
		return call(r.Context(), r.PathValue("id"))
	}
}

func withBody[Body, View any](call func(context.Context, Body) (View, error)) endpoint[View] {
	return func(w http.ResponseWriter, r *http.Request) (view View, err error) {
		body, err := httpapi.Read[Body](w, r)
		if err != nil {
			return view, err
		}
		return call(r.Context(), body)
	}
}

func paged[View any](call func(*http.Request, Page) (View, error)) endpoint[View] {
	return func(_ http.ResponseWriter, r *http.Request) (view View, err error) {
		page := Page{Token: param(r, "pagetoken")}
		if size := param(r, "pagesize"); size != "" {
			if page.Size, err = strconv.Atoi(size); err != nil {
				return view, errPageSize()
			}
		}
		return call(r, page)
	}
}

// param returns a query parameter whose name, in lower case and without underscores, is one of names.
func param(r *http.Request, names ...string) string {
	for name, values := range r.URL.Query() {
		if slices.Contains(names, strings.ReplaceAll(strings.ToLower(name), "_", "")) {
			return strings.TrimSpace(values[0])
		}
	}
	return ""
}
