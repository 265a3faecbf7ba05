package storetest

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

const modelBatches = 120

var (
	modelOwners = []string{"a", "a.b", "b:1", store.System}
	// These look like Redis's range syntax, the stores' own prefixes, and each other.
	modelNames = []string{"a", "a\x00", "a b", "ab", "-", "+", "(a", "[", "r:a", "{01}", "é", "\U0010ffff"}
)

// model is the plainest possible store: the writes that would rebuild it.
type model map[slot]store.Write

type slot struct {
	op  store.Op
	key store.Key
}

func (m model) commit(c store.Commit) error {
	for _, guard := range c.Guards {
		if m[slot{store.OpPut, guard.Key}].Version != guard.Version {
			return store.ErrConflict
		}
	}
	for _, w := range c.Writes {
		switch at := (slot{w.Op, w.Key}); w.Op {
		case store.OpPut, store.OpInsert:
			m[at] = w
		case store.OpDelete:
			delete(m, slot{store.OpPut, w.Key})
		case store.OpRemove:
			delete(m, slot{store.OpInsert, w.Key})
		case store.OpAdd:
			m[at] = storekit.Add(w.Key, m[at].Delta+w.Delta)
			if m[at].Delta == 0 {
				delete(m, at)
			}
		case store.OpDrop:
			defer maps.DeleteFunc(m, func(at slot, _ store.Write) bool { return at.key.Owner == w.Key.Owner })
		}
	}
	return nil
}

func (m model) names(r store.Range) (names []string) {
	for at := range m {
		if at.op == store.OpInsert && at.key.Owner == r.Owner && r.From <= at.key.Name && at.key.Name < r.To {
			names = append(names, at.key.Name)
		}
	}
	slices.Sort(names)
	if r.Reverse {
		slices.Reverse(names)
	}
	return names
}

// commits draws commits whose guards mostly hold in m, and whose records get the given version.
func (m model) commits(version uint64) *rapid.Generator[store.Commit] {
	return rapid.Custom(func(t *rapid.T) store.Commit {
		owner := rapid.SampledFrom(modelOwners).Draw(t, "owner")
		keys := rapid.Custom(func(t *rapid.T) store.Key {
			return store.Key{
				Owner: rapid.SampledFrom([]string{owner, store.SharedOwner(store.PartitionOf(owner))}).Draw(t, "owner"),
				Name:  rapid.SampledFrom(modelNames).Draw(t, "name"),
			}
		})
		c := store.Commit{Partition: store.PartitionOf(owner), AllowWhenFull: rapid.Bool().Draw(t, "allowWhenFull")}
		for _, k := range rapid.SliceOfN(keys, 0, 3).Draw(t, "guarded") {
			right := m[slot{store.OpPut, k}].Version
			guess := rapid.SampledFrom([]uint64{right, right, right, right, 0, version - 1}).Draw(t, "version")
			c.Guards = append(c.Guards, store.Guard{Key: k, Version: guess})
		}
		distinct := rapid.SliceOfNDistinct(keys, 0, 4, rapid.ID)
		for _, k := range distinct.Draw(t, "records") {
			put := storekit.Put(k, version, rapid.StringN(0, 80, -1).Draw(t, "value"))
			c.Writes = append(c.Writes, rapid.SampledFrom([]store.Write{put, put, write(store.OpDelete, k)}).Draw(t, "write"))
		}
		for _, k := range distinct.Draw(t, "entries") {
			c.Writes = append(c.Writes, write(rapid.SampledFrom([]store.Op{store.OpInsert, store.OpRemove}).Draw(t, "op"), k))
		}
		for _, k := range distinct.Draw(t, "counters") {
			c.Writes = append(c.Writes, storekit.Add(k, rapid.Int64Range(-2, 2).Draw(t, "delta")))
		}
		if rapid.IntRange(0, 15).Draw(t, "drop") == 7 {
			c.Writes = slices.Insert(c.Writes, 0, write(store.OpDrop, store.Key{Owner: owner}))
		}
		return c
	})
}

var ranges = rapid.Custom(func(t *rapid.T) store.Range {
	bounds := append([]string{""}, modelNames...)
	return store.Range{
		Owner:   rapid.SampledFrom(modelOwners).Draw(t, "owner"),
		From:    rapid.SampledFrom(bounds).Draw(t, "from"),
		To:      rapid.SampledFrom(append([]string{"\xff"}, bounds...)).Draw(t, "to"),
		Limit:   rapid.IntRange(1, 6).Draw(t, "limit"),
		Reverse: rapid.Bool().Draw(t, "reverse"),
	}
})

// agreesWithModel draws from fixed seeds, so every run and every backend sees the same history.
func agreesWithModel(t *testing.T, b store.Backend) {
	m := model{}
	outcomes := map[bool]int{}
	seed := 0
	for round := range modelBatches {
		var batch []store.Commit
		var want []error
		for range 1 + round%12 {
			seed++
			c := m.commits(uint64(seed)).Example(seed)
			err := m.commit(c)
			batch, want = append(batch, c), append(want, err)
			outcomes[errors.Is(err, store.ErrConflict)]++
		}
		storekit.Expect(t, b.Commit(t.Context(), batch), want...)
		m.compareCells(t, b)
		m.compareRanges(t, b, rapid.SliceOfN(ranges, 4, 4).Example(seed))
	}
	if outcomes[true] < 20 || outcomes[false] < 20 {
		t.Fatalf("the history is lopsided: %d conflicts, %d successes", outcomes[true], outcomes[false])
	}
	var want []string
	for _, w := range m {
		want = append(want, storekit.Describe(w))
	}
	slices.Sort(want)
	if got := storekit.Contents(t, b); !slices.Equal(got, want) {
		t.Fatalf("the dump is\n%q\nwant\n%q", got, want)
	}
}

func (m model) compareCells(t *testing.T, b store.Backend) {
	var keys []store.Key
	for _, name := range modelNames {
		for _, owner := range modelOwners {
			keys = append(keys, store.Key{Owner: owner, Name: name}, store.Key{Owner: store.SharedOwner(store.PartitionOf(owner)), Name: name})
		}
	}
	records, getErr := b.Get(t.Context(), keys)
	counts, countersErr := b.Counters(t.Context(), keys)
	sizes, sizesErr := b.Sizes(t.Context(), keys)
	if err := errors.Join(getErr, countersErr, sizesErr); err != nil {
		t.Fatal(err)
	}
	for i, k := range keys {
		if want := m[slot{store.OpPut, k}]; records[i].Version != want.Version || string(records[i].Value) != string(want.Value) {
			t.Fatalf("record %q is %v, want %v", k, records[i], want)
		}
		if sizes[i] != len(records[i].Value) {
			t.Fatalf("record %q has the size %d, want %d", k, sizes[i], len(records[i].Value))
		}
		if want := m[slot{store.OpAdd, k}].Delta; counts[i] != want {
			t.Fatalf("counter %q is %d, want %d", k, counts[i], want)
		}
	}
}

func (m model) compareRanges(t *testing.T, b store.Backend, asked []store.Range) {
	scanned, err := b.Scan(t.Context(), asked)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range asked {
		all := m.names(r)
		if want := all[:min(r.Limit, len(all))]; !slices.Equal(scanned[i], want) {
			t.Fatalf("scan %+v gave %q, want %q", r, scanned[i], want)
		}
		if count, err := b.Count(t.Context(), r); err != nil || count != int64(len(all)) {
			t.Fatalf("count %+v gave %d, %v; want %d", r, count, err, len(all))
		}
	}
}
