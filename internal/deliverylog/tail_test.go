package deliverylog

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

func TestWhatBusyWebhooksHoldIsFoundLikeTheRestAndExpiresWithIt(t *testing.T) {
	t.Parallel()
	site, random := dbtest.NewSite(t), rand.New(rand.NewPCG(9, 10))
	nodes := []*dbtest.Node{site.Node(), site.Node()}
	logs := []*Log{newLog(nodes[0].DB, nodes[0].Jobs), newLog(nodes[1].DB, nodes[1].Jobs)}
	l, agents := logs[0], []string{db.NewAgentID(), db.NewAgentID()}
	var hooks []*hook
	for i := range 6 {
		hooks = append(hooks, newHook(agents[i%2], l.db.Now()))
	}
	var all []*Entry
	for round := range 4 {
		for range 400 {
			site.Advance(time.Duration(random.IntN(200)) * time.Millisecond)
			i := round + random.IntN(len(hooks)-round)
			e := hooks[i].delivery(l.db.Now())
			switch {
			case random.IntN(8) == 0:
				e = oddEntry(random, hooks[i], l.db.Now())
			case i%3 > 0:
				hooks[i].notify(&e)
			}
			if random.IntN(4) == 0 { // An entry has the trace of the one before, or another, or none.
				hooks[i].trace = []tracing.Trace{"", newTrace(random)}[random.IntN(2)]
			}
			e.Trace = hooks[i].trace
			for range 1 + random.IntN(20)/19 { // Some commits are repeated.
				hooks[i].add(t, logs[random.IntN(10)/9], e)
			}
			all = append(all, &e)
		}
		// By chance every tail may just have ended. One delivery begins the next, and a second fills it.
		for now, last := l.db.Now(), hooks[len(hooks)-1]; len(last.trail.Tail.Data) == 0 && len(all) < (round+1)*402; {
			all = append(all, last.notifyAt(t, l, now))
		}
		if bytesInTails(t, site) == 0 {
			t.Fatal("no webhook holds a tail")
		}
		expectFound(t, logs[1], random, hooks, all, 8)
		hooks[round].leave(t, l)
	}
	expectFound(t, l, random, hooks, all, 8)
	storekit.ExpectCounted(t, site.Store)

	site.Advance(2 * time.Hour)
	nodes[1].Run()
	awaitEmpty(t, site)
}

// busyInbox returns an inbox that has had some notifications within a few milliseconds, and those.
func busyInbox(t *testing.T, l *Log, count int) (h *hook, all []*Entry) {
	start := time.UnixMilli(shortSpan.endAfter(l.db.Now().UnixMilli()))
	h = newHook(dbtest.Owner, start)
	for range count {
		all = append(all, h.notifyAt(t, l, start))
	}
	return h, all
}

// notifyAt logs a notification of an inbox.
func (h *hook) notifyAt(t *testing.T, l *Log, at time.Time) *Entry {
	e := h.delivery(at)
	h.notify(&e)
	h.add(t, l, e)
	return &e
}

func TestMostDeliveriesOfAnInboxWriteNoBlock(t *testing.T) {
	t.Parallel()
	for _, gap := range []time.Duration{0, time.Second, time.Hour} {
		site := dbtest.NewSite(t)
		site.Retention = 30 * day
		node, blocks := site.Node(), 0
		node.Intercept.Store(new(func(batch []store.Commit, apply func() []error) []error {
			for _, commit := range batch {
				for _, w := range commit.Writes {
					if w.Op == store.OpPut && w.Key == (store.Key{Owner: dbtest.Owner, Name: blockAt(w.Key.Name[len("dlog:"):]).record()}) {
						blocks++
					}
				}
			}
			return apply()
		}))
		const deliveries = 500
		l, start := newLog(node.DB, node.Jobs), node.DB.Now()
		h := newHook(dbtest.Owner, start)
		for i := range deliveries {
			h.notifyAt(t, l, start.Add(time.Duration(i)*gap))
		}
		if blocks == 0 || blocks > deliveries/5 {
			t.Errorf("%d deliveries, %v apart, wrote a block %d times", deliveries, gap, blocks)
		}
	}
}

// interrupted runs something just before or after trails are read.
type interrupted struct {
	Webhooks
	before, after func()
}

func (w interrupted) ReadTrails(ctx context.Context, ids []string) (map[string]Trail, error) {
	w.before()
	defer w.after()
	return w.Webhooks.ReadTrails(ctx, ids)
}

func TestATailThatMovesDuringAPageIsOnItOnce(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"before", "after"} {
		site := dbtest.NewSite(t)
		node := site.Node()
		l := newLog(node.DB, node.Jobs)
		h, all := busyInbox(t, l, 16)
		if bytesInTails(t, site) == 0 {
			t.Fatal("the webhook holds no tail")
		}
		moves := map[string]func(){"before": func() {}, "after": func() {}}
		moves[moment] = func() { h.leave(t, l) }
		l.webhooks = interrupted{l.webhooks, moves["before"], moves["after"]}
		page := assert.Must(l.List(t.Context(), Query{Limit: 100}))
		assert.Equal(t, "bytes in tails", bytesInTails(t, site), 0)
		assert.Equal(t, "entries, if the tail moves "+moment+" it is read", len(page), len(all))
	}
}

