package embedded

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

func TestAGuardBringsItsRecordBackIntoTheCache(t *testing.T) {
	t.Parallel()
	s := assert.Must(OpenFS(vfs.Default, t.TempDir(), nil))
	defer func() { assert.NoError(t, s.Close()) }()
	guarded, other := store.Key{Owner: "owner", Name: "agent"}, store.Key{Owner: "owner", Name: "task"}
	storekit.Apply(t, s, storekit.Writing(storekit.Put(guarded, 1, "first")))
	s.mu.Lock()
	s.recent = newCache()
	s.mu.Unlock()

	storekit.Apply(t, s, storekit.Guarded(guarded, 1, storekit.Put(other, 1, "value")))
	s.mu.RLock()
	content, _ := s.recent.get(address{guarded, kindRecord})
	s.mu.RUnlock()
	assert.Equal(t, "the cached value", string(content.value), "first")

	change := storekit.Guarded(guarded, 1, storekit.Put(guarded, 2, "second"))
	storekit.Expect(t, s.Commit(t.Context(), []store.Commit{change, change}), nil, store.ErrConflict)
	storekit.ExpectRecord(t, s, guarded, 2, "second")
}

func cellNamed(i int) address {
	return address{store.Key{Owner: "owner", Name: strconv.Itoa(i)}, kindRecord}
}

func TestWritesAndMadeUpIDsDoNotPushOutWhatWasRead(t *testing.T) {
	t.Parallel()
	c := cache{fetched: generations{limit: 10 * cellOverhead}, written: generations{limit: 10 * cellOverhead}}
	c.keep(cellNamed(0), cell{number: 1})
	for i := range 100 {
		c.put(cellNamed(i), cell{number: 2})
		c.keep(cellNamed(-1-i), cell{})
	}
	content, _ := c.get(cellNamed(0))
	assert.Equal(t, "the version of the cell that was read", content.number, 2)
	_, cached := c.get(cellNamed(1))
	assert.Equal(t, "the oldest cell that was only written is cached", cached, false)
}

func TestTheCacheNeverShowsAnOldValue(t *testing.T) {
	t.Parallel()
	random, hits := rand.New(rand.NewPCG(1, 2)), 0
	for _, limits := range [][2]int64{{2, 20}, {20, 2}, {5, 5}} {
		c := cache{fetched: generations{limit: limits[0] * cellOverhead}, written: generations{limit: limits[1] * cellOverhead}}
		stored, large := map[address]cell{}, make([]byte, largestCached+1)
		for version := range uint64(20_000) {
			at := cellNamed(random.IntN(30))
			switch random.IntN(8) {
			case 0:
				stored[at] = cell{version, large}
				c.put(at, stored[at])
			case 1:
				stored[at] = cell{}
				c.put(at, stored[at])
			case 2, 3:
				stored[at] = cell{number: version}
				c.put(at, stored[at])
			default: // A read may keep a cell that has been cached since it missed.
				c.keep(at, stored[at])
			}
			at = cellNamed(random.IntN(30))
			if content, ok := c.get(at); ok {
				assert.Equal(t, "the cached version", content.number, stored[at].number)
				hits++
			}
		}
	}
	if hits < 10_000 {
		t.Errorf("only %d of 60,000 reads were cached", hits)
	}
}
