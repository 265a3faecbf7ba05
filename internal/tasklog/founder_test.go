package tasklog

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/embedded"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

// setState gives a task a status at a Unix millisecond. The first status creates the task.
func setState(t *testing.T, node *dbtest.Node, task *Task, state sdk.TaskState, at int64) {
	status := sdk.TaskStatus{State: state, Timestamp: new(time.UnixMilli(at))}
	var event sdk.Event = &sdk.TaskStatusUpdateEvent{Status: status}
	if task.End == 0 {
		event = &sdk.Task{Status: status}
	}
	appendEvents(t, node, task, event)
}

func appendEvents(t testing.TB, node *dbtest.Node, task *Task, events ...sdk.Event) {
	var next Task
	node.Update(func(tx *db.Tx) {
		next = *task
		if err := next.Append(tx, events...); err != nil {
			t.Error(err)
		}
	})
	*task = next
}

func newTask(contextID string) *Task {
	return &Task{ID: db.NewID("tsk", dbtest.Owner, time.Now()), ContextID: contextID}
}

func TestAContextListsItsFounderLikeAnyOtherTask(t *testing.T) {
	t.Parallel()
	site := dbtest.NewSite(t)
	node, ctx := site.Node(), t.Context()
	caller := &auth.Caller{AgentID: dbtest.Owner, Standing: auth.Approved}
	for seed := range uint64(40) {
		random, contextID := rand.New(rand.NewPCG(seed, 3)), fmt.Sprint("context ", seed)
		someState := func() sdk.TaskState { return states[1+3*random.IntN(2)] }
		var all []*Task
		for i := range 1 + random.IntN(4) {
			task := newTask(contextID)
			task.Founder = i == 0
			for range 1 + random.IntN(3) {
				setState(t, node, task, someState(), 1e12+random.Int64N(5))
			}
			all = append(all, task)
		}
		slices.SortFunc(all, func(a, b *Task) int { return newestFirst(a.listPlace(), b.listPlace()) })
		for _, state := range []sdk.TaskState{sdk.TaskStateUnspecified, someState()} {
			wanted := func(since time.Time) (ids []string) {
				for _, task := range all {
					if (state == sdk.TaskStateUnspecified || task.State == state) && !time.UnixMilli(task.Time).Before(since) {
						ids = append(ids, task.ID)
					}
				}
				return ids
			}
			since := time.UnixMicro(1e15 + 500*random.Int64N(10))
			for _, filter := range []*time.Time{nil, &since} {
				want := wanted(time.Time{})
				if filter != nil {
					want = wanted(since)
				}
				var got []string
				req := &sdk.ListTasksRequest{ContextID: contextID, Status: state, StatusTimestampAfter: filter, PageSize: 1 + random.IntN(2)}
				for more := true; more; more = req.PageToken != "" {
					page := assert.Must(List(ctx, node.DB, caller, req))
					assert.Equal(t, fmt.Sprint("seed ", seed, ": totalSize"), page.TotalSize, len(want))
					for _, task := range page.Tasks {
						got = append(got, task.Head().ID)
					}
					req.PageToken = page.NextPageToken
				}
				assert.Equal(t, fmt.Sprint("seed ", seed, ": ListTasks"), fmt.Sprint(got), fmt.Sprint(want))
			}
			want, query := wanted(time.Time{}), Query{AgentID: dbtest.Owner, Scopes: []string{""}, ContextID: contextID, State: state, PageSize: 1}
			assert.Equal(t, "the count", assert.Must(Count(ctx, node.DB, query)), int64(len(want)))
			assert.Equal(t, "the agent's tasks", fmt.Sprint(searchAll(t, node, query)), fmt.Sprint(want))
			query.AgentID = ""
			assert.Equal(t, "all agents' tasks", fmt.Sprint(slices.Sorted(slices.Values(searchAll(t, node, query)))), fmt.Sprint(slices.Sorted(slices.Values(want))))
		}
		elsewhere := Query{AgentID: dbtest.Owner, Scopes: []string{"@other"}, ContextID: contextID}
		assert.Equal(t, "tasks in another scope", assert.Must(Count(ctx, node.DB, elsewhere)), 0)
		assert.Equal(t, "tasks of another agent", assert.Must(Count(ctx, node.DB, Query{AgentID: neighbour(), Scopes: []string{""}, ContextID: contextID})), 0)
		for _, task := range all {
			node.Update(func(tx *db.Tx) { RemoveRetired(tx, task.ID, math.MaxInt) })
		}
	}
	assert.Equal(t, "what retention left", fmt.Sprint(site.Leftovers()), "[]")
}

// neighbour returns an agent that shares its directory with [dbtest.Owner].
func neighbour() string {
	for {
		if id := db.NewAgentID(); db.Shared(id) == db.Shared(dbtest.Owner) {
			return id
		}
	}
}

func searchAll(t *testing.T, node *dbtest.Node, query Query) (ids []string) {
	for more := true; more; more = query.PageToken != "" {
		tasks, next, err := Search(t.Context(), node.DB, query)
		assert.NoError(t, err)
		for _, task := range tasks {
			ids = append(ids, task.ID)
		}
		query.PageToken = next
	}
	return ids
}

// indexWrites counts the writes to entries and counters, other than that of the stored bytes.
type indexWrites struct {
	store.Backend
	names []string
}

func (w *indexWrites) Commit(ctx context.Context, batch []store.Commit) []error {
	for _, commit := range batch {
		for _, write := range commit.Writes {
			if write.Op != store.OpPut && write.Key.Name != "stored" {
				w.names = append(w.names, write.Key.Name)
			}
		}
	}
	return w.Backend.Commit(ctx, batch)
}

func TestAFounderWritesToFewLists(t *testing.T) {
	t.Parallel()
	counted := &indexWrites{Backend: assert.Must(embedded.OpenMemory())}
	database := assert.Must(db.Open(t.Context(), counted, db.Options{}))
	defer counted.Close()
	defer database.Close()
	task := newTask("context")
	task.Founder = true
	for i, step := range []struct {
		state  sdk.TaskState
		writes int
	}{{sdk.TaskStateSubmitted, 4}, {sdk.TaskStateWorking, 4}, {sdk.TaskStateWorking, 2}, {sdk.TaskStateCompleted, 6}} {
		counted.names = nil
		assert.NoError(t, database.Update(t.Context(), dbtest.Owner, func(tx *db.Tx) error {
			return task.Append(tx, &sdk.Task{Status: sdk.TaskStatus{State: step.state, Timestamp: new(time.UnixMilli(int64(i + 1)))}})
		}))
		assert.Equal(t, strings.Join(counted.names, "\n"), len(counted.names), step.writes)
	}
}
