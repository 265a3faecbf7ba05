package tasklog

import (
	"slices"
	"strconv"

	"github.com/a2apush/a2apush/internal/db"
)

func (t *Task) openingNames() []string {
	names := make([]string, t.OpeningPieces)
	for i := range names {
		names[i] = "opening:" + t.ID + ":" + strconv.Itoa(i)
	}
	return names
}

// SetOpening sets [Execution.Opening]. A large message goes in pieces beside the head, which every
// reader and every commit would otherwise copy with it.
func (t *Task) SetOpening(tx *db.Tx, message []byte) {
	t.Execution.Opening = nil
	t.dropOpening(tx)
	t.Execution.Opening = message
	if len(message) <= uncutBytes {
		return
	}
	pieces := slices.Collect(slices.Chunk(message, pieceBytes))
	t.Execution.Opening, t.OpeningPieces = []byte{beforePieces}, len(pieces)
	for i, name := range t.openingNames() {
		tx.Fresh(name)
		tx.Put(name, pieces[i])
	}
}

// Opening returns what [Task.SetOpening] was given, or nil once the message has left the head.
func (t *Task) Opening(tx *db.Tx) []byte {
	if t.Execution.Opening == nil || t.OpeningPieces == 0 {
		return t.Execution.Opening
	}
	names := t.openingNames()
	tx.Prefetch(names...)
	pieces := make([][]byte, len(names))
	for i, name := range names {
		pieces[i] = tx.Get(name)
	}
	return slices.Concat(pieces...)
}

// dropOpening deletes the pieces of a message that has left the head.
func (t *Task) dropOpening(tx *db.Tx) {
	if t.OpeningPieces == 0 || t.Execution.Opening != nil {
		return
	}
	tx.DeleteFrozen(t.openingNames()...)
	t.OpeningPieces = 0
}
