package tasklog

import (
	"bytes"
	"testing"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestALargeOpeningWaitsBesideTheHeadAndLeavesNothing(t *testing.T) {
	node, task := dbtest.NewSite(t).Node(), newTask("ctx")
	message := bytes.Repeat([]byte("message"), pieceBytes/2)
	update := func(change func(*db.Tx, *Task)) {
		assert.NoError(t, node.DB.Update(t.Context(), task.AgentID(), func(tx *db.Tx) error {
			stored := Heads.Get(tx, task.ID)
			if stored == nil {
				stored = new(*task)
			}
			change(tx, stored)
			stored.Save(tx)
			return nil
		}))
	}
	update(func(tx *db.Tx, stored *Task) { stored.SetOpening(tx, message) })
	var names []string
	update(func(tx *db.Tx, stored *Task) {
		assert.Equal(t, "the message is whole", bytes.Equal(stored.Opening(tx), message), true)
		assert.Equal(t, "its bytes in the head", len(stored.Execution.Opening), 1)
		names, stored.Execution.Opening = stored.openingNames(), nil
	})
	left := assert.Must(node.DB.GetFrozen(t.Context(), task.AgentID(), names...))
	assert.Equal(t, "pieces, and the bytes left of them", [2]int{len(left), len(bytes.Join(left, nil))}, [2]int{4, 0})
}
