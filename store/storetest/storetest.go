// Package storetest is the one suite that every [store.Backend] must pass.
package storetest

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

// Run tests a backend. Each call of open returns an empty store and sees to its closing.
// The cases run one at a time, so they can share a server.
func Run(t *testing.T, open func(*testing.T) store.Backend) {
	for _, c := range []struct {
		name string
		run  func(*testing.T, store.Backend)
	}{
		{"EmptyRequests", emptyRequests},
		{"CommitsSeeEarlierOnes", commitsSeeEarlierOnes},
		{"DropTakesEffectLast", dropTakesEffectLast},
		{"ExtremeValues", extremeValues},
		{"HugeCommit", hugeCommit},
		{"EveryPartition", everyPartition},
		{"ReadersSeeWholeCommits", readersSeeWholeCommits},
		{"QueueChurn", queueChurn},
		{"DumpStopsOnError", dumpStopsOnError},
		{"AgreesWithModel", agreesWithModel},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, open(t)) })
	}
}

func key(name string) store.Key { return store.Key{Owner: "owner", Name: name} }

func write(op store.Op, k store.Key) store.Write { return store.Write{Op: op, Key: k} }

func emptyRequests(t *testing.T, b store.Backend) {
	records, getErr := b.Get(t.Context(), nil)
	counts, countersErr := b.Counters(t.Context(), nil)
	names, scanErr := b.Scan(t.Context(), nil)
	if err := errors.Join(getErr, countersErr, scanErr, b.Ping(t.Context())); err != nil || len(records)+len(counts)+len(names) > 0 {
		t.Fatalf("got %v, %v, %v, %v", records, counts, names, err)
	}
	if room, err := b.Room(t.Context(), 0); err != nil || room <= 0 {
		t.Fatalf("an empty store has room for %d bytes: %v", room, err)
	}
	storekit.Apply(t, b)
	storekit.Apply(t, b, store.Commit{}, storekit.Guarded(key("absent"), 0))
	expectEmpty(t, b)
}

func expectEmpty(t *testing.T, b store.Backend) {
	t.Helper()
	if left := storekit.Contents(t, b); len(left) > 0 {
		t.Fatalf("the store holds %d things, such as %s", len(left), left[0])
	}
}

func commitsSeeEarlierOnes(t *testing.T, b store.Backend) {
	k := key("a")
	storekit.Apply(t, b, storekit.Writing(storekit.Put(k, 1, "one")))
	storekit.Expect(t, b.Commit(t.Context(), []store.Commit{
		storekit.Guarded(k, 0, storekit.Put(k, 2, "lost"), storekit.Add(k, 100)),
		storekit.Guarded(k, 2, storekit.Put(k, 3, "rests on the lost one")),
		storekit.Guarded(k, 1, storekit.Put(k, 4, "four"), storekit.Add(k, 1)),
		storekit.Guarded(k, 1, storekit.Put(k, 5, "stale")),
		storekit.Guarded(k, 4, write(store.OpDelete, k)),
		storekit.Guarded(k, 0, storekit.Put(k, 6, "six"), storekit.Add(k, 1)),
	}), store.ErrConflict, store.ErrConflict, nil, store.ErrConflict, nil, nil)
	storekit.ExpectRecord(t, b, k, 6, "six")
	if got := storekit.Counter(t, b, k); got != 2 {
		t.Fatalf("the counter is %d, want 2", got)
	}
}

