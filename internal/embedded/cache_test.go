package embedded

import (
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
	s.recent = cache{}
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
