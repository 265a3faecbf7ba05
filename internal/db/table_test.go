package db_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

type list struct{ Items []string }

func (l *list) Copy() db.Recurring { return &list{slices.Clone(l.Items)} }

const lists = db.Table[list]("list")

func TestARecurringRecordIsWhatWasLastCommitted(t *testing.T) {
	t.Parallel()
	site := dbtest.NewSite(t)
	node, other := site.Node(), site.Node()
	add := func(n *dbtest.Node, item string) (put *list) {
		n.Update(func(tx *db.Tx) {
			put = lists.GetOrZero(tx, "l")
			put.Items = append(put.Items, item)
			lists.Put(tx, "l", put)
		})
		return put
	}
	add(node, "first").Items[0] = "changed after its commit"
	refused := errors.New("refused")
	err := node.DB.Update(t.Context(), dbtest.Owner, func(tx *db.Tx) error {
		l := lists.Get(tx, "l")
		l.Items[0] = "changed and given up"
		lists.Put(tx, "l", l)
		return refused
	})
	assert.Equal(t, "refused", errors.Is(err, refused), true)
	assert.Equal(t, "from the cache", add(node, "second").Items, []string{"first", "second"})
	add(other, "third")
	assert.Equal(t, "after another node's write", add(node, "fourth").Items, []string{"first", "second", "third", "fourth"})
	node.Update(func(tx *db.Tx) { lists.Delete(tx, "l") })
	assert.Equal(t, "after its removal", add(node, "anew").Items, []string{"anew"})
}
