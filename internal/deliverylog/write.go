package deliverylog

import (
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
)

const (
	// A block takes no more entries once it has blockBytes, since each append writes all of it.
	blockBytes = 1024
	entryBytes = 48
	// longBlocks is how many blocks a node opens in one stretch of any span but the shortest. It
	// bounds what a page of all agents' attempts has to read. Past it, blocks are less full.
	longBlocks = 2048
	// trailBlocks is how many blocks a webhook's own record lists.
	trailBlocks = 8
	maxAgents   = 10_000
)

// Log is the delivery log.
type Log struct {
	db *db.DB
	// open has the two blocks of each kind that this node last opened for an agent. The older one
	// takes the attempts that began in its stretch and were settled after it.
	open *lru.Cache[string, *[kinds][2]blockID]

	mu     sync.Mutex
	opened [spans]struct{ end, count int64 }
}

// New returns the log of a DB, and has the scheduler remove what has passed its retention.
func New(database *db.DB, scheduler *jobs.Scheduler) *Log {
	l := &Log{db: database, open: limits.NewCache[string, *[kinds][2]blockID](maxAgents)}
	scheduler.Handle(expiryJob, l.expire)
	scheduler.OnRetired(removedKind, func(tx *db.Tx, name string) { tx.Remove(name) })
	return l
}

// Trail is the part of a webhook's index of blocks that lives in its own record, which is written
// anyway. So a short task's webhook costs no index entries.
type Trail struct {
	_      struct{} `cbor:",toarray"`
	Blocks []blockID
	// Latest is the time of the newest entry, in Unix seconds.
	Latest int64
}

// Add appends entries of one of the agent's webhooks. The caller stores the trail, or calls
// [Trail.Leave].
func (l *Log) Add(tx *db.Tx, trail *Trail, entries ...Entry) {
	var b block
	for i := range entries {
		e := &entries[i]
		if b.data == nil || b.id.kind() != e.Kind || !b.id.covers(e.At) {
			b.store(tx)
			b = l.blockFor(tx, e, len(entries)-i)
			if e.Kind <= Failed {
				trail.note(tx, b.id, e)
			}
		}
		b.append(e)
		if !e.prompt() {
			tx.Insert(eventIndex(e.EventID) + b.id.String())
		}
	}
	b.store(tx)
}

func (b *block) store(tx *db.Tx) {
	if b.data != nil {
		tx.Put(b.id.record(), b.data)
	}
}

// blockFor returns a copy of the block that an entry belongs in, with room for count entries.
func (l *Log) blockFor(tx *db.Tx, e *Entry, count int) block {
	// The partition's lock guards an agent's blocks, and a transaction holds it except in a read.
	open, ok := l.open.Get(tx.Owner())
	if !ok {
		open = new([kinds][2]blockID)
		l.open.Add(tx.Owner(), open)
	}
	recent := &open[e.Kind]
	var id blockID
	var stored []byte
	if i := slices.IndexFunc(recent[:], func(id blockID) bool { return id.covers(e.At) }); i >= 0 {
		id = recent[i]
		stored = tx.Get(id.record())
	}
	if id == 0 || len(stored) >= blockBytes {
		id = newBlock(e.Kind, l.spanFor(e.At, suitedSpan(recent, id == recent[0])), e.At)
		recent[0], recent[1] = id, recent[0]
		tx.GuessAbsent(id.record())
		stored = tx.Get(id.record())
	}
	if stored == nil { // It is new, or the commit that was to make it has failed.
		tx.Insert(agentIndex + id.String())
		if e.Kind <= Failed {
			tx.InsertShared(sharedIndex + id.String() + tx.Owner())
		}
		jobs.Schedule(tx, expiryJob, "", tx.Now().Add(min(tx.Options().Retention, expireAtLeastEvery)))
	}
	return block{id, tx.Owner(), append(make([]byte, 0, len(stored)+count*entryBytes), stored...)}
}

// suitedSpan returns the span of which an agent is likely to fill a block or two. filled says
// whether its last block ran out of room, rather than out of time.
func suitedSpan(recent *[2]blockID, filled bool) span {
	last := recent[0]
	second := last>>randomBits == recent[1]>>randomBits // One block was not enough for its stretch.
	switch {
	case last == 0:
		return longSpan
	case filled && second:
		return max(last.span(), shortSpan+1) - 1
	case filled || second:
		return last.span()
	default:
		return min(last.span()+1, longSpan)
	}
}

// spanFor returns the longest span, up to the given one, of which this node may open another block.
func (l *Log) spanFor(at int64, longest span) span {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := longest; s > shortSpan; s-- {
		opened, end := &l.opened[s], s.endAfter(at)
		if end > opened.end || end < opened.end-s.millis() { // The second is a clock that was set back.
			opened.end, opened.count = end, 0
		}
		if opened.count < longBlocks {
			opened.count++
			return s
		}
	}
	return shortSpan
}

func (t *Trail) note(tx *db.Tx, id blockID, e *Entry) {
	t.Latest = tx.Now().Unix()
	if slices.Contains(t.Blocks, id) {
		return
	}
	if len(t.Blocks) == trailBlocks {
		t.index(tx, e.WebhookID)
	}
	t.Blocks = append(t.Blocks, id)
}

// index moves the trail's blocks to the webhook's index.
func (t *Trail) index(tx *db.Tx, webhookID string) {
	expired := tx.Now().Add(-tx.Options().Retention).UnixMilli()
	for _, id := range t.Blocks {
		if id.end() > expired {
			tx.Insert(webhookIndex(webhookID) + id.String())
		}
	}
	t.Blocks = nil
}

// Leave keeps a webhook's entries within reach, by its id and its task's, when its record will not
// hold the trail. It writes nothing for one that goes with its task at the end of their retention.
func (t *Trail) Leave(tx *db.Tx, webhookID, taskID string) {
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
