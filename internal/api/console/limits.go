package console

import (
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/limits"
)

// agentLimit is one of an agent's limits as pages show it.
type agentLimit struct{ admin.Limit }

// Label names the limit.
func (l agentLimit) Label() string { return capitalized(words(string(l.Name))) }

// InBytes reports whether it is a size.
func (l agentLimit) InBytes() bool { return l.Name == limits.StoredBytes }

// Show writes an amount of what it limits.
func (l agentLimit) Show(amount int64) string {
	if l.InBytes() {
		return size(amount)
	}
	return number(amount)
}

// Allowed is the limit that holds for the agent.
func (l agentLimit) Allowed() int64 { return l.Limit.Limit }

// Reached reports whether the agent has used it up.
func (l agentLimit) Reached() bool { return l.Used != nil && *l.Used >= l.Allowed() }

func (c *Console) limitsOf(ctx context.Context, agentID string) (all []agentLimit, err error) {
	found, err := c.admin.Limits(ctx, agentID)
	for _, limit := range found.Limits {
		all = append(all, agentLimit{limit})
	}
	return all, err
}

type limitsPage struct {
	Agent  agentName
	Limits []agentLimit
	CSRF   string
}

func (c *Console) limits(r *request) (page limitsPage, err error) {
	page.CSRF = r.session.ID
	if page.Limits, err = c.limitsOf(r.Context(), r.PathValue("id")); err != nil {
		return page, err
	}
	page.Agent, err = c.nameOf(r.Context(), r.PathValue("id"))
	return page, err
}

// setLimit gives a limit the form's amount, which for a size counts the form's unit.
func (c *Console) setLimit(r *request) (notice, error) {
	amount, err := strconv.ParseFloat(strings.TrimSpace(r.PostFormValue("amount")), 64)
	amount *= float64(max(sizeUnit(r.PostFormValue("unit")), 1))
	if err != nil || math.IsNaN(amount) || math.Abs(amount) > 1<<62 {
		return notice{}, apierr.Invalid("amount", "must be a number")
	}
	return c.changeLimit(r, new(int64(amount)))
}

func (c *Console) resetLimit(r *request) (notice, error) { return c.changeLimit(r, nil) }

func (c *Console) changeLimit(r *request, value *int64) (notice, error) {
	agent, err := c.admin.Agent(r.Context(), r.PathValue("id"))
	if err != nil {
		return notice{}, err
	}
	name, to := r.PathValue("name"), "its default"
	if value != nil {
		to = agentLimit{admin.Limit{Name: limits.Name(name)}}.Show(*value)
	}
	_, err = c.admin.SetLimits(r.Context(), agent.AgentID, admin.LimitChanges{name: value})
	return youDid("set the limit on "+words(name)+" to "+to+" for", agent.Name, agent.Address, ""), err
}
