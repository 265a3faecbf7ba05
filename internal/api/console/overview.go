package console

import (
	"strings"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/platform/registry"
)

type overviewPage struct {
	admin.Overview
	Pending, Approved int64
	Attempts, Backlog chart
	Troubled          list[webhook]
	URL               string
	Upstreams         []upstream
}

// Unused reports whether nothing has happened on the installation yet.
func (p overviewPage) Unused() bool {
	return p.Pending+p.Approved+p.Attempts.Delivered == 0 && p.Node.Delivered == 0 && len(p.Troubled.Rows) == 0
}

func (c *Console) overview(r *request) (page overviewPage, err error) {
	if page.Overview, err = c.admin.Overview(r.Context()); err != nil {
		return page, err
	}
	page.URL, page.Pending, page.Approved = c.options.URL, page.Agents[registry.Pending], page.Agents[registry.Approved]
	buckets, err := c.buckets(r.Context(), page.Overview)
	if err != nil {
		return page, err
	}
	page.Attempts, page.Backlog = attemptsChart(buckets), backlogChart(buckets)
	for _, health := range c.admin.Upstreams(r.Context()) {
		page.Upstreams = append(page.Upstreams, upstream{health})
	}
	page.Troubled, err = c.glimpseWebhooks(r.Context(), admin.WebhookFilter{Troubled: true})
	return page, err
}

// sections returns the navigation. While the store is away it has no counts.
func (c *Console) sections(r *request) []section {
	overview, _ := c.admin.Overview(r.Context())
	entry := func(label, route string, count int64, tone tone) section {
		current := r.URL.Path == Root+route || route != "" && strings.HasPrefix(r.URL.Path, Root+route+"/")
		return section{link{label, Root + route, current}, count, tone}
	}
	return []section{
		entry("Overview", "", 0, plain),
		entry("Registrations", "/registrations", overview.Agents[registry.Pending], info),
		entry("Agents", "/agents", 0, plain),
		entry("Tasks", "/tasks", 0, plain),
		entry("Deliveries", "/deliveries", 0, plain),
		entry("Webhooks", "/webhooks", overview.TroubledWebhooks, warn),
		entry("Dead letters", "/dead-letters", overview.DeadLetters, bad),
	}
}
