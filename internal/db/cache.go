package db

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2apush/a2apush/internal/shares"
	"github.com/a2apush/a2apush/store"
)

const cacheEntryCost = 200

// The cache holds two generations.
var cacheGeneration = shares.Scaled(12 << 20)

// partition is a node's working state for one partition.
//
// Its cache holds the latest version that this node knows of each record, including ones
// whose commit is still on its way. That lets a transaction skip the read, and lets the
// next writer of a record share the commit. Only speed rests on it: every transaction
// guards on what it read.
type partition struct {
	number     int
	yieldUntil atomic.Int64
	queued     atomic.Int32 // groups that the committer has not finished

	mu         sync.Mutex // held while a transaction's function runs
	young, old map[store.Key]cacheEntry
	open       *group // the commit that later transactions may still join
	shard      string
	committer  *committer
}

type cacheEntry struct {
	store.Record
	writer *outcome // nil if the record was read from the backend
	kept   Recurring
}

func (e cacheEntry) cost() int {
	if e.kept != nil {
		return 3*len(e.Value) + 2*cacheEntryCost
	}
	return len(e.Value) + cacheEntryCost
}

func (e cacheEntry) durable() bool { return e.writer == nil || e.writer.applied.Load() }

func (db *DB) recall(p *partition, key store.Key) (cacheEntry, bool) {
	entry, ok := p.young[key]
	if !ok {
		entry, ok = p.old[key]
		if ok {
			db.remember(p, key, entry)
		}
	}
	return entry, ok
}

func (db *DB) remember(p *partition, key store.Key, entry cacheEntry) {
	if p.young == nil {
		p.young = map[store.Key]cacheEntry{}
	}
	growth := entry.cost()
	if previous, ok := p.young[key]; ok {
		growth -= previous.cost()
	}
	p.young[key] = entry
	if db.cached.Add(int64(growth)) > cacheGeneration {
		db.committerOf("").signal() // which ages the caches
	}
}

// learn caches what the backend answered, unless the cache heard of the record meanwhile,
// and returns whichever stands.
func (db *DB) learn(p *partition, key store.Key, record store.Record) (entry cacheEntry, known bool) {
	entry, known = db.recall(p, key)
	if !known {
		entry = cacheEntry{Record: record}
		db.remember(p, key, entry)
	}
	return entry, known
}

func (p *partition) forget(key store.Key) {
	delete(p.young, key)
	delete(p.old, key)
}

// ageCaches drops what has not been used for a generation.
func (db *DB) ageCaches() {
	if cached := db.cached.Load(); cached <= cacheGeneration || db.cached.Swap(0) <= cacheGeneration {
		return
	}
	for i := range db.partitions {
		p := &db.partitions[i]
		p.mu.Lock()
		clear(p.old)
		p.young, p.old = p.old, p.young
		if len(p.old) == 0 {
			p.young = nil // an idle partition gives its table back
		}
		p.mu.Unlock()
	}
}

func (db *DB) clearCaches() {
	for i := range db.partitions {
		p := &db.partitions[i]
		p.mu.Lock()
		p.young, p.old = nil, nil
		p.mu.Unlock()
	}
}

// yield holds new transactions back for a moment. A node that writes a record without
// pause always has a warm cache, and would otherwise win every race for it.
func (p *partition) yield() { p.yieldUntil.Store(time.Now().Add(yieldFor).UnixNano()) }

func (p *partition) waitForTurn() {
	if until := p.yieldUntil.Load(); until != 0 {
		time.Sleep(min(time.Until(time.Unix(0, until)), yieldFor))
		p.yieldUntil.CompareAndSwap(until, 0)
	}
}
