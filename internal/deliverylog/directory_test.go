package deliverylog

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestADirectoryOfAnySpanLeadsToACommonBlockOfAnySpan(t *testing.T) {
	t.Parallel()
	node, random := dbtest.NewSite(t).Node(), rand.New(rand.NewPCG(11, 12))
	l := newLog(node.DB, node.Jobs)
	for directorySpan := secondsSpan; directorySpan < spans; directorySpan++ {
		for s := minuteSpan; s < spans; s++ {
			for range 20 {
				at := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC).UnixMilli() + random.Int64N(longSpan.millis())
				id, b := newPrivateBlock(Delivered, directorySpan, at), commonBlock(Delivered, s, at)
				var got []pointer
				node.Update(func(tx *db.Tx) {
					tx.AsShared(func() { l.recentOf(tx, Delivered).ids[0] = id })
					l.point(tx, &block{address: address{b, dbtest.Owner}}, at)
					tx.AsShared(func() {
						got = nil
						tx.Fail(new(load(tx, id)).pointers(func(p pointer, _ []byte) { got = append(got, p) }))
					})
				})
				assert.Equal(t, "pointers", len(got), 1)
				if p := got[0]; p.agent != dbtest.Owner || p.block != b || !p.stretch.covers(at) {
					t.Fatalf("a directory of span %d has %+v for block %v at %d", directorySpan, p, b, at)
				}
			}
		}
	}
}

func TestManyQuietAgentsAtOnceAreFoundThroughSmallDirectories(t *testing.T) {
	t.Parallel()
	site, random := dbtest.NewSite(t), rand.New(rand.NewPCG(13, 14))
	node := site.Node()
	// Where stretches end decides how long the directories are, so the test starts at such an end.
	l, start := newLog(node.DB, node.Jobs), time.UnixMilli(hoursSpan.endAfter(node.DB.Now().UnixMilli()))
	var hooks []*hook
	for i := 0; len(hooks) < 200; i++ {
		if agent := db.AgentIDFor(fmt.Sprint(i)); store.PartitionOf(agent) == 0 {
			hooks = append(hooks, newHook(agent, start))
		}
	}
	var writes, written int
	node.Intercept.Store(new(func(batch []store.Commit, apply func() []error) []error {
		for _, commit := range batch {
			for _, w := range commit.Writes {
				if w.Op == store.OpPut && w.Key.Owner == store.SharedOwner(0) {
					writes, written = writes+1, written+len(w.Value)
				}
			}
		}
		return apply()
	}))
	var all []*Entry
	for i := range 5 * len(hooks) {
		all = append(all, hooks[random.IntN(len(hooks))].notifyAt(t, l, start.Add(time.Duration(i)*20*time.Millisecond)))
	}
	if mean := written / writes; mean > busyDirectoryBytes {
		t.Errorf("a pointer rewrites %d bytes", mean)
	}
	expectFound(t, l, random, hooks, all, 8)
}