func TestAWebhookThatIsRemovedAtTheEndOfTheRetentionLeavesItsTail(t *testing.T) {
	t.Parallel()
	site := dbtest.NewSite(t)
	node := site.Node()
	l := newLog(node.DB, node.Jobs)
	h, all := busyInbox(t, l, 16)
	site.Advance(site.Retention - 30*time.Second)
	h.leave(t, l)
	assert.Equal(t, "entries", len(assert.Must(l.List(t.Context(), Query{Limit: 100}))), len(all))
	assert.Equal(t, "webhooks that were indexed so late", len(assert.Must(l.Removed(t.Context(), h.task))), 0)
}

func TestJoiningATailLeavesTheStoredBytesAlone(t *testing.T) {
	t.Parallel()
	node := dbtest.NewSite(t).Node()
	h, _ := busyInbox(t, newLog(node.DB, node.Jobs), 3)
	id := h.trail.tailBlock()
	var stored []byte
	node.Update(func(tx *db.Tx) { stored = slices.Grow(slices.Clone(tx.Get(id.record())), commonBytes) })
	before, b := slices.Clone(stored), parseBlock(id, h.agent, stored)
	assert.Equal(t, "joined", b.join(&h.trail.Tail), true)
	assert.Equal(t, "the stored bytes", stored, before)
}

func TestATailWhoseBlockIsLostIsReportedAndTheLogGoesOn(t *testing.T) {
	t.Parallel()
	var logged strings.Builder
	database := assert.Must(db.Open(t.Context(), dbtest.NewSite(t).Store, db.Options{Logger: slog.New(slog.NewTextHandler(&logged, nil))}))
	defer database.Close()
	l := newLog(database, jobs.NewScheduler(database))
	h, _ := busyInbox(t, l, 3)
	assert.NoError(t, database.Update(t.Context(), h.agent, func(tx *db.Tx) error {
		tx.Delete(h.trail.tailBlock().record())
		return nil
	}))
	next := h.delivery(time.Now()) // It does not suit the tail, and so ends it.
	h.add(t, l, next)
	assert.Equal(t, "warnings", strings.Count(logged.String(), "attempts are missing from the delivery log"), 1)
	assert.Equal(t, "the page", assert.Must(l.List(t.Context(), Query{Limit: 100})), []*Entry{&next})
}

type unchanging struct {
	Webhooks
	t *testing.T
}

func (w unchanging) ChangeTrail(_ *db.Tx, id string, _ func(*Trail)) {
	w.t.Errorf("%s was read in the transaction", id)
}

func TestExpiryLeavesAWebhookAloneThatHoldsNothingOfItsBlocks(t *testing.T) {
	t.Parallel()
	site := dbtest.NewSite(t)
	node := site.Node()
	l := newLog(node.DB, node.Jobs)
	l.webhooks = unchanging{l.webhooks, t}
	h, _ := busyInbox(t, l, 100)
	h.add(t, l, h.delivery(l.db.Now()), h.delivery(l.db.Now())) // A batch ends the tail.
	site.Advance(2 * site.Retention)
	node.Run()
	awaitEmpty(t, site)
}

// halfExpired is a common block whose first entry has expired, and whose others have not.
type halfExpired struct {
	*Log
	t     *testing.T
	id    blockID
	inbox *hook
	// kept has the entries that stay, newest first.
	kept []*Entry
}

func newHalfExpired(t *testing.T) *halfExpired {
	site := dbtest.NewSite(t)
	site.Retention = 30 * day
	node := site.Node()
	start := time.UnixMilli(longSpan.endAfter(node.DB.Now().UnixMilli()))
	site.Advance(start.Sub(node.DB.Now()) + 31*day)
	b := &halfExpired{Log: newLog(node.DB, node.Jobs), t: t, id: commonBlock(Delivered, longSpan, start.UnixMilli()), inbox: newHook(dbtest.Owner, start)}
	task := newHook(dbtest.Owner, start)
	task.add(t, b.Log, task.delivery(start))
	return b
}

func (b *halfExpired) notify(count int) {
	for range count {
		b.kept = slices.Insert(b.kept, 0, b.inbox.notifyAt(b.t, b.Log, b.db.Now().Add(time.Duration(len(b.kept)-9)*day)))
	}
	if held := b.inbox.trail; held.tailBlock() != b.id || len(held.Tail.Data) == 0 {
		b.t.Fatal("the webhook holds no tail of the block")
	}
}

func (b *halfExpired) trim() {
	oldest := assert.Must(b.expireBlocks(b.t.Context(), dbtest.Owner, []blockID{b.id}, b.KeptSince().UnixMilli()))
	assert.Equal(b.t, "the oldest entry that stays", oldest, b.kept[len(b.kept)-1].At)
}

// onceRead runs something after the next reading of trails.
func (b *halfExpired) onceRead(then func()) {
	plain := b.webhooks
	b.webhooks = interrupted{plain, func() {}, func() { b.webhooks = plain; then() }}
}

func (b *halfExpired) expectKept() {
	b.t.Helper()
	assert.Equal(b.t, "the page", assert.Must(b.List(b.t.Context(), Query{Limit: 100})), b.kept)
}

func TestATailIsOnAPageDuringWhichExpiryRewritesItsBlock(t *testing.T) {
	t.Parallel()
	b := newHalfExpired(t)
	b.notify(4)
	b.onceRead(b.trim)
	b.expectKept()
	b.notify(3)
	b.expectKept()
}

func TestATailThatBeginsWhileExpiryLooksForTailsIsKept(t *testing.T) {
	t.Parallel()
	b := newHalfExpired(t)
	b.notify(2)
	b.inbox.leave(t, b.Log)
	b.inbox = newHook(dbtest.Owner, b.db.Now())
	b.onceRead(func() { b.notify(3) })
	b.trim()
	assert.Equal(t, "entries", len(b.kept), 5)
	b.expectKept()
}
