package deliverylog

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

var deliveries = flag.Int("deliveries", 30_000, "size of the large log whose pages are compared with those of a thousand deliveries")

// metered counts the index entries and the records that are read.
type metered struct {
	store.Backend
	reads atomic.Int64
}

func (m *metered) Get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	m.reads.Add(int64(len(keys)))
	return m.Backend.Get(ctx, keys)
}

func (m *metered) Scan(ctx context.Context, ranges []store.Range) ([][]string, error) {
	lists, err := m.Backend.Scan(ctx, ranges)
	m.reads.Add(int64(len(slices.Concat(lists...))))
	return lists, err
}

// pageCosts logs a thousand deliveries a second, and returns what the page of each filter reads.
// What a filter looks for is rare, and in the middle of the log.
func pageCosts(t *testing.T, size int) map[string]int64 {
	backend := &metered{Backend: dbtest.NewSite(t).Store}
	database := assert.Must(db.Open(t.Context(), backend, db.Options{}))
	defer database.Close()
	l, start := newLog(database, jobs.NewScheduler(database)), time.Now().Add(-time.Hour).Truncate(time.Duration(quarterSpan.millis())*time.Millisecond)
	// A page across the end of a stretch reads the blocks of two, so at every size the middle is as far into its own.
	stretch := time.Duration(shortSpan.millis()) * time.Millisecond
	busy, middle := db.NewAgentID(), start.Add((time.Duration(size/2)*time.Millisecond).Truncate(stretch)+stretch*3/4)
	steady, short, quiet := newHook(busy, start), newHook(busy, start), newHook(db.NewAgentID(), start)
	for i := 0; i < size; i += 25 {
		at, h := start.Add(time.Duration(i)*time.Millisecond), steady
		if i%50 != 0 {
			h = newHook(busy, at)
		}
		batch := make([]Entry, 25)
		for j := range batch {
			batch[j] = h.delivery(at.Add(time.Duration(j) * time.Millisecond))
		}
		h.add(t, l, batch...)
		if i == size/50*25 {
			failure := short.delivery(at)
			failure.Kind = Failed
			short.add(t, l, failure, short.delivery(at))
			quiet.add(t, l, quiet.delivery(at))
		}
	}
	earlier := steady.query()
	earlier.Until = middle
	queries := map[string]Query{
		"all": {}, "failed": {Kinds: []Kind{Failed}}, "until": {Until: middle}, "since and until": {Since: middle.Add(-10 * time.Millisecond), Until: middle},
		"a later page": {After: &Entry{At: middle.UnixMilli()}}, "a busy agent": {Agent: busy}, "a quiet agent": {Agent: quiet.agent},
		"an agent's failures": {Agent: busy, Kinds: []Kind{Failed}}, "a short task": short.query(), "a busy webhook": steady.query(), "a busy webhook, until": earlier,
	}
	costs := map[string]int64{}
	for name, q := range queries {
		q.Limit = 51
		before, began := backend.reads.Load(), time.Now()
		page := assert.Must(l.List(t.Context(), q))
		costs[name] = backend.reads.Load() - before
		t.Logf("%8d deliveries, %-22s %2d found, %3d read, %v", size, name, len(page), costs[name], time.Since(began))
		if len(page) == 0 {
			t.Errorf("%s found nothing", name)
		}
	}
	return costs
}

// quietPageCosts is pageCosts for agents that each have a delivery an hour, a thousand in 10 hours.
func quietPageCosts(t *testing.T, size int) map[string]int64 {
	const agents = 100
	backend := &metered{Backend: dbtest.NewSite(t).Store}
	now := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)
	database := assert.Must(db.Open(t.Context(), backend, db.Options{Retention: time.Duration(size) * time.Hour, Now: func() time.Time { return now }}))
	defer database.Close()
	hours := size / agents
	l, start := newLog(database, jobs.NewScheduler(database)), now.Add(-time.Duration(hours)*time.Hour)
	hooks := make([]*hook, agents)
	var writers sync.WaitGroup
	for hour := range hours {
		for i := range hooks {
			if hour == 0 {
				hooks[i] = newHook(db.AgentIDFor(fmt.Sprint(i)), start)
			}
			writers.Go(func() {
				hooks[i].add(t, l, hooks[i].delivery(start.Add(time.Duration(hour*agents+i)*time.Hour/agents)))
			})
		}
		writers.Wait()
	}
	// A page across the end of a stretch reads the directories of two, so this is the mean of pages from all over the log.
	const pages = 40
	before, began := backend.reads.Load(), time.Now()
	for i := range pages {
		page := assert.Must(l.List(t.Context(), Query{Limit: 51, Until: now.Add(-now.Sub(start) / (pages + 4) * time.Duration(i))}))
		assert.Equal(t, "entries on a page", len(page), 51)
	}
	reads := (backend.reads.Load() - before) / pages
	t.Logf("%8d deliveries, %-22s 51 found, %3d read, %v", size, "quiet agents", reads, time.Since(began)/pages)
	return map[string]int64{"quiet agents": reads}
}

func TestAPageCostsTheSameInALargeLog(t *testing.T) {
	t.Parallel()
	for _, costs := range []func(*testing.T, int) map[string]int64{pageCosts, quietPageCosts} {
		small, large := costs(t, 1000), costs(t, *deliveries)
		for name, cost := range large {
			if cost > 2*small[name] {
				t.Errorf("%s reads %d index entries and blocks of the large log, and %d of the small", name, cost, small[name])
			}
		}
	}
}
