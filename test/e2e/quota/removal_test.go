package quota

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

// metered notes the most deletions in one batch, which is what any other commit would wait behind.
type metered struct {
	store.Backend
	mu      sync.Mutex
	largest int
}

func (m *metered) Commit(ctx context.Context, batch []store.Commit) []error {
	m.mu.Lock()
	defer m.mu.Unlock()
	deletions := 0
	for _, commit := range batch {
		for _, w := range commit.Writes {
			if w.Op == store.OpDelete {
				deletions++
			}
		}
	}
	m.largest = max(m.largest, deletions)
	return m.Backend.Commit(ctx, batch)
}

func (m *metered) expectSmallSteps(t *testing.T) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.largest > 600 {
		t.Errorf("one batch deleted %d records", m.largest)
	}
}

func startMetered(t *testing.T, options a2apush.Options) (site, *metered) {
	options.Data, options.PushEvents = t.TempDir(), "each"
	backend := &metered{Backend: assert.Must(a2apush.OpenStore(t.Context(), options))}
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	options.Backend = backend
	return start(t, options), backend
}

// lengthen gives a task many more segments, faster than an executor's commits would.
func lengthen(t *testing.T, backend store.Backend, taskID string, segments int) {
	database := assert.Must(db.Open(t.Context(), deaf{backend}, db.Options{}))
	defer database.Close()
	assert.NoError(t, database.Update(t.Context(), db.AgentOf(taskID), func(tx *db.Tx) error {
		task := tasklog.Load(tx, taskID)
		for range segments {
			tx.Fail(task.Append(tx, &sdk.TaskStatusUpdateEvent{Status: sdk.TaskStatus{State: task.State, Timestamp: new(time.UnixMilli(task.Time))}}))
		}
		return nil
	}))
}

// deaf leaves the backend's hints to the server.
type deaf struct{ store.Backend }

func (deaf) Listen(func(string)) {}

func TestRetentionRemovesHugeTasksInStepsAndGivesTheirBytesBack(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		s, backend := startMetered(t, options)
		agent := s.NewAgent("talker")
		before := storekit.ExpectCounted(t, backend)[agent.ID]
		for range 2 {
			lengthen(t, backend, s.client(agent).Send(say{Text: "go"}).TaskID(), 3000)
		}
		if stored := storekit.ExpectCounted(t, backend)[agent.ID]; stored < 6000*db.RecordOverhead {
			t.Fatalf("the tasks take only %d bytes", stored)
		}
		s.Stop() // The next node has nothing in its cache, and so has to ask the store for the sizes.
		s.Clock.Advance(db.DefaultRetention + time.Hour)
		s.Server = s.Another()
		servertest.Eventually(t, "the bytes are given back", func() bool { return s.limit(agent, "stored_bytes").Get("used").Int() < before+1000 })
		storekit.ExpectCounted(t, backend)
		backend.expectSmallSteps(t)
	})
}

func TestALongQueueAndAHugeAgentAreDeletedInSteps(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		s, backend := startMetered(t, options)
		agent, hook := s.NewAgent("talker"), servertest.NewWebhook(t)
		c := s.client(agent)
		s.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/pause", "").Must()
		id := c.Send(say{Text: "chunks 1000", Webhook: hook.URL}).TaskID()
		pages := func() (count int) {
			assert.NoError(t, backend.Dump(t.Context(), func(w store.Write) error {
				if strings.HasPrefix(w.Key.Name, "queue:") {
					count++
				}
				return nil
			}))
			return count
		}
		if pages() < 30 {
			t.Fatalf("the queue has only %d pages", pages())
		}
		config := c.Call("ListTaskPushNotificationConfigs", `{"taskId":"`+id+`"}`).Get("result.configs.0.id").Str
		c.Call("DeleteTaskPushNotificationConfig", `{"taskId":"`+id+`","id":"`+config+`"}`).Must()
		servertest.Eventually(t, "the queue's pages are gone", func() bool { return pages() == 0 })
		storekit.ExpectCounted(t, backend)

		lengthen(t, backend, id, 3000)
		s.Admin(http.MethodDelete, "/admin/v1/agents/"+agent.ID, "").Must()
		assert.Equal(t, "agents that store something", len(storekit.ExpectCounted(t, backend)), 0)
		backend.expectSmallSteps(t)
	})
}
