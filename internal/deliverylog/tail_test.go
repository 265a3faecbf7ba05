package deliverylog

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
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
			for range 1 + random.IntN(20)/19 { // Some commits are repeated.
				hooks[i].add(t, logs[random.IntN(10)/9], e)
			}
			all = append(all, &e)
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
		e := h.delivery(start)
		h.notify(&e)
		h.add(t, l, e)
		all = append(all, &e)
	}
	return h, all
}

func TestMostDeliveriesOfABusyWebhookWriteNoBlock(t *testing.T) {
	t.Parallel()
	node, blocks := dbtest.NewSite(t).Node(), 0
	node.Intercept.Store(new(func(batch []store.Commit, apply func() []error) []error {
		for _, commit := range batch {
			for _, w := range commit.Writes {
				if w.Op == store.OpPut && w.Key.Name == blockAt(w.Key.Name[len("dlog:"):]).record() {
					blocks++
				}
			}
		}
		return apply()
	}))
	const deliveries = 500
	busyInbox(t, newLog(node.DB, node.Jobs), deliveries)
	if blocks == 0 || blocks > deliveries/5 {
		t.Errorf("%d deliveries wrote a block %d times", deliveries, blocks)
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
