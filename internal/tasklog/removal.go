package tasklog

import (
	"math"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/push"
)

// RemoveRetired is a step in removing a task whose retention has ended. It keeps the log, out of
// sight, while a waiting event or a dead letter may still be rendered from it.
func RemoveRetired(tx *db.Tx, id string, most int) (done bool) {
	task := Heads.Get(tx, id)
	if task == nil {
		return true
	}
	if task.Visible() {
		task.relist(tx, task.listing(), listing{})
		task.file(task.filing(), tx.RemoveShared)
	}
	task.Expired = true
	undelivered := slices.ContainsFunc(task.Webhooks, func(hook Hook) bool {
		w := push.Get(tx, hook.WebhookID)
		return w != nil && (w.Waiting() > 0 && !w.Unverified() && !w.Suspended() || w.LastDeadLetter > task.Retired)
	})
	if undelivered {
		task.Retire(tx)
		return true
	}
	return task.trim(tx, most)
}

// Remove deletes the task at once, with its log, its checkpoints and its webhooks.
func (t *Task) Remove(tx *db.Tx) { t.trim(tx, math.MaxInt) }

// trim removes the webhooks, and up to most records from the end of the checkpoints and then of the
// log. The head goes with the last.
func (t *Task) trim(tx *db.Tx, most int) (gone bool) {
	for _, hook := range t.Webhooks {
		push.Remove(tx, hook.WebhookID)
	}
	kept := max(t.Checkpoints.Count-most, 0)
	names, last := t.checkpointNames(kept+1), t.End.Segment()
	for ; last > 0 && len(names) < most; last-- {
		names = append(names, segmentName(t.ID, last))
	}
	tx.DeleteFrozen(names...)
	if last == 0 {
		Heads.Delete(tx, t.ID)
		return true
	}
	t.Webhooks, t.Checkpoints.Count, t.End = nil, kept, PositionAt(last, 0)
	t.Save(tx)
	return false
}
