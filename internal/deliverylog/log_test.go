package deliverylog

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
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

// hook is a webhook as the log sees it.
type hook struct {
	agent, id, task string
	trail           Trail
	sequence        uint64
}

func newHook(agent string, at time.Time) *hook {
	return &hook{agent: agent, id: db.NewID(webhookKind, agent, at), task: db.NewID(taskKind, agent, at)}
}

// delivery returns the delivery of the webhook's next event, made a moment before.
func (h *hook) delivery(at time.Time) Entry {
	h.sequence++
	return Entry{
		At: at.UnixMilli(), EventID: db.NewID(eventKind, h.agent, at.Add(-time.Millisecond)) + tailOf(h.id), WebhookID: h.id, TaskID: h.task,
		Sequence: h.sequence, Content: Content{Ref: h.sequence << 17}, Attempt: 1, Status: 200, LatencyMS: 12, Batch: 9999,
	}
}

func (h *hook) add(t testing.TB, l *Log, entries ...Entry) {
	var trail Trail
	assert.NoError(t, l.db.Update(t.Context(), h.agent, func(tx *db.Tx) error {
		trail = Trail{Blocks: slices.Clone(h.trail.Blocks), Latest: h.trail.Latest}
		l.Add(tx, &trail, entries...)
		return nil
	}))
	h.trail = trail
}

func (h *hook) query() Query { return Query{Agent: h.agent, Trails: map[string]Trail{h.id: h.trail}} }

// oddEntry returns an attempt of any shape, up to 20 minutes ago.
func oddEntry(random *rand.Rand, h *hook, now time.Time) Entry {
	e := h.delivery(now.Add(-time.Duration(random.Int64N(1<<random.IntN(21))) * time.Millisecond))
	switch random.IntN(8) {
	case 0:
		e.Kind, e.Status, e.Reason, e.Detail, e.Answer = Failed, 503, "http_503", "detail", strings.Repeat("no\x00", random.IntN(300))
	case 1:
		e.Body, e.Legacy = fmt.Appendf(nil, `{"id":%q,"at":%d,"agent":%q,"task":%q}`, e.EventID, e.At, h.agent, h.task), true
	case 2:
		e.Body = []byte("\x01\x02" + e.EventID)
	case 3:
		e.Through, e.Lane = 1<<63|7, "artifact"
	case 4:
		e.EventID = db.NewID(eventKind, h.agent, now) // as format 1 made them
	case 5:
		e.EventID = db.NewID(eventKind, h.agent, now.Add(-time.Hour)) + tailOf(h.id) // It waited long.
	}
	return e
}

