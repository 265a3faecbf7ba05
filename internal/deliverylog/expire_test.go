package deliverylog

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

const day = 24 * time.Hour

// inventory returns the time of the oldest entry or pointer in the store, and the index entries that name no block.
func inventory(t *testing.T, site *dbtest.Site) (oldest int64, dangling []string) {
	oldest = never
	stored, named := map[store.Key]bool{}, map[store.Key]string{}
	assert.NoError(t, site.Store.Dump(t.Context(), func(w store.Write) error {
		name, ok := strings.CutPrefix(w.Key.Name, "dlog:")
		switch {
		case !ok || name[0] == 't':
		case w.Op == store.OpInsert && name[0] == 's':
			named[store.Key{Owner: name[1+nameLength:], Name: blockAt(name[1:]).record()}] = w.Key.Name
		case w.Op == store.OpInsert:
			named[store.Key{Owner: w.Key.Owner, Name: blockAt(name[len(name)-nameLength:]).record()}] = w.Key.Name
		default:
			b := parseBlock(blockAt(name), w.Key.Owner, w.Value)
			stored[w.Key] = true
			if b.isDirectory() {
				return b.pointers(func(p pointer, _ []byte) { oldest = min(oldest, p.stretch.end()) })
			}
			return b.entries(0, never, func(e *Entry, _ marks) { oldest = min(oldest, e.At) })
		}
		return nil
	}))
	for key, name := range named {
		if !stored[key] {
			dangling = append(dangling, name)
		}
	}
	return oldest, dangling
}

func TestQuietAgentsEntriesAreFoundUntilTheyExpireAndThenLeaveTheStore(t *testing.T) {
	t.Parallel()
	site, random := dbtest.NewSite(t), rand.New(rand.NewPCG(5, 6))
	site.Retention = 30 * day
	start := func() (*Log, *dbtest.Node) { n := site.Node(); return newLog(n.DB, n.Jobs), n }
	l, node := start()
	other, _ := start()
	logs := []*Log{l, other}
	var hooks []*hook
	for len(hooks) < 16 { // Two webhooks each, of agents that share two partitions' directories.
		if agent := db.AgentIDFor(string(rune(random.IntN(1 << 15)))); store.PartitionOf(agent) < 2 {
			hooks = append(hooks, newHook(agent, l.db.Now()), newHook(agent, l.db.Now()))
		}
	}
	var all []*Entry
	live := slices.Clone(hooks)
	for range 9 {
		for until := l.db.Now().Add(9 * day); l.db.Now().Before(until); {
			site.Advance(time.Duration(random.Int64N(1<<(10+random.IntN(16)))) * time.Millisecond)
			// The first webhooks have most of the traffic.
			h, batch := live[random.IntN(1+random.IntN(len(live)))], make([]Entry, 1+random.IntN(2))
			for i := range batch {
				batch[i] = oddEntry(random, h, l.db.Now())
				all = append(all, &batch[i])
			}
			h.add(t, logs[random.IntN(2)], batch...)
		}
		_, sweeper := start() // A node that has stopped runs no job again.
		stop := sweeper.Run()
		dbtest.Eventually(t, "nothing outstays its retention by more than a day", func() bool {
			oldest, _ := inventory(t, site)
			return oldest >= l.KeptSince().Add(-day).UnixMilli()
		})
		stop()
		i := random.IntN(len(live))
		live[i].leave(t, l)
		live = slices.Delete(live, i, i+1)
		_, dangling := inventory(t, site)
		assert.Equal(t, "index entries that name no block", dangling, nil)

		// The clock runs on, so the test steps to where no entry is about to expire.
		for slices.ContainsFunc(all, func(e *Entry) bool { return time.UnixMilli(e.At).Sub(l.KeptSince()).Abs() < time.Minute }) {
			site.Advance(time.Minute)
		}
		all = slices.DeleteFunc(all, func(e *Entry) bool { return e.At < l.KeptSince().UnixMilli() })
		expectFound(t, other, random, hooks, all, 4)
	}

	if bytesInTails(t, site) == 0 {
		t.Error("no webhook holds a tail")
	}
	gone := hooks[0].agent
	hooks[0].leave(t, l)
	hooks[1].leave(t, l)
	assert.NoError(t, l.Purge(t.Context(), gone))
	assert.NoError(t, site.Store.Dump(t.Context(), func(w store.Write) error {
		logged := strings.HasPrefix(w.Key.Name, "dlog:") && !strings.HasPrefix(w.Key.Name, "dlog:t") // Those go when the agent is dropped.
		if logged && (strings.Contains(w.Key.Owner+w.Key.Name, gone) || bytes.Contains(w.Value, db.AppendAgent(nil, gone))) {
			t.Errorf("%v is left of a removed agent", w.Key)
		}
		return nil
	}))
	expectFound(t, l, random, hooks[2:], slices.DeleteFunc(all, func(e *Entry) bool { return db.AgentOf(e.WebhookID) == gone }), 8)
	storekit.ExpectCounted(t, site.Store)

	site.Advance(31 * day)
	node.Run()
	awaitEmpty(t, site)
}

func TestALongerRetentionIndexesNoBlockThatHasExpired(t *testing.T) {
	t.Parallel()
	site := dbtest.NewSite(t)
	node := site.Node()
	h, _ := busyInbox(t, newLog(node.DB, node.Jobs), 30)
	site.Advance(2 * site.Retention)
	stop := node.Run()
	dbtest.Eventually(t, "the blocks have expired", func() bool { oldest, _ := inventory(t, site); return oldest == never })
	stop()

	site.Retention = 90 * day
	node = site.Node()
	h.leave(t, newLog(node.DB, node.Jobs))
	_, dangling := inventory(t, site)
	assert.Equal(t, "index entries that name no block", dangling, nil)
}
