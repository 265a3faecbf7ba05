package push

import (
	"fmt"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
)

const (
	// remains holds the pages that a removed webhook has left, until they are deleted in steps.
	remains = db.Table[pageRange]("remains")

	pagesAtOnce = 4
)

type pageRange struct {
	First uint64 `cbor:"1,keyasint"`
	Next  uint64 `cbor:"2,keyasint"`
}

// discard deletes the pages of a webhook that is being removed: a few at once, the rest soon after.
func (q *queue) discard(tx *db.Tx, webhookID string) {
	if left := (&pageRange{q.FirstPage, q.NextPage}); !left.drop(tx, webhookID, pagesAtOnce) {
		remains.Put(tx, webhookID, left)
		jobs.RetireNow(tx, string(remains), webhookID)
	}
}

func removeRemains(tx *db.Tx, webhookID string, most int) (done bool) {
	left := remains.GetOrZero(tx, webhookID)
	if left.drop(tx, webhookID, most) {
		remains.Delete(tx, webhookID)
		return true
	}
	remains.Put(tx, webhookID, left)
	return false
}

func (r *pageRange) drop(tx *db.Tx, webhookID string, most int) (empty bool) {
	var names []string
	for ; r.First < r.Next && len(names) < most; r.First++ {
		names = append(names, pages.Name(pageID(webhookID, r.First)))
	}
	tx.DeleteFrozen(names...)
	return r.First == r.Next
}

// maxWaiting returns the limit of a queue of the transaction's agent that would be so long.
func (p *Pusher) maxWaiting(tx *db.Tx, length int) int {
	if p.options.Limits != nil && length > min(limits.FewestWaitingEvents, p.options.MaxWaiting) {
		if own, ok := p.options.Limits(tx)[limits.WaitingEvents]; ok {
			return int(own)
		}
	}
	return p.options.MaxWaiting
}

// errQueueFull refuses to make a queue so long.
func (p *Pusher) errQueueFull(tx *db.Tx, length int) error {
	var own limits.Overrides
	if p.options.Limits != nil {
		own = p.options.Limits(tx)
	}
	return &limits.Error{What: fmt.Sprintf("%d waiting events for one webhook %s", p.maxWaiting(tx, length), own.Source(limits.WaitingEvents))}
}
