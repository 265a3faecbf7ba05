package db_test

import (
	"testing"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestAMemoShowsEveryChangeAtOnce(t *testing.T) {
	t.Parallel()
	s, memo := dbtest.NewSite(t), dbtest.Numbers.Memo()
	reader, writer := s.Node(), s.Node()
	read := func() *int { return assert.Must(memo.Read(t.Context(), reader.DB, dbtest.Owner)) }
	for n := range 3 {
		writer.Update(func(tx *db.Tx) {
			dbtest.Numbers.Put(tx, "", &n)
			assert.Equal(t, "in the transaction that puts it", *memo.Get(tx), n)
		})
		assert.Equal(t, "on another node", *read(), n)
		first, second := read(), read()
		assert.Equal(t, "decoded once", first == second, true)
	}
	writer.Update(func(tx *db.Tx) { dbtest.Numbers.Delete(tx, "") })
	assert.Equal(t, "gone", read() == nil, true)
}
