package deliverylog

import (
	"math/bits"
	"slices"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
)

// How many blocks a webhook's own record lists. An inbox's will be indexed sooner or later, and
// until then they would only make each write of the record longer.
const trailBlocks, inboxTrailBlocks = 8, 2

// Trail is the part of a webhook's index of blocks that lives in its own record, which is written
// anyway. So a short task's webhook costs no index entries. Its slices are replaced, never changed.
type Trail struct {
	Blocks []blockID `cbor:"1,keyasint,omitempty"`
	// Latest is the time of the newest entry, in Unix seconds. A tail tells it instead.
	Latest int64 `cbor:"2,keyasint,omitempty"`
	// Made is when the last event that was delivered late was made, and Gap is the moving average
	// of the time between such events, in milliseconds.
	Made int64 `cbor:"3,keyasint,omitempty"`
	Gap  int64 `cbor:"4,keyasint,omitempty"`
	Tail tail  `cbor:"5,keyasint,omitzero"`
}

// note makes a block the last of the trail.
func (t *Trail) note(tx *db.Tx, id blockID, e *Entry) {
	t.Latest = tx.Now().Unix()
	if i := slices.Index(t.Blocks, id); i >= 0 {
		if later := t.Blocks[i+1:]; len(later) > 0 {
			t.Blocks = slices.Concat(t.Blocks[:i], later, []blockID{id})
		}
		return
	}
	if len(t.Blocks) >= trailBlocks || e.Template && len(t.Blocks) >= inboxTrailBlocks {
		t.index(tx, e.WebhookID)
	}
	t.Blocks = append(slices.Clip(t.Blocks), id)
}

// grainOf returns an entry's grain, which for a late delivery takes in 8 to 256 of the webhook's events.
func (t *Trail) grainOf(e *Entry) grain {
	if !e.late() {
		return 0
	}
	made := madeAt(e.EventID)
	if t.Made == 0 {
		t.Gap = promptMillis
	} else {
		t.Gap = (7*t.Gap + max(made-t.Made, t.Made-made)) / 8
	}
	t.Made = made
	return min(grain(bits.Len64(uint64(8*t.Gap))/5+1), coarsest)
}

// index moves the trail's blocks to the webhook's index. It leaves out those from which retention
// has taken the webhook's entries, since nothing would remove their index entries.
func (t *Trail) index(tx *db.Tx, webhookID string) {
	expired := keptSince(tx)
	perhapsExpired := max(expired, tx.Now().Add(-time.Hour).UnixMilli()) // The retention may have been shorter.
	for _, id := range t.Blocks {
		held := id.end() > expired
		if held && id.trimmedBy(perhapsExpired) {
			held = false
			b := load(tx, id)
			_ = b.entries(expired, never, func(e *Entry, _ marks) { held = held || e.WebhookID == webhookID }) // Damage is for a reader to report.
		}
		if held {
			tx.Insert(webhookIndex(webhookID) + id.String())
		}
	}
	t.Blocks = nil
}

// Leave keeps a webhook's entries within reach, by its id and its task's, when its record will not
// hold the trail. It indexes nothing for one that goes with its task at the end of their retention.
func (t *Trail) Leave(tx *db.Tx, webhookID, taskID string) {
	t.endTail(tx)
	retention := tx.Options().Retention
	if tx.Now().Sub(time.Unix(t.Latest, 0)) >= retention-min(retention/100, time.Minute) {
		return
	}
	t.index(tx, webhookID)
	if taskID != "" {
		tx.Insert(removedIndex(taskID) + webhookID)
		jobs.Retire(tx, removedKind, removedIndex(taskID)+webhookID)
	}
}
