package db

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/a2apush/a2apush/store"
)

const (
	batchBytes  = 8 << 20
	batchWrites = 16384
	// unhurriedFor is how long a commit that nobody waits for waits for company.
	unhurriedFor = 50 * time.Millisecond
)

// ErrClosed ends a transaction that comes after [DB.Close].
var ErrClosed = fmt.Errorf("%w: the node has stopped", store.ErrUnavailable)

// committers has a committer for each of the backend's servers.
type committers struct {
	mu      sync.Mutex
	byShard map[string]*committer
	closed  bool
}

// enqueue hands a group to its partition's committer. The caller holds the partition's lock.
func (db *DB) enqueue(p *partition, g *group, canWait bool) {
	// A partition changes committers only when it has nothing queued, so that its commits keep their order.
	if p.queued.Add(1) == 1 {
		if shard := db.ShardOf(p.number); p.committer == nil || shard != p.shard {
			p.shard, p.committer = shard, db.committerOf(shard)
		}
	}
	p.committer.enqueue(g, canWait)
}

func (db *DB) committerOf(shard string) *committer {
	all := &db.committers
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed {
		return all.byShard[""]
	}
	if all.byShard[shard] == nil {
		all.byShard[shard] = db.startCommitter()
	}
	return all.byShard[shard]
}

func (all *committers) close() {
	all.mu.Lock()
	all.closed = true
	all.mu.Unlock()
	for _, c := range all.byShard {
		c.close()
	}
}

// committer writes one batch at a time: the next batch is whatever gathered during the last.
type committer struct {
	wake  chan struct{}
	done  chan struct{}
	alarm *time.Timer // for a queue that holds only unhurried commits

	mu     sync.Mutex
	queue  []*group
	closed bool
}

func (c *committer) enqueue(g *group, canWait bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		g.outcome.err = ErrClosed
		close(g.outcome.done)
		return
	}
	c.queue = append(c.queue, g)
	if !canWait {
		c.signal()
	} else if len(c.queue) == 1 {
		c.alarm.Reset(unhurriedFor)
	}
}

func (c *committer) signal() { Nudge(c.wake) }

func (c *committer) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.signal()
	<-c.done
}

func (db *DB) startCommitter() *committer {
	c := &committer{wake: make(chan struct{}, 1), done: make(chan struct{})}
	c.alarm = time.AfterFunc(unhurriedFor, c.signal)
	go func() {
		defer close(c.done)
		for closed := false; !closed; {
			<-c.wake
			c.mu.Lock()
			gathered := c.queue
			c.queue, closed = nil, c.closed
			c.alarm.Stop()
			c.mu.Unlock()
			for len(gathered) > 0 {
				gathered = gathered[db.commitBatch(gathered):]
			}
			db.ageCaches()
		}
	}()
	return c
}

// commitBatch writes as many of groups as fit in one batch, and returns how many.
func (db *DB) commitBatch(groups []*group) int {
	batch := make([]store.Commit, 0, len(groups))
	bytes, writes := 0, 0
	for _, g := range groups {
		p := &db.partitions[g.Partition]
		p.mu.Lock()
		if p.open == g {
			p.open = nil
		}
		p.mu.Unlock()
		batch = append(batch, g.seal())
		bytes, writes = bytes+g.bytes, writes+len(g.Writes)
		if bytes > batchBytes || writes > batchWrites {
			break
		}
	}

	began := time.Now()
	results := db.backend.Commit(context.Background(), batch)
	if observe := db.options.ObserveBatch; observe != nil {
		observe(time.Since(began), len(batch))
	}

	for i, err := range results {
		g := groups[i]
		if err == nil {
			g.outcome.applied.Store(true)
			if int64(g.bytes) > cacheGeneration/4 {
				db.forgetGroup(g) // Its records may be slices of one large buffer, which any of them would keep.
			}
			for _, topic := range g.Hints {
				db.watchers.notify(topic)
			}
		} else {
			db.forgetGroup(g)
			if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrUnavailable) {
				err = fmt.Errorf("%w: %w", store.ErrUnavailable, err)
			}
		}
		db.partitions[g.Partition].queued.Add(-1)
		g.recycle()
		g.outcome.err = err
		close(g.outcome.done)
	}
	return len(batch)
}

// forgetGroup takes a failed group's records out of the cache: some were stale, and what it
// wrote is not there.
func (db *DB) forgetGroup(g *group) {
	p := &db.partitions[g.Partition]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = nil // it may rest on what failed
	for key := range g.versions {
		p.forget(key)
	}
}
