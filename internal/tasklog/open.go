package tasklog

import (
	"context"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
)

// CountOpen returns how many of an agent's tasks are unfinished, at the server's endpoint, at all its
// upstreams' and in the given scope.
func CountOpen(ctx context.Context, database *db.DB, agentID, scope string) (open int64, err error) {
	scopes, err := HostedScopes(ctx, database, agentID)
	if err != nil {
		return 0, err
	}
	if !slices.Contains(scopes, scope) {
		scopes = append(scopes, scope)
	}
	counts, err := database.Counters(ctx, agentID, Query{Scopes: scopes}.listsIn(states[:unfinishedStates])...)
	for _, count := range counts {
		open += count
	}
	return open, err
}
