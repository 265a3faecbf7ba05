package db

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2apush/a2apush/store"
)

// Each commit that changes an agent's records adds the difference in their sizes to one of its
// counters. Additions never conflict, and the guards make the sizes that they replace exact.

const (
	storedCounter = "stored"
	// RecordOverhead stands for a record's index entries, and for what the store needs to keep it.
	RecordOverhead = 256
	// fastestGrowth is about the most bytes a second that other nodes can add to a store.
	fastestGrowth = 128 << 20
)

// Usage is what an agent has stored, and the room that is left in the store that holds it.
type Usage struct{ Stored, Free int64 }

// growth follows how the store fills.
type growth struct {
	bytes atomic.Int64 // that this node has added
	rooms sync.Map     // the latest reading of each shard's room
}

type room struct {
	free, grown int64
	until       time.Time
}

// IsAgent tells an agent from the other owners.
func IsAgent(owner string) bool { return strings.HasPrefix(owner, agentPrefix) }

func storedSize(name string, valueBytes int) int64 {
	if valueBytes == 0 {
		return 0
	}
	return int64(len(name) + valueBytes + RecordOverhead)
}

// Grown returns how many bytes this node has added to all agents' records since it started.
// Deleting takes nothing off, so the difference between two calls bounds any one agent's growth.
func (db *DB) Grown() int64 { return db.growth.bytes.Load() }

// Grown is that of the transaction's DB.
func (tx *Tx) Grown() int64 { return tx.db.Grown() }

// TimeToFill returns how long other nodes would at least take to store so many bytes, up to a minute.
func TimeToFill(bytes int64) time.Duration {
	return time.Duration(min(float64(bytes)/fastestGrowth, 60) * float64(time.Second))
}

// Usage reads an agent's usage.
func (db *DB) Usage(ctx context.Context, agentID string) (Usage, error) {
	counts, err := db.Counters(ctx, agentID, storedCounter)
	if err != nil {
		return Usage{}, err
	}
	free, err := db.free(ctx, store.PartitionOf(agentID))
	return Usage{counts[0], free}, err
}

// Usage is [DB.Usage] of the transaction's agent. The commit is not guarded on it.
func (tx *Tx) Usage() (usage Usage, err error) {
	tx.wait(func() error {
		usage, err = tx.db.Usage(tx.ctx, tx.owner)
		return err
	})
	return usage, err
}

// free asks the store for its room only when that may have changed by a good part.
func (db *DB) free(ctx context.Context, partition int) (int64, error) {
	shard, grown := db.ShardOf(partition), db.Grown()
	if known, ok := db.growth.rooms.Load(shard); ok {
		if last := known.(room); time.Now().Before(last.until) && grown-last.grown < last.free/16 {
			return last.free - (grown - last.grown), nil
		}
	}
	free, err := db.backend.Room(ctx, partition)
	if err == nil {
		db.growth.rooms.Store(shard, room{free, grown, time.Now().Add(min(TimeToFill(free/16), time.Second))})
	}
	return free, err
}

// Fresh says that a record cannot exist yet, because its name is random or comes from a number that
// the transaction is guarded on. Putting it then needs no guard of its own.
func (tx *Tx) Fresh(name string) {
	if record := tx.record(name); !record.guarded {
		record.sized = true
	}
}

// DeleteFrozen deletes records without reading or guarding them, which would be slow for large ones.
// They must be unable to change unless a record that the transaction is guarded on does.
func (tx *Tx) DeleteFrozen(names ...string) {
	var unknown []store.Key
	for _, name := range names {
		record := tx.record(name)
		if entry, _ := tx.db.recall(tx.partition, record.key); !record.sized && !entry.durable() { // The store does not show it yet.
			record.size, record.sized = len(entry.Value), true
		}
		if !record.sized {
			unknown = append(unknown, record.key)
		}
		tx.Delete(name)
	}
	if len(unknown) == 0 {
		return
	}
	tx.wait(func() error {
		sizes, err := tx.db.backend.Sizes(tx.ctx, unknown)
		for i, size := range sizes {
			record := tx.record(unknown[i].Name)
			record.size, record.sized = size, true
		}
		return err
	})
}

// countStored adds the transaction's effect to its agent's stored bytes.
func (tx *Tx) countStored() {
	if tx.effect != writes || !IsAgent(tx.owner) {
		return
	}
	tx.sizeBlindWrites()
	var delta int64
	for _, record := range tx.records {
		if record.dirty && record.key.Owner == tx.owner {
			delta += storedSize(record.key.Name, len(record.value)) - storedSize(record.key.Name, record.size)
		}
	}
	if delta != 0 {
		tx.Add(storedCounter, delta)
	}
	if delta > 0 {
		tx.db.growth.bytes.Add(delta)
	}
}

// sizeBlindWrites guards on the records that were written without being read. One that is put is
// nearly always new, so it is read only once that guess has failed.
func (tx *Tx) sizeBlindWrites() {
	var unknown []string
	for _, record := range tx.records {
		switch {
		case !record.dirty || record.sized || record.key.Owner != tx.owner:
		case record.value != nil && tx.round == firstRound:
			entry, _ := tx.db.recall(tx.partition, record.key)
			record.fill(entry)
		default:
			record.loaded = false
			unknown = append(unknown, record.key.Name)
		}
	}
	tx.Prefetch(unknown...)
}
