package deliverylog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

// hook is a webhook as the log sees it.
type hook struct {
	agent, id, task string
	trail           Trail
	trace           tracing.Trace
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

// webhook is a webhook's record.
type webhook struct {
	Trail Trail
}

const webhooks = db.Table[webhook]("webhook")

// trails implements [Webhooks].
type trails struct{ db *db.DB }

func newLog(database *db.DB, scheduler *jobs.Scheduler) *Log {
	return New(database, scheduler, &trails{db: database})
}

func (w *trails) ReadTrails(ctx context.Context, ids []string) (map[string]Trail, error) {
	found := map[string]Trail{}
	for _, id := range ids {
		record, err := webhooks.Read(ctx, w.db, db.AgentOf(id), id)
		if err != nil {
			return nil, err
		}
		if record != nil {
			found[id] = record.Trail
		}
	}
	return found, nil
}

func (*trails) ChangeTrail(tx *db.Tx, id string, change func(*Trail)) {
	if record := webhooks.Get(tx, id); record != nil {
		change(&record.Trail)
		webhooks.Put(tx, id, record)
	}
}

func (h *hook) add(t testing.TB, l *Log, entries ...Entry) {
	assert.NoError(t, l.db.Update(t.Context(), h.agent, func(tx *db.Tx) error {
		record := webhooks.GetOrZero(tx, h.id)
		l.Add(tx, &record.Trail, entries...)
		webhooks.Put(tx, h.id, record)
		h.trail = record.Trail
		return nil
	}))
}

func (h *hook) query() Query { return Query{Agent: h.agent, Trails: map[string]Trail{h.id: h.trail}} }

// oddEntry returns an attempt of any shape, up to 20 minutes ago.
func oddEntry(random *rand.Rand, h *hook, now time.Time) Entry {
	e := h.delivery(now.Add(-time.Duration(random.Int64N(1<<random.IntN(21))) * time.Millisecond))
	switch random.IntN(11) {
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
		e.EventID = db.NewID(eventKind, h.agent, now.Add(-time.Duration(random.Int64N(1<<random.IntN(36)))*time.Millisecond)) + tailOf(h.id) // It may have waited long.
	case 6:
		h.notify(&e)
		e.Legacy = random.IntN(2) == 0
	case 7:
		e.Trace, e.Attempt = newTrace(random)+tracing.Trace([]string{"", " a=b,c=d e"}[random.IntN(2)]), 2
	}
	return e
}

func newTrace(random *rand.Rand) tracing.Trace {
	return tracing.Trace(fmt.Sprintf("00-%016x%016x-%016x-01", random.Uint64(), random.Uint64(), random.Uint64()))
}

const watchTemplate = `{"statusUpdate":{"taskId":%q,"contextId":"0198c0de-5b1e-7c3a-9f42-6d8e1a2b3c4d","status":{"state":"TASK_STATE_WORKING",` +
	`"timestamp":"%c"},"metadata":{"cursor":%c,"digitId":"%c","eventId":"%c"}}}`

// notify makes a delivery that of an inbox's notification.
func (h *hook) notify(e *Entry) {
	body := fmt.Appendf(nil, watchTemplate, h.task, delivery.TimeStandIn, delivery.CursorStandIn, delivery.AgentStandIn, delivery.EventStandIn)
	e.Content = Content{Body: body, Template: true, Ref: e.Sequence}
}

// expectFound checks that every filter, and every event's id, leads to exactly the given entries.
func expectFound(t *testing.T, l *Log, random *rand.Rand, hooks []*hook, all []*Entry, queries int) {
	t.Helper()
	slices.SortFunc(all, func(a, b *Entry) int { return compare(b, a) })
	for i := range queries {
		h := hooks[random.IntN(len(hooks))]
		q := []Query{{}, {Agent: h.agent}, h.query(), {}}[i%4]
		q.Kinds, q.Limit = [][]Kind{nil, {Delivered}, {Failed}}[random.IntN(3)], 20+random.IntN(100)
		if first := random.IntN(len(all)); random.IntN(2) == 0 {
			q.Since, q.Until = time.UnixMilli(all[first].At), time.UnixMilli(all[random.IntN(first+1)].At)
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
}

// leave removes a webhook.
func (h *hook) leave(t *testing.T, l *Log) {
	assert.NoError(t, l.db.Update(t.Context(), h.agent, func(tx *db.Tx) error {
		webhooks.GetOrZero(tx, h.id).Trail.Leave(tx, h.id, h.task)
		webhooks.Delete(tx, h.id)
		return nil
	}))
	h.trail = Trail{}
}

func TestEveryFilterPagesExactlyWhatWasLoggedUntilRetentionEnds(t *testing.T) {
	t.Parallel()
	site, random := dbtest.NewSite(t), rand.New(rand.NewPCG(1, 2))
	nodes := []*dbtest.Node{site.Node(), site.Node()}
	logs := []*Log{newLog(nodes[0].DB, nodes[0].Jobs), newLog(nodes[1].DB, nodes[1].Jobs)}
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
	removed.leave(t, l)
	assert.Equal(t, "the task's removed webhooks", assert.Must(l.Removed(t.Context(), removed.task)), []string{removed.id})

	expectFound(t, l, random, hooks, all, 40)

	site.Advance(time.Hour + time.Second)
	assert.Equal(t, "entries past their retention", len(assert.Must(l.List(t.Context(), Query{Limit: 1}))), 0)
	site.Advance(18 * time.Minute)
	nodes[1].Run()
	awaitEmpty(t, site)
}

// awaitEmpty waits until the store has nothing but the webhooks' records, and those have no tails.
func awaitEmpty(t *testing.T, site *dbtest.Site) {
	dbtest.Eventually(t, "the blocks have left the store", func() bool {
		return !slices.ContainsFunc(site.Leftovers(), func(name string) bool { return strings.Contains(name, "dlog") })
	})
	assert.Equal(t, "bytes in tails", bytesInTails(t, site), 0)
	node := site.Node()
	for _, left := range site.Leftovers() {
		if owner, id, ok := strings.Cut(left, " "+string(webhooks)+":"); ok {
			assert.NoError(t, node.DB.Update(t.Context(), owner, func(tx *db.Tx) error { webhooks.Delete(tx, id); return nil }))
		}
	}
	dbtest.Eventually(t, "the store is empty", func() bool { return len(site.Leftovers()) == 0 })
}

func bytesInTails(t *testing.T, site *dbtest.Site) (size int) {
	assert.NoError(t, site.Store.Dump(t.Context(), func(w store.Write) error {
		if !strings.HasPrefix(w.Key.Name, webhooks.Name("")) {
			return nil
		}
		size += len(assert.Must(webhooks.Decode(w.Value)).Trail.Tail.Data)
		return nil
	}))
	return size
}

func TestADamagedBlockIsAnErrorAndNoPanic(t *testing.T) {
	t.Parallel()
	random, h := rand.New(rand.NewPCG(3, 4)), newHook(dbtest.Owner, time.Now())
	whole := block{address: address{newPrivateBlock(Failed, quarterSpan, time.Now().UnixMilli()), h.agent}}
	for range 10 {
		e := oddEntry(random, h, time.Now())
		e.Kind = Failed
		whole.append(&e, marks{grain: grain(random.IntN(2))})
	}
	whole.numbers(isLink, 0)
	last := h.delivery(time.Now())
	last.Kind = Failed
	whole.append(&last, marks{})
	assert.NoError(t, whole.entries(0, never, func(*Entry, marks) {}))
	for range 2000 {
		damaged := block{address: whole.address, data: slices.Clone(whole.data)}
		damaged.data[random.IntN(len(damaged.data))] = byte(random.Uint32())
		_ = damaged.entries(0, never, func(*Entry, marks) {})
	}
	whole.data = whole.data[:len(whole.data)-1]
	assert.Equal(t, "a block that is cut short", whole.entries(0, never, func(*Entry, marks) {}), errDamaged)
}
