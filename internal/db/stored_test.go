package db_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

func TestStoredBytesAreExactWhileNodesWriteTheSameRecords(t *testing.T) {
	t.Parallel()
	s := dbtest.NewSite(t)
	nodes := []*dbtest.Node{s.Node(), s.Node()}
	var writers sync.WaitGroup
	for seed := range uint64(6) {
		writers.Go(func() {
			for step := range uint64(100) {
				nodes[seed%2].Update(func(tx *db.Tx) {
					random := rand.New(rand.NewPCG(seed, step))
					for range 3 {
						name := "r" + strconv.Itoa(random.IntN(12))
						switch random.IntN(4) {
						case 0:
							tx.Delete(name)
						case 1:
							tx.Get(name)
						default:
							tx.Put(name, make([]byte, 1+random.IntN(500)))
						}
					}
				})
			}
		})
	}
	writers.Wait()
	if storekit.ExpectCounted(t, s.Store)[dbtest.Owner] == 0 {
		t.Error("nothing is stored")
	}
}

func TestCountingMakesNoConflictAndNoCommitOfItsOwn(t *testing.T) {
	t.Parallel()
	s := dbtest.NewSite(t)
	nodes, commits := []*dbtest.Node{s.Node(), s.Node()}, 0
	for _, n := range nodes {
		n.Intercept.Store(new(func(batch []store.Commit, apply func() []error) []error {
			if batch[0].Partition == store.PartitionOf(dbtest.Owner) {
				commits += len(batch)
			}
			return apply()
		}))
	}
	for i := range 20 {
		nodes[i%2].Update(func(tx *db.Tx) { dbtest.Numbers.Put(tx, strconv.Itoa(i), &i) })
	}
	assert.Equal(t, "commits", commits, 20)
	storekit.ExpectCounted(t, s.Store)
}

func TestSharedRecordsAreCommittedWithAnAgentsAndCountTowardNone(t *testing.T) {
	t.Parallel()
	s := dbtest.NewSite(t)
	nodes := []*dbtest.Node{s.Node(), s.Node()}
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for range 25 {
				nodes[i%2].Update(func(tx *db.Tx) {
					tx.AsShared(func() { dbtest.Increment(tx); dbtest.Increment(tx) })
					dbtest.Increment(tx)
				})
			}
		})
	}
	writers.Wait()
	assert.Equal(t, "the agent's number", nodes[0].Number("n"), 100)
	assert.Equal(t, "the shared number", *assert.Must(dbtest.Numbers.Read(t.Context(), nodes[0].DB, db.Shared(dbtest.Owner), "n")), 200)
	storekit.ExpectCounted(t, s.Store)
}

// pausedDump calls meanwhile once the store has been read.
type pausedDump struct {
	store.Backend
	meanwhile func()
}

func (p pausedDump) Dump(ctx context.Context, visit func(store.Write) error) error {
	defer p.meanwhile()
	return p.Backend.Dump(ctx, visit)
}

func TestAnUpgradeCountsOnceHoweverManyNodesStartOrFail(t *testing.T) {
	t.Parallel()
	s := dbtest.NewSite(t)
	storekit.Apply(t, s.Store, storekit.Writing(storekit.Put(store.Key{Owner: store.System, Name: store.FormatRecord}, 1, "1")))
	for i := range 40 {
		key := store.Key{Owner: db.AgentIDFor(strconv.Itoa(i)), Name: "r"}
		storekit.Apply(t, s.Store, storekit.Writing(storekit.Put(key, 1, strings.Repeat("x", i+1))))
	}
	failing, commits := &dbtest.Node{Backend: s.Store, Site: s}, 0
	failing.Intercept.Store(new(func(_ []store.Commit, apply func() []error) []error {
		if results := apply(); commits < 5 {
			commits++
			return results
		}
		return []error{store.ErrUnavailable}
	}))
	if _, err := db.Open(t.Context(), failing, db.Options{}); err == nil {
		t.Fatal("a node started although its count was cut short")
	}
	overtake := func() { s.Node().Update(dbtest.Increment) }
	assert.Must(db.Open(t.Context(), pausedDump{s.Store, overtake}, db.Options{})).Close()
	assert.Equal(t, "agents", len(storekit.ExpectCounted(t, s.Store)), 41)

	// A salvage asks for the same, with counts that are there but wrong.
	storekit.Apply(t, s.Store, storekit.Writing(db.Recount()), storekit.Writing(storekit.Add(store.Key{Owner: dbtest.Owner, Name: "stored"}, 999)))
	s.Node()
	storekit.ExpectCounted(t, s.Store)
}