func dropTakesEffectLast(t *testing.T, b store.Backend) {
	k, neighbour := key("a"), store.Key{Owner: "owner.2", Name: "a"}
	storekit.Apply(t, b, storekit.Writing(storekit.Put(k, 1, "old"), storekit.Add(k, 5), write(store.OpInsert, k)), storekit.Writing(storekit.Put(neighbour, 2, "kept")))
	storekit.Apply(t, b,
		storekit.Writing(write(store.OpDrop, key("")), storekit.Put(key("b"), 3, "dropped too")),
		storekit.Guarded(k, 0, storekit.Add(k, 1)),
	)
	want := []string{storekit.Describe(storekit.Add(k, 1)), storekit.Describe(storekit.Put(neighbour, 2, "kept"))}
	if got := storekit.Contents(t, b); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func extremeValues(t *testing.T, b store.Backend) {
	large := strings.Repeat("\x00\xff\r\n", 1<<20)
	storekit.Apply(t, b, storekit.Writing(storekit.Put(key("large"), math.MaxUint64, large), storekit.Put(key("empty"), 1<<53+1, ""), storekit.Add(key("n"), math.MaxInt64)))
	storekit.ExpectRecord(t, b, key("large"), math.MaxUint64, large)
	storekit.ExpectRecord(t, b, key("empty"), 1<<53+1, "")
	storekit.Expect(t, b.Commit(t.Context(), []store.Commit{
		storekit.Guarded(key("empty"), 1<<53),
		storekit.Guarded(key("large"), math.MaxUint64, storekit.Add(key("n"), -1)),
	}), store.ErrConflict, nil)
	if got := storekit.Counter(t, b, key("n")); got != math.MaxInt64-1 {
		t.Fatalf("the counter is %d", got)
	}
}

func hugeCommit(t *testing.T, b store.Backend) {
	const size = 8100 // more than Lua can pass to one command
	fill, empty := storekit.Guarded(key("absent"), 0), storekit.Guarded(key("absent"), 0)
	for i := range size {
		k := key(strconv.Itoa(i))
		fill.Writes = append(fill.Writes, storekit.Put(k, uint64(i+1), "v"), write(store.OpInsert, k))
		empty.Guards = append(empty.Guards, store.Guard{Key: k, Version: uint64(i + 1)})
		empty.Writes = append(empty.Writes, write(store.OpDelete, k), write(store.OpRemove, k))
	}
	storekit.Apply(t, b, fill)
	if got := len(storekit.Contents(t, b)); got != 2*size {
		t.Fatalf("the store holds %d things, want %d", got, 2*size)
	}
	storekit.Apply(t, b, empty)
	expectEmpty(t, b)
}

func everyPartition(t *testing.T, b store.Backend) {
	var batch []store.Commit
	var keys []store.Key
	var want []error
	for p := range store.Partitions {
		k := store.Key{Owner: store.SharedOwner(p), Name: "k"}
		batch = append(batch, storekit.Guarded(k, 7), storekit.Guarded(k, 0, storekit.Put(k, uint64(p+1), k.Owner)))
		keys, want = append(keys, k), append(want, store.ErrConflict, nil)
	}
	storekit.Expect(t, b.Commit(t.Context(), batch), want...)
	records, err := b.Get(t.Context(), keys)
	if err != nil {
		t.Fatal(err)
	}
	for p, k := range keys {
		if string(records[p].Value) != k.Owner {
			t.Errorf("%q holds %q", k, records[p].Value)
		}
	}
}

func readersSeeWholeCommits(t *testing.T, b store.Backend) {
	const last = 60
	var acknowledged atomic.Uint64
	var readers errgroup.Group
	for reader := range 4 {
		keys := []store.Key{key("a"), {Owner: store.SharedOwner(reader), Name: "absent"}, key("b")}
		readers.Go(func() error {
			for least := uint64(0); least < last; runtime.Gosched() {
				least = acknowledged.Load()
				got, err := b.Get(t.Context(), keys)
				if err != nil {
					return err
				}
				if got[0].Version < least || got[0].Version != got[2].Version || got[1].Version != 0 {
					return fmt.Errorf("after commit %d, read %v", least, got)
				}
			}
			return nil
		})
	}
	for version := uint64(1); version <= last; version++ {
		storekit.Apply(t, b, storekit.Writing(storekit.Put(key("a"), version, "a"), storekit.Put(key("b"), version, "b")))
		acknowledged.Store(version)
	}
	if err := readers.Wait(); err != nil {
		t.Fatal(err)
	}
}

// queueChurn leaves many deleted entries at the head of an index, then writes among them.
func queueChurn(t *testing.T, b store.Backend) {
	change := func(op store.Op, from, to int) {
		var writes []store.Write
		for i := from; i < to; i++ {
			writes = append(writes, write(op, key(fmt.Sprintf("due/%04d", i))))
		}
		storekit.Apply(t, b, storekit.Writing(writes...))
	}
	expectHead := func(from, to string, want ...string) {
		t.Helper()
		for range 2 { // the second scan may take a shortcut that the first found
			got, err := b.Scan(t.Context(), []store.Range{{Owner: "owner", From: from, To: to, Limit: 2}})
			if err != nil || !slices.Equal(got[0], want) {
				t.Fatalf("from %s to %s: got %q, %v; want %q", from, to, got, err, want)
			}
		}
	}
	change(store.OpInsert, 0, 1000)
	change(store.OpRemove, 0, 900)
	expectHead("due/", "due/0500")
	expectHead("due/", "due0", "due/0900", "due/0901")
	change(store.OpInsert, 400, 401)
	expectHead("due/", "due/0400")
	expectHead("due/", "due0", "due/0400", "due/0900")
	expectHead("due/0401", "due0", "due/0900", "due/0901")
	change(store.OpInsert, 0, 1)
	change(store.OpInsert, 401, 402)
	expectHead("due/", "due0", "due/0000", "due/0400")
	expectHead("due/0401", "due0", "due/0401", "due/0900")
}

func dumpStopsOnError(t *testing.T, b store.Backend) {
	storekit.Apply(t, b, storekit.Writing(storekit.Put(key("a"), 1, "a"), storekit.Put(key("b"), 2, "b")))
	stop, visits := errors.New("stop"), 0
	err := b.Dump(t.Context(), func(store.Write) error {
		visits++
		return stop
	})
	if !errors.Is(err, stop) || visits != 1 {
		t.Fatalf("got %v after %d visits", err, visits)
	}
}
