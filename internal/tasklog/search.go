package tasklog

import (
	"context"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
)

// searchBudget is how many tasks a search looks at before it returns a page that is not full.
// Only filters that no one index serves need more than a page.
const searchBudget = 1000

// Query selects tasks for the operator. An empty field selects all.
type Query struct {
	AgentID string
	// Scopes are those of the agent that are searched.
	Scopes    []string
	State     sdk.TaskState
	Upstream  string
	ContextID string

	PageToken string
	PageSize  int
}

// States lists every state that a task can be in.
func States() []sdk.TaskState { return slices.Clone(states[:]) }

func (q Query) states() []sdk.TaskState {
	if q.State == sdk.TaskStateUnspecified {
		return states[:]
	}
	return []sdk.TaskState{q.State}
}

// agentLists returns the agent's own lists that hold the query's tasks.
func (q Query) agentLists() []string { return q.listsIn(q.states()) }

func (q Query) listsIn(states []sdk.TaskState) (lists []string) {
	for _, scope := range q.Scopes {
		lists = append(lists, stateLists(listOf(scope, q.ContextID), states)...)
	}
	return lists
}

// shelves returns the lists of the directory that hold the query's tasks among the fewest others.
func (q Query) shelves() (shelves []string) {
	switch {
	case q.ContextID != "":
		return []string{founderShelf(q.ContextID), contextShelf(q.ContextID)}
	case q.Upstream != "" && (q.State == sdk.TaskStateUnspecified || q.State == sdk.TaskStateCompleted):
		return []string{upstreamShelf(q.Upstream)}
	}
	for _, state := range q.states() {
		shelves = append(shelves, shelfOf(state))
	}
	return slices.Compact(shelves)
}

func (q Query) ranges(after string, limit int) (ranges []store.Range) {
	add := func(owner string, lists []string) {
		for _, list := range lists {
			ranges = append(ranges, db.Page{Prefix: list, After: after, Limit: limit, Reverse: true}.Of(owner))
		}
	}
	if q.AgentID != "" {
		add(q.AgentID, q.agentLists())
		return ranges
	}
	shelves := q.shelves()
	for partition := range store.Partitions {
		add(store.SharedOwner(partition), shelves)
	}
	return ranges
}

func (q Query) matches(task *Task) bool {
	return task.Visible() && slices.Contains(q.states(), task.State) && (q.Upstream == "" || q.Upstream == task.Upstream)
}

// Search returns a page of tasks and the next page's token, at a cost that does not grow with the
// store. All agents' tasks come by when they began, and one agent's by their latest status.
func Search(ctx context.Context, database *db.DB, q Query) (tasks []*Task, next string, err error) {
	after, err := parsePageToken(q.PageToken)
	if err != nil {
		return nil, "", err
	}
	listed := map[string]bool{} // A task that changes during the search can be in two lists.
	for batch, seen := q.PageSize, 0; ; batch = max(batch, searchBudget/4) {
		places, more, err := q.scan(ctx, database, after, batch)
		if err != nil {
			return nil, "", err
		}
		heads, err := readHeads(ctx, database, places)
		if err != nil {
			return nil, "", err
		}
		for _, place := range places {
			if task := heads[place[db.StampLength:]]; q.matches(task) && !listed[task.ID] {
				if len(tasks) == q.PageSize {
					return tasks, pageToken(after), nil
				}
				tasks, listed[task.ID] = append(tasks, task), true
			}
			after = place
		}
		seen += len(places)
		if !more {
			return tasks, "", nil
		}
		if len(tasks) == q.PageSize || seen >= searchBudget {
			return tasks, pageToken(after), nil
		}
	}
}

// scan merges the query's lists into its next places.
func (q Query) scan(ctx context.Context, database *db.DB, after string, limit int) (places []string, more bool, err error) {
	if q.AgentID != "" {
		founder, err := q.founder(ctx, database)
		if err != nil {
			return nil, false, err
		}
		places = founder.placesAfter(after)
	}
	found, err := database.Scan(ctx, q.ranges(after, limit+1)...)
	for _, entry := range slices.Concat(found...) {
		places = append(places, placeIn(entry))
	}
	slices.SortFunc(places, newestFirst)
	return places[:min(len(places), limit)], len(places) > limit, err
}

func readHeads(ctx context.Context, database *db.DB, places []string) (map[string]*Task, error) {
	keys := make([]store.Key, len(places))
	for i, place := range places {
		id := place[db.StampLength:]
		keys[i] = store.Key{Owner: db.AgentOf(id), Name: Heads.Name(id)}
	}
	heads, err := Heads.ReadKeys(ctx, database, keys)
	byID := make(map[string]*Task, len(heads))
	for _, head := range heads {
		byID[head.ID] = head
	}
	return byID, err
}

// Count returns how many of one agent's tasks a query selects, whatever their upstream.
func Count(ctx context.Context, database *db.DB, q Query) (total int64, err error) {
	q.Upstream = ""
	founder, err := q.founder(ctx, database)
	if err != nil {
		return 0, err
	}
	if founder != nil {
		total++
	}
	counts, err := database.Counters(ctx, q.AgentID, q.agentLists()...)
	for _, count := range counts {
		total += count
	}
	return total, err
}
