package deliverylog

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

var quietAgents = flag.Int("agents", 40, "how many agents share the traffic whose bytes are counted")

const rounds = 48

const watchBody = `{"statusUpdate":{"taskId":%q,"contextId":"0198c0de-5b1e-7c3a-9f42-6d8e1a2b3c4d","status":{"state":"TASK_STATE_WORKING",` +
	`"timestamp":%q},"metadata":{"cursor":%d,"digitId":%q,"eventId":%q}}}`

// The bytes are those of the log's keys and values, with the trails.
func TestManyQuietAgentsFillTheirBlocks(t *testing.T) {
	t.Parallel()
	for name, load := range map[string]struct {
		// Each agent has a delivery every gap, and a new task after perTask of them.
		gap            time.Duration
		perTask, bytes int
		watch          bool
	}{
		"tasks, a push a second":   {time.Second, 4, 64, false},
		"tasks, a push a minute":   {time.Minute, 4, 64, false},
		"tasks, a push an hour":    {time.Hour, 4, 200, false},
		"inboxes, a push a second": {time.Second, rounds, 80, true},
		"inboxes, a push a minute": {time.Minute, rounds, 80, true},
		"inboxes, a push an hour":  {time.Hour, rounds, 460, true},
	} {
		backend := dbtest.NewSite(t).Store
		database := assert.Must(db.Open(t.Context(), backend, db.Options{}))
		l, start := New(database, jobs.NewScheduler(database)), time.UnixMilli(longSpan.endAfter(time.Now().UnixMilli())).Add(-rounds*load.gap-time.Hour)
		hooks, size := make([]*hook, *quietAgents), 0
		for round := range rounds {
			var agents sync.WaitGroup
			for i := range hooks {
				at := start.Add(time.Duration(round)*load.gap + time.Duration(i)*load.gap/time.Duration(len(hooks)))
				if round%load.perTask == 0 {
					hooks[i] = newHook(db.AgentIDFor(fmt.Sprint(i)), at)
				}
				h := hooks[i]
				e := h.delivery(at)
				if load.watch {
					e.Content = Content{Body: fmt.Appendf(nil, watchBody, h.task, at.UTC().Format("2006-01-02T15:04:05.000Z"), round, h.agent, e.EventID)}
				}
				agents.Go(func() { h.add(t, l, e) })
			}
			agents.Wait()
			for _, h := range hooks {
				if (round+1)%load.perTask == 0 {
					size += 9 + 9*len(h.trail.Blocks)
				}
			}
		}
		began := time.Now()
		assert.Equal(t, "a page", len(assert.Must(l.List(t.Context(), Query{Limit: 50}))), 50)
		took := time.Since(began)
		database.Close()
		assert.NoError(t, backend.Dump(t.Context(), func(write store.Write) error {
			if strings.HasPrefix(write.Key.Name, "dlog:") {
				size += len(write.Key.Owner) + len(write.Key.Name) + len(write.Value)
			}
			return nil
		}))
		size /= rounds * len(hooks)
		t.Logf("%s: %d bytes a delivery; a page takes %v", name, size, took)
		if size > load.bytes {
			t.Errorf("%s: a delivery takes %d bytes, which is more than %d", name, size, load.bytes)
		}
	}
}
