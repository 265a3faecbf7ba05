package admin

import (
	"context"
	"strings"
	"time"
)

// FilterTime is the layout, in UTC, of the times in a resolved [Filter].
const FilterTime = "2006-01-02 15:04:05.999"

// Resolve checks a filter, and returns it with ids for names and dates for distances, so that it
// selects the same when it is used later.
func (s *Service) Resolve(ctx context.Context, filter Filter) (Filter, error) {
	selected, err := s.selection(ctx, filter)
	if err != nil {
		return filter, err
	}
	date := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return at.UTC().Format(FilterTime)
	}
	resolved := Filter{Task: selected.Task, Webhook: selected.Webhook, Since: date(selected.Since), Until: date(selected.Until)}
	if strings.TrimSpace(filter.Agent) != "" {
		resolved.Agent = selected.Agent
	}
	return resolved, nil
}
