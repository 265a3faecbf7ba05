package db

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/a2apush/a2apush/store"
)

const (
	groupBytes  = 1 << 20
	groupWrites = 2048
)

// group is the transactions of one partition that share a commit. Of several writes to one
// record only the last is sent, and only the first reader's guard.
type group struct {
	store.Commit
	*groupIndex
	outcome *outcome
	bytes   int
}

type groupIndex struct {
	versions map[store.Key]uint64 // each record's version once the group is applied
	slots    map[slot]int         // where in Writes each thing is written
}

var groupIndexes = sync.Pool{New: func() any { return &groupIndex{map[store.Key]uint64{}, map[slot]int{}} }}

// recycle spares the next group growing its maps, unless they are so large that clearing
// them would cost a small group more.
func (i *groupIndex) recycle() {
	if len(i.slots) <= groupWrites/4 {
		clear(i.versions)
		clear(i.slots)
		groupIndexes.Put(i)
	}
}

type outcome struct {
	done    chan struct{}
	err     error
	applied atomic.Bool
}

type slot struct {
	store.Key
	class store.Op
}

var classOf = [...]store.Op{store.OpPut: store.OpPut, store.OpDelete: store.OpPut, store.OpInsert: store.OpInsert, store.OpRemove: store.OpInsert, store.OpAdd: store.OpAdd, store.OpDrop: store.OpDrop}

func newGroup(partition int) *group {
	return &group{
		Commit:     store.Commit{Partition: partition, AllowWhenFull: true},
		outcome:    &outcome{done: make(chan struct{})},
		groupIndex: groupIndexes.Get().(*groupIndex),
	}
}

// admits reports whether tx read what the group leaves behind, and there is room.
func (g *group) admits(tx *Tx) bool {
	if g.bytes > groupBytes || len(g.Writes) > groupWrites {
		return false
	}
	for _, record := range tx.records {
		if version, ok := g.versions[record.key]; ok && record.guarded && version != record.read {
			return false
		}
	}
	return true
}

func (g *group) add(tx *Tx) {
	for _, record := range tx.records {
		key := record.key
		if _, known := g.versions[key]; record.guarded && !known {
			g.Guards = append(g.Guards, store.Guard{Key: key, Version: record.read})
			g.versions[key] = record.read
		}
		if !record.dirty {
			continue
		}
		write := store.Write{Op: store.OpDelete, Key: key}
		if record.value != nil {
			write = store.Write{Op: store.OpPut, Key: key, Value: record.value, Version: tx.db.versions.Add(1)}
		}
		g.merge(write)
		g.versions[key] = write.Version
		tx.db.remember(tx.partition, key, cacheEntry{store.Record{Version: write.Version, Value: write.Value}, g.outcome, record.kept})
	}
	for _, write := range tx.writes {
		g.merge(write)
	}
	if tx.effect == dropsOwner {
		g.merge(store.Write{Op: store.OpDrop, Key: store.Key{Owner: tx.owner}})
		tx.partition.young, tx.partition.old = nil, nil
	}
	g.Hints = append(g.Hints, tx.hints...)
	g.AllowWhenFull = g.AllowWhenFull && !tx.needsRoom()
}

func (g *group) merge(write store.Write) {
	g.bytes += len(write.Value)
	at := slot{write.Key, classOf[write.Op]}
	if i, ok := g.slots[at]; ok {
		write.Delta += g.Writes[i].Delta
		g.Writes[i] = write
		return
	}
	g.slots[at] = len(g.Writes)
	g.Writes = append(g.Writes, write)
}

// seal drops what cancelled out. No transaction joins afterwards.
func (g *group) seal() store.Commit {
	g.Writes = slices.DeleteFunc(g.Writes, func(w store.Write) bool { return w.Op == store.OpAdd && w.Delta == 0 })
	slices.Sort(g.Hints)
	g.Hints = slices.Compact(g.Hints)
	return g.Commit
}
