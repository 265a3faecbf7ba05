package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
)

// filter is the form that selects deliveries, or events to replay.
type filter struct {
	admin.Filter
	Outcome, Host string
	Delivered     bool
}

func filterIn(form url.Values) filter {
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	f := filter{
		Filter:  admin.Filter{Agent: field("agent"), Task: field("task"), Webhook: field("webhook"), Since: field("since"), Until: field("until")},
		Outcome: field("outcome"), Host: field("host"), Delivered: field("delivered") != "",
	}
	if address, err := url.Parse(f.Host); err == nil && address.Host != "" {
		f.Host = address.Host // The rest of a URL may hold a secret.
	}
	return f
}

func (f filter) query() url.Values {
	query := url.Values{
		"agent": {f.Agent}, "task": {f.Task}, "webhook": {f.Webhook}, "since": {f.Since}, "until": {f.Until},
		"outcome": {f.Outcome}, "host": {f.Host},
	}
	if f.Delivered {
		query.Set("delivered", "on")
	}
	return query
}

// At returns the address of a route with this filter.
func (f filter) At(route string) string { return addressOf(route, f.query()) }

// agentID returns the agent that a resolved filter is limited to, or "".
func (f filter) agentID() string { return cmp.Or(f.Agent, db.AgentOf(f.Task), db.AgentOf(f.Webhook)) }

func (c *Console) resolve(ctx context.Context, typed filter) (f filter, err error) {
	f = typed
	f.Filter, err = c.admin.Resolve(ctx, f.Filter)
	if err != nil {
		return typed, err
	}
	return f, nil
}

// around returns the filter for the day that text names, or for the minutes around its time.
func (c *Console) around(ctx context.Context, text string) (f filter, isTime bool) {
	const margin = 5 * time.Minute
	f, _ = c.resolve(ctx, filter{Filter: admin.Filter{Since: text}})
	at, err := time.Parse(admin.FilterTime, f.Since)
	since, until := at.Add(-margin), at.Add(margin)
	if slices.Contains([]string{at.Format(time.DateOnly), "today", "yesterday"}, strings.ToLower(text)) {
		since, until = at, at.AddDate(0, 0, 1)
	}
	f.Since, f.Until = since.Format(admin.FilterTime), until.Format(admin.FilterTime)
	return f, err == nil
}

// filteredPage is a filter's form, and either what it found or why it was refused.
type filteredPage[Found any] struct {
	Filter        filter
	CSRF, Problem string
	Found         Found
}

// filtered serves a page with a filter's form. The form is posted, and only what it resolves to
// reaches the address, so a secret that is pasted by mistake stays out of the browser's history.
func filtered[Found any](c *Console, name string, find func(*request, filter) (Found, error)) handlerFunc {
	return func(w http.ResponseWriter, r *request) (err error) {
		_ = r.ParseForm() // What cannot be read is left out, as the form then shows.
		page, status := filteredPage[Found]{CSRF: r.session.ID}, http.StatusOK
		page.Filter, err = c.resolve(r.Context(), filterIn(r.Form))
		if err == nil && r.Method == http.MethodPost {
			http.Redirect(w, r.Request, page.Filter.At("/"+name), http.StatusSeeOther)
			return nil
		} else if err == nil {
			page.Found, err = find(r, page.Filter)
		}
		if err != nil {
			refusal, _ := apierr.Of(err)
			if refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusNotFound {
				return err
			}
			page.Problem, status = sentence(refusal.Message), refusal.Status
		}
		return render(c, w, r, status, name, page)
	}
}
