// Package dbtest runs several nodes on one store in memory, for tests of transactions and jobs.
package dbtest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/embedded"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
)

// Owner is the agent whose data [Node.Update] changes.
const Owner = "dgt_0123456789abcdef"

// Numbers is a table to test with.
var Numbers = db.Table[int]("number")

// Site is one embedded store that several nodes share, as they would a Redis.
type Site struct {
	// Retention is that of the nodes that start from now on.
	Retention time.Duration

	t     *testing.T
	Store store.Backend
	// Sharded, set before a node starts, has each partition count as a server of its own.
	Sharded bool
	offset  atomic.Int64

	mu    sync.Mutex
	nodes []*Node
}

// Node is one DB and its scheduler.
type Node struct {
	store.Backend
	*Site
	DB    *db.DB
	Jobs  *jobs.Scheduler
	hear  func(string)
	polls atomic.Int64
	// Intercept, if set, stands between the node and the store.
	Intercept atomic.Pointer[func(batch []store.Commit, apply func() []error) []error]
}

// NewSite returns an empty store.
func NewSite(t *testing.T) *Site {
	t.Helper()
	backend, err := embedded.OpenMemory()
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	return &Site{t: t, Store: backend, Retention: time.Hour}
}

// Advance moves the clock of all nodes.
func (s *Site) Advance(d time.Duration) { s.offset.Add(int64(d)) }

// Node starts a node.
func (s *Site) Node() *Node {
	s.t.Helper()
	n := &Node{Backend: s.Store, Site: s}
	var err error
	n.DB, err = db.Open(s.t.Context(), n, db.Options{
		Now:  func() time.Time { return time.Now().Add(time.Duration(s.offset.Load())) },
		Poll: 5 * time.Millisecond, Retention: s.Retention, Logger: slog.New(slog.DiscardHandler),
	})
	assert.NoError(s.t, err)
	s.t.Cleanup(n.DB.Close)
	n.Jobs = jobs.NewScheduler(n.DB)
	limits.ExpireWindows(n.DB, n.Jobs)
	return n
}

// Listen implements [store.Backend].
func (n *Node) Listen(hear func(string)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hear, n.nodes = hear, append(n.nodes, n)
}

// ShardOf is the optional method of a [store.Backend].
func (n *Node) ShardOf(partition int) string {
	if n.Sharded {
		return store.SharedOwner(partition)
	}
	return ""
}

// Scan implements [store.Backend], and counts the scheduler's searches of [Owner]'s partition.
func (n *Node) Scan(ctx context.Context, ranges []store.Range) ([][]string, error) {
	if slices.ContainsFunc(ranges, func(r store.Range) bool { return r.Owner == db.Shared(Owner) && r.To > "due:0" && r.To < "due:"+db.End }) {
		n.polls.Add(1)
	}
	return n.Backend.Scan(ctx, ranges)
}

// AwaitScheduler waits until the node has searched for jobs, and claimed all of [Owner]'s that are due now.
func (n *Node) AwaitScheduler() {
	n.t.Helper()
	// The first search may have read the clock already, and the third begins when the second has ended.
	goal := n.polls.Load() + 3
	Eventually(n.t, "the scheduler has searched", func() bool { return n.polls.Load() >= goal })
}

// Commit implements [store.Backend], and passes hints on to the other nodes.
func (n *Node) Commit(ctx context.Context, batch []store.Commit) []error {
	apply := func() []error {
		n.mu.Lock()
		defer n.mu.Unlock()
		results := n.Backend.Commit(ctx, batch)
		for i, commit := range batch {
			for _, topic := range commit.Hints {
				for _, other := range n.nodes {
					if other != n && results[i] == nil {
						other.hear(topic)
					}
				}
			}
		}
		return results
	}
	if intercept := n.Intercept.Load(); intercept != nil {
		return (*intercept)(batch, apply)
	}
	return apply()
}

// FailWith has all further commits of the node fail.
func (n *Node) FailWith(err error) {
	n.Intercept.Store(new(func(batch []store.Commit, _ func() []error) []error {
		results := make([]error, len(batch))
		for i := range results {
			results[i] = err
		}
		return results
	}))
}

// Run runs the node's jobs until stop is called or the test ends.
func (n *Node) Run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.Jobs.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	n.t.Cleanup(stop)
	return stop
}

// Update commits a change to the data of [Owner].
func (n *Node) Update(change func(*db.Tx)) {
	n.t.Helper()
	if err := n.DB.Update(context.Background(), Owner, func(tx *db.Tx) error { change(tx); return nil }); err != nil {
		n.t.Error(err)
	}
}

// Number reads one of [Numbers].
func (n *Node) Number(id string) int {
	n.t.Helper()
	value, err := Numbers.Read(context.Background(), n.DB, Owner, id)
	assert.NoError(n.t, err)
	if value == nil {
		return 0
	}
	return *value
}

// Increment adds one to the number "n".
func Increment(tx *db.Tx) { Numbers.Put(tx, "n", new(*Numbers.GetOrZero(tx, "n")+1)) }

// Leftovers lists all that the store holds besides its format.
func (s *Site) Leftovers() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	assert.NoError(s.t, s.Store.Dump(context.Background(), func(w store.Write) error {
		if w.Key.Owner != store.System {
			names = append(names, w.Key.Owner+" "+w.Key.Name)
		}
		return nil
	}))
	return names
}

// Eventually waits until a condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Receive waits for a value.
func Receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(20 * time.Second):
		t.Fatal("timed out")
	}
	return value
}
