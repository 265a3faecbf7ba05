package tasklog

import (
	"context"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
)

// Most contexts are made for one task and never get another. That task, the founder, is therefore
// left out of its context's list, where each status would move it. It is found by its entry in the
// directory instead, which is written once.

func founderShelf(contextID string) string { return "task:f:" + db.Digest(contextID) + ":" }

// founder returns the task for which the query's context was made, if the query selects it.
// The query must name an agent.
func (q Query) founder(ctx context.Context, database *db.DB) (*Task, error) {
	if q.ContextID == "" {
		return nil, nil
	}
	places, err := database.List(ctx, db.Shared(q.AgentID), db.Page{Prefix: founderShelf(q.ContextID), Limit: 1})
	if err != nil || len(places) == 0 {
		return nil, err
	}
	// The read finds nothing if the founder is another agent's.
	task, err := Heads.Read(ctx, database, q.AgentID, places[0][db.StampLength:])
	if err != nil || !q.matches(task) || !slices.Contains(q.Scopes, task.Scope) {
		return nil, err
	}
	return task, nil
}

// placesAfter returns the task's place in its lists if a page that starts after the given place
// can hold it. A nil task has none.
func (t *Task) placesAfter(after string) []string {
	if t == nil || after != "" && t.listPlace() >= after {
		return nil
	}
	return []string{t.listPlace()}
}
