package console

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/platform/inbox"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

type agentsPage struct {
	admin.AgentPage
	// Reach is how each of the agents can be reached, by id.
	Reach  map[string]reach
	Status string
	Tabs   []link
	Pager  pager
	URL    string
}

func (c *Console) listAgents(r *request, status string) (page agentsPage, err error) {
	page.Status, page.URL = status, c.options.URL
	if page.AgentPage, err = c.admin.Agents(r.Context(), admin.AgentFilter{Status: status}, r.page()); err != nil {
		return page, err
	}
	page.Pager, err = r.pager(len(page.Agents), page.NextPageToken)
	return page, err
}

func (c *Console) registrations(r *request) (agentsPage, error) {
	return c.listAgents(r, string(registry.Pending))
}

func (c *Console) agents(r *request) (agentsPage, error) {
	page, err := c.listAgents(r, r.FormValue("status"))
	if err != nil {
		return page, err
	}
	page.Tabs = r.tabs("status", choice{"", "All"}, choice{"approved", "Approved"}, choice{"pending", "Pending"}, choice{"declined", "Declined"}, choice{"expired", "Expired"})
	page.Reach, err = c.reachOf(r.Context(), page.Agents)
	return page, err
}

func (c *Console) reachOf(ctx context.Context, agents []admin.Agent) (map[string]reach, error) {
	reaches := map[string]reach{}
	for _, agent := range agents {
		detail, err := c.admin.Agent(ctx, agent.AgentID)
		if err != nil && !admin.IsNotFound(err) {
			return nil, err
		}
		reaches[agent.AgentID] = reach{detail.Runtime}
	}
	return reaches, nil
}

type newAgentPage struct{ CSRF, Name, CardURL, MCPURL, Problem string }

func newAgentForm(r *request) (newAgentPage, error) {
	return newAgentPage{CSRF: r.session.ID, Name: r.PostFormValue("name"), CardURL: r.PostFormValue("card_url"), MCPURL: r.PostFormValue("mcp_url")}, nil
}

// submitNewAgent shows the form again, as it was filled in, if one of its fields is refused.
func (c *Console) submitNewAgent(w http.ResponseWriter, r *request) error {
	err := c.act(c.once(c.createAgent))(w, r)
	if refusal, ok := errors.AsType[*apierr.Error](err); ok && refusal.Status == http.StatusBadRequest {
		form, _ := newAgentForm(r)
		form.Problem = sentence(refusal.Message)
		return render(c, w, r, refusal.Status, "new-agent", form)
	}
	return err
}

// reach is an agent's runtime as pages show it.
type reach struct{ inbox.Runtime }

// Way says how the agent learns of a change in its inbox now.
func (r reach) Way() string {
	switch r.Route {
	case inbox.AlwaysOn:
		return "Live stream"
	case inbox.Push:
		return "Callback"
	case inbox.A2APush:
		return "A2A watch task"
	case inbox.Poll:
		return "Polling"
	}
	return "Only when it asks"
}

// LastActive returns when the agent last made a request, or nil.
func (r reach) LastActive() *time.Time {
	if r.LastActiveAt.IsZero() {
		return nil
	}
	return &r.LastActiveAt
}

// agentTabs links an agent's pages, of which the one at the route current is open.
func agentTabs(agentID, current string) (links []link) {
	for _, page := range []choice{{"", "Summary"}, {"/endpoints", "Endpoints"}, {"/limits", "Limits"}} {
		links = append(links, link{page.label, Root + "/agents/" + agentID + page.value, page.value == current})
	}
	return links
}

type agentPage struct {
	Agent       admin.AgentDetail
	Reach       reach
	Findings    []finding
	Webhooks    list[webhook]
	DeadLetters list[deadLetter]
	Tasks       list[admin.Task]
	Deliveries  deliveryList
	Limits      []agentLimit
}

func (c *Console) agent(r *request) (page agentPage, err error) {
	ctx := r.Context()
	if page.Agent, err = c.admin.Agent(ctx, r.PathValue("id")); err != nil {
		return page, err
	}
	id := page.Agent.AgentID
	page.Reach = reach{page.Agent.Runtime}
	if page.Webhooks, err = c.glimpseWebhooks(ctx, admin.WebhookFilter{Agent: id}); err != nil {
		return page, err
	}
	if page.DeadLetters, err = c.glimpseDeadLetters(ctx, admin.DeadLetterFilter{Agent: id}); err != nil {
		return page, err
	}
	if page.Tasks, err = c.glimpseTasks(ctx, admin.TaskFilter{Agent: id}); err != nil {
		return page, err
	}
	if page.Deliveries, err = c.glimpseDeliveries(ctx, admin.Filter{Agent: id}); err != nil {
		return page, err
	}
	if page.Limits, err = c.limitsOf(ctx, id); err != nil {
		return page, err
	}
	const mostFindings = 3
	troubled, _, err := c.listWebhooks(ctx, admin.WebhookFilter{Agent: id, Troubled: true}, admin.Page{Size: mostFindings})
	page.Findings = page.diagnose(troubled.Rows)
	return page, err
}