func TestEveryFilterPagesExactlyWhatWasLoggedUntilRetentionEnds(t *testing.T) {
	t.Parallel()
	site, random := dbtest.NewSite(t), rand.New(rand.NewPCG(1, 2))
	nodes := []*dbtest.Node{site.Node(), site.Node()}
	logs := []*Log{New(nodes[0].DB, nodes[0].Jobs), New(nodes[1].DB, nodes[1].Jobs)}
	l, now, agents := logs[0], nodes[0].DB.Now(), []string{db.NewAgentID(), db.NewAgentID(), db.NewAgentID()}
	var hooks []*hook
	for i := range 9 {
		hooks = append(hooks, newHook(agents[i%3], now))
	}
	hooks[0].task, hooks[1].task = "", db.IDPrefix("reg", hooks[1].agent)
	var all []*Entry
	for range 300 {
		h, batch := hooks[random.IntN(len(hooks))], make([]Entry, 1+random.IntN(4))
		for i := range batch {
			batch[i] = oddEntry(random, h, now)
			all = append(all, &batch[i])
		}
		for range 1 + random.IntN(10)/9 { // Some commits are repeated.
			h.add(t, logs[random.IntN(2)], batch...)
		}
	}
	removed := hooks[2]
	assert.NoError(t, l.db.Update(t.Context(), removed.agent, func(tx *db.Tx) error {
		new(removed.trail).Leave(tx, removed.id, removed.task)
		return nil
	}))
	removed.trail = Trail{}
	assert.Equal(t, "the task's removed webhooks", assert.Must(l.Removed(t.Context(), removed.task)), []string{removed.id})

	slices.SortFunc(all, func(a, b *Entry) int { return compare(b, a) })
	for i := range 40 {
		h := hooks[i%len(hooks)]
		q := []Query{{}, {Agent: h.agent}, h.query(), h.query()}[i%4]
		q.Kinds, q.Limit = [][]Kind{nil, {Delivered}, {Failed}}[random.IntN(3)], 20+random.IntN(100)
		if random.IntN(2) == 0 {
			q.Since, q.Until = time.UnixMilli(all[400+random.IntN(200)].At), time.UnixMilli(all[random.IntN(400)].At)
		}
		var want, got []*Entry
		for _, e := range all {
			if (q.Agent == "" || q.Agent == db.AgentOf(e.WebhookID)) && (q.Trails == nil || e.WebhookID == h.id) && (q.Kinds == nil || e.Kind == q.Kinds[0]) &&
				(q.Since.IsZero() || q.Since.UnixMilli() <= e.At && e.At < q.Until.UnixMilli()) {
				want = append(want, e)
			}
		}
		for page := assert.Must(l.List(t.Context(), q)); len(page) > 0; page = assert.Must(l.List(t.Context(), q)) {
			got, q.After = append(got, page...), assert.Must(ParsePlace(page[len(page)-1].Place()))
		}
		assert.Equal(t, fmt.Sprint("query ", i), got, want)
	}
	for i := 0; i < len(all); i += 7 {
		h := hooks[slices.IndexFunc(hooks, func(h *hook) bool { return h.id == all[i].WebhookID })]
		assert.Equal(t, "an event's entries", assert.Must(l.Event(t.Context(), all[i].EventID, h.trail)), all[i:i+1])
	}

	site.Advance(time.Hour + time.Second)
	assert.Equal(t, "entries past their retention", len(assert.Must(l.List(t.Context(), Query{Limit: 1}))), 0)
	site.Advance(18 * time.Minute)
	nodes[1].Run()
	dbtest.Eventually(t, "the store is empty", func() bool { return len(site.Leftovers()) == 0 })
}

func TestADamagedBlockIsAnErrorAndNoPanic(t *testing.T) {
	t.Parallel()
	random, h := rand.New(rand.NewPCG(3, 4)), newHook(dbtest.Owner, time.Now())
	whole := block{id: newBlock(Failed, longSpan, time.Now().UnixMilli()), agent: h.agent}
	for range 10 {
		e := oddEntry(random, h, time.Now())
		e.Kind = Failed
		whole.append(&e)
	}
	for range 2000 {
		damaged := block{whole.id, whole.agent, slices.Clone(whole.data)}
		damaged.data[random.IntN(len(damaged.data))] = byte(random.Uint32())
		_ = damaged.entries(0, never, func(*Entry) {})
	}
	whole.data = whole.data[:len(whole.data)-1]
	assert.Equal(t, "a block that is cut short", whole.entries(0, never, func(*Entry) {}), errDamaged)
}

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
	l, start := New(database, jobs.NewScheduler(database)), time.Now().Add(-time.Hour).Truncate(time.Duration(longSpan.millis())*time.Millisecond)
	busy, middle := db.NewAgentID(), start.Add(time.Duration(size/2)*time.Millisecond)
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
	costs := map[string]int64{}
	for name, q := range map[string]Query{
		"all": {}, "failed": {Kinds: []Kind{Failed}}, "until": {Until: middle}, "since and until": {Since: middle.Add(-10 * time.Millisecond), Until: middle},
		"a later page": {After: &Entry{At: middle.UnixMilli()}}, "a busy agent": {Agent: busy}, "a quiet agent": {Agent: quiet.agent},
		"an agent's failures": {Agent: busy, Kinds: []Kind{Failed}}, "a short task": short.query(), "a busy webhook": steady.query(), "a busy webhook, until": earlier,
	} {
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

func TestAPageCostsTheSameInALargeLog(t *testing.T) {
	t.Parallel()
	small, large := pageCosts(t, 1000), pageCosts(t, *deliveries)
	for name, cost := range large {
		if cost > 2*small[name] {
			t.Errorf("%s reads %d index entries and blocks of the large log, and %d of the small", name, cost, small[name])
		}
	}
}
