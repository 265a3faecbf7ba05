package console

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/db"
)

// idPattern finds an id or a token among other words, as in a line of a log.
var idPattern = regexp.MustCompile(`(?i)\b[a-z0-9]{3,4}_[0-9a-z]{16}[0-9a-z_]*`)

// search leads to the page of whatever an id or an address names, and otherwise to the results.
// People paste secrets by mistake, so the text never stays in an address, where history keeps it.
func (c *Console) search(w http.ResponseWriter, r *request) error {
	text := admin.Unquoted(r.FormValue("q"))
	id := cmp.Or(idPattern.FindString(text), text)
	if slices.ContainsFunc(strings.Fields(text), func(word string) bool { return admin.Unquoted(word) == admin.Unquoted(c.options.Token) }) {
		return c.tell(w, r, notice{Tone: warn, Before: "That is the admin token, so it was not searched for.", At: Root})
	}
	if address, err := url.Parse(text); err == nil && address.Host != "" {
		text, id = address.Scheme+"://"+address.Host+address.Path, "" // The rest may hold a secret.
	}
	kind, _, _ := strings.Cut(strings.ToLower(id), "_")
	if kind == "evt" && idPattern.FindString(id) == id {
		http.Redirect(w, r.Request, Root+"/events/"+strings.ToLower(id), http.StatusSeeOther) // Its page also says if there is no such event.
		return nil
	}
	match, err := c.admin.Lookup(r.Context(), id)
	address := Root + "/" + string(match.Kind) + "s/" + match.ID
	switch {
	case err != nil && !admin.IsNotFound(err):
		return err
	case err != nil && kind == "a2ap":
		return c.tell(w, r, notice{Tone: info, Before: "That is an agent's token, but no agent here has it.", At: Root})
	case err != nil:
		sealed, err := seal(c, "search:", text)
		if err != nil {
			return err
		}
		address = Root + "/results?for=" + sealed
	}
	http.Redirect(w, r.Request, address, http.StatusSeeOther)
	return nil
}

type resultsPage struct {
	Text     string
	Agents   agentsPage
	Tasks    list[admin.Task]
	Webhooks list[webhook]
	// Around is set if the text is a time, and Deliveries are then the attempts around it.
	Around     *filter
	Deliveries deliveryList
	// Agent is set if the text is an id that names a known agent, although its thing was not found.
	Agent agentName
}

// Empty reports whether nothing was found, and nothing is left to search.
func (p resultsPage) Empty() bool {
	return p.Around == nil && len(p.Agents.Agents)+len(p.Tasks.Rows)+len(p.Webhooks.Rows) == 0 && p.Agents.Pager.Next+p.Webhooks.Next == ""
}

// results lists the agents with a name, the tasks with a contextId, the webhooks with a URL and
// the deliveries around a time. A later page is of one of those lists, which the parameter "in" names.
func (c *Console) results(r *request) (page resultsPage, err error) {
	ctx, only := r.Context(), r.FormValue("in")
	text := unseal[string](c, "search:", r.FormValue("for"))
	if text == nil || *text == "" {
		return page, nil
	}
	page.Text = *text
	more := func(in, token string) pager {
		return moreAt("/results", url.Values{"for": {r.FormValue("for")}, "in": {in}, "page": {token}}, token)
	}
	if only == "" || only == "agents" {
		if page.Agents.AgentPage, err = c.admin.Agents(ctx, admin.AgentFilter{Text: page.Text}, r.page()); err != nil {
			return page, err
		}
		page.Agents.Pager = more("agents", page.Agents.NextPageToken)
		if page.Agents.Reach, err = c.reachOf(ctx, page.Agents.Agents); err != nil {
			return page, err
		}
	}
	if only == "" || only == "webhooks" {
		found, err := c.admin.SearchWebhooks(ctx, page.Text, r.page())
		if err != nil {
			return page, err
		}
		if page.Webhooks, err = c.webhookList(ctx, "", found.Webhooks); err != nil {
			return page, err
		}
		page.Webhooks.pager = more("webhooks", found.NextPageToken)
	}
	if only == "" {
		if page.Tasks, err = c.glimpseTasks(ctx, admin.TaskFilter{Context: page.Text}); err != nil {
			return page, err
		}
	}
	if around, isTime := c.around(ctx, page.Text); isTime && only == "" {
		page.Around = &around
		if page.Deliveries, err = c.glimpseDeliveries(ctx, around.Filter); err != nil {
			return page, err
		}
	}
	page.Agent, err = c.nameOf(ctx, db.AgentOf(strings.ToLower(idPattern.FindString(page.Text))))
	return page, err
}
