package deliverylog

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestADirectoryOfAnySpanLeadsToACommonBlockOfAnySpan(t *testing.T) {
	t.Parallel()
	node, random := dbtest.NewSite(t).Node(), rand.New(rand.NewPCG(11, 12))
	l := newLog(node.DB, node.Jobs)
	for directorySpan := range spans {
		for s := minuteSpan; s < spans; s++ {
			for range 20 {
				at := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC).UnixMilli() + random.Int64N(longSpan.millis())
				id, b := newPrivateBlock(Delivered, directorySpan, at), commonBlock(Delivered, s, at)
				var got []pointer
				node.Update(func(tx *db.Tx) {
					tx.AsShared(func() { l.recentOf(tx, Delivered).ids[0] = id })
					l.point(tx, &block{id: b, owner: dbtest.Owner}, at)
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
