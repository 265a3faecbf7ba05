package console

import (
	"github.com/a2apush/a2apush/internal/api/endpoints"
)

type endpointsPage struct {
	Agent agentName
	endpoints.List
}

// endpoints has a page of its own, which does not update itself, because each sum reads many webhooks.
func (c *Console) endpoints(r *request) (page endpointsPage, err error) {
	agent, err := c.options.Registry.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return page, err
	}
	page.Agent = agentName{agent.ID, agent.Name}
	page.List, err = c.options.Endpoints.Of(r.Context(), agent.ID)
	return page, err
}
