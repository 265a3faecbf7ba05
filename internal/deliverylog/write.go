package deliverylog

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
)

// entryBytes is enough for most entries.
const entryBytes = 48

// Log is the delivery log.
type Log struct {
	db       *db.DB
	webhooks Webhooks
	recent   *lru.Cache[string, *[kinds]recentBlocks]

	mu     sync.Mutex
	opened [quarterSpan + 1]struct{ end, count int64 }
}

// New returns the log of a DB, and has the scheduler remove what has passed its retention.
func New(database *db.DB, scheduler *jobs.Scheduler, webhooks Webhooks) *Log {
	l := &Log{db: database, webhooks: webhooks, recent: limits.NewCache[string, *[kinds]recentBlocks](maxAgents)}
	scheduler.Handle(expiryJob, l.expire)
	scheduler.OnRetired(removedKind, func(tx *db.Tx, name string) { tx.Remove(name) })
	return l
}

// Add appends entries of one of the agent's webhooks. The caller stores the trail, or calls
// [Trail.Leave]. Only attempts need one.
func (l *Log) Add(tx *db.Tx, trail *Trail, entries ...Entry) {
	var b openBlock
	if trail != nil && len(entries) > 0 {
		if len(entries) == 1 && l.addToTail(tx, trail, &entries[0]) {
			return
		}
		if moved := trail.endTail(tx); moved > 0 {
			l.recentOf(tx, Delivered).bytes += int64(moved)
		}
	}
	var listed string // the last event index that b was put in
	for i := range entries {
		e := &entries[i]
		if b.id.kind() != e.Kind || !b.id.covers(e.At) {
			b.close(tx)
			b, listed = l.blockFor(tx, e.Kind, e.At, (len(entries)-i)*entryBytes+idBytes), ""
			if e.Kind <= Failed {
				trail.note(tx, b.id, e)
			}
		}
		g := trail.grainOf(e)
		l.point(tx, &b.block, e.At)
		if len(entries) == 1 && e.suitsTail() {
			trail.beginTail(&b.block, e)
		} else {
			b.append(e, marks{grain: g})
		}
		if index := e.eventIndex(g); index != "" && index != listed {
			listed = index
			tx.Insert(index + b.id.String())
		}
	}
	b.close(tx)
}
