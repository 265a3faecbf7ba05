// Package console is the operator's web console: pages that are rendered on the server from
// the admin service's views, and that lead from "why did this agent not get its push?" to
// the answer and the fix. Everything it serves is embedded, and every page works without
// JavaScript.
package console

import (
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/api/endpoints"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/keyring"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

const (
	// Root is the path of the overview, and the start of all others.
	Root = "/console"

	maxFormBytes = 16 << 10
	policy       = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed static templates
var files embed.FS

// Options are what a [Console] works with.
type Options struct {
	Admin     *admin.Service
	Endpoints *endpoints.Service
	// Registry gives agents' names.
	Registry *registry.Registry
	// Keys seals session cookies, which hold only while Token is the admin token.
	Keys  *keyring.Keyring
	Token string
	DB    *db.DB
	// URL is where agents reach the server, for the hints on empty pages.
	URL string
}

// Console serves the pages.
type Console struct {
	options Options
	admin   *admin.Service
	pages   map[string]*template.Template
	tally   tally
	origins http.CrossOriginProtection
}

// New returns a console.
func New(options Options) *Console {
	return &Console{options: options, admin: options.Admin, pages: parsePages(options.DB.Now)}
}

// Routes adds the console to a mux, and leads there from its root.
func (c *Console) Routes(mux *http.ServeMux) {
	handle := func(method, route string, handler handlerFunc) { mux.Handle(method+" "+Root+route, c.serve(handler)) }
	mux.Handle("GET /{$}", http.RedirectHandler(Root, http.StatusFound))
	handle(http.MethodGet, "/static/{file}", serveFile)
	handle(http.MethodGet, "/sign-in", c.askForToken)
	handle(http.MethodPost, "/sign-in", c.signIn)
	handle(http.MethodPost, "/sign-out", c.withSession(c.signOut))

	deliveries, replay := filtered(c, "deliveries", c.deliveries), filtered(c, "replay", c.dryRun)
	for route, handler := range map[string]handlerFunc{
		"":                       page(c, "overview", c.overview),
		"/search":                c.search,
		"/results":               page(c, "results", c.results),
		"/registrations":         page(c, "registrations", c.registrations),
		"/agents":                page(c, "agents", c.agents),
		"/agents/new":            page(c, "new-agent", newAgentForm),
		"/agents/{id}":           page(c, "agent", c.agent),
		"/agents/{id}/limits":    page(c, "limits", c.limits),
		"/agents/{id}/endpoints": page(c, "endpoints", c.endpoints),
		"/deliveries":            deliveries,
		"/events/{id}":           c.event,
		"/replay":                replay,
		"/runs/{id}":             page(c, "run", c.run),
		"/tasks":                 page(c, "tasks", c.tasks),
		"/tasks/{id}":            page(c, "task", c.task),
		"/tasks/{id}/json":       c.downloadTask,
		"/webhooks":              page(c, "webhooks", c.webhooks),
		"/webhooks/{id}":         page(c, "webhook", c.webhook),
		"/dead-letters":          page(c, "dead-letters", c.deadLetters),
		"/dead-letters/{id}":     page(c, "event", c.deadLetter),
		"/{unknown...}":          noSuchPage,
	} {
		handle(http.MethodGet, route, c.withSession(handler))
	}
	for route, handler := range map[string]handlerFunc{
		"/search":                            c.search,
		"/agents":                            c.submitNewAgent,
		"/agents/{id}/approve":               c.act(changeAgent("approved", c.admin.Approve)),
		"/agents/{id}/decline":               c.act(changeAgent("declined", c.admin.Decline)),
		"/agents/{id}/pause":                 c.act(changeAgent("paused", c.admin.Pause)),
		"/agents/{id}/resume":                c.act(changeAgent("resumed", c.admin.Resume)),
		"/agents/{id}/remove":                c.act(c.removeAgent),
		"/agents/{id}/tokens":                c.act(c.once(c.issueToken)),
		"/agents/{id}/tokens/{token}/revoke": c.act(c.revokeToken),
		"/agents/{id}/limits/{name}":         c.act(c.setLimit),
		"/agents/{id}/limits/{name}/reset":   c.act(c.resetLimit),
		"/tasks/{id}/cancel":                 c.act(c.cancelTask),
		"/webhooks/{id}/replay":              c.act(c.restartWebhook),
		"/webhooks/{id}/skip/{event}":        c.act(c.skipEvent),
		"/dead-letters/{id}/replay":          c.act(onDeadLetter(c, "replayed", ", with the same id and bytes.", c.admin.ReplayDeadLetter)),
		"/dead-letters/{id}/discard":         c.act(onDeadLetter(c, "discarded", ".", c.admin.DiscardDeadLetter)),
		"/deliveries":                        deliveries,
		"/replay":                            replay,
		"/runs/replay":                       c.startRun("replay", c.replayAll),
		"/runs/discard":                      c.startRun("discard", c.discardAll),
		"/{unknown...}":                      noSuchPage,
	} {
		handle(http.MethodPost, route, c.withSession(ownForm(handler)))
	}
}

var errNoSuchPage = apierr.NotFound("page")

func noSuchPage(http.ResponseWriter, *request) error { return errNoSuchPage }

// request is a request and, once it is known, its session.
type request struct {
	*http.Request
	session *session
}

// A handlerFunc answers by itself only when it returns nil.
type handlerFunc = func(http.ResponseWriter, *request) error

func (c *Console) serve(handler handlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, plain *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		plain.Body = http.MaxBytesReader(w, plain.Body, maxFormBytes)
		r := &request{Request: plain}
		if c.origins.Check(plain) != nil {
			c.refuse(w, r, errForeignForm())
		} else if err := handler(w, r); errors.Is(err, errPastEnd) {
			http.Redirect(w, plain, r.with("page", ""), http.StatusSeeOther)
		} else if err != nil {
			c.refuse(w, r, err)
		}
	})
}

func serveFile(w http.ResponseWriter, r *request) error {
	name := path.Join("static", path.Base(r.PathValue("file")))
	if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
		return errNoSuchPage
	}
	http.ServeFileFS(w, r.Request, files, name)
	return nil
}

// back returns the page that the operator is on: a GET's own, or the one that a form names.
func (r *request) back() string {
	if r.Method == http.MethodPost {
		return within(r.PostFormValue("back"))
	}
	return r.URL.RequestURI()
}

// with returns the request's address with one parameter set, or removed if value is empty.
func (r *request) with(name, value string) string { return withParam(*r.URL, name, value) }

func withParam(address url.URL, name, value string) string {
	query := address.Query()
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	address.RawQuery = query.Encode()
	return address.RequestURI()
}

// within returns address if it is a page of the console, and otherwise the overview's.
func within(address string) string { return pageAt(address).RequestURI() }

func pageAt(address string) *url.URL {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(path.Clean(parsed.Path)+"/", Root+"/") {
		return &url.URL{Path: Root}
	}
	return &url.URL{Path: path.Clean(parsed.Path), RawQuery: parsed.RawQuery}
}
