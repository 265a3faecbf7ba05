package embedded

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/a2apush/a2apush/store"
)

// draft is what the batch under way will write. Records and counters are gathered in cells and
// added to the Pebble batch at the end, so one that many commits change is written once.
type draft struct {
	batch    *pebble.Batch
	cells    map[address]cell
	inserted []store.Key
	dropped  []string
	key      []byte
}

// Commit applies a batch with one synced write, or with none if nothing changes.
func (s *Store) Commit(ctx context.Context, batch []store.Commit) []error {
	results := make([]error, len(batch))
	if err := s.commit(ctx, batch, results); err != nil {
		for i := range results {
			results[i] = err
		}
	}
	return results
}

func (s *Store) commit(ctx context.Context, batch []store.Commit, results []error) error {
	if err := s.damage.refusal(); err != nil {
		return err
	}
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	s.draft = draft{batch: s.newBatch(batch), cells: make(map[address]cell, 2*len(batch)), key: s.draft.key}
	if err := s.compose(batch, results); err != nil || s.draft.batch.Empty() {
		s.endDraft()
		return err
	}
	written := make(chan error, 1)
	go func() {
		err := s.write()
		s.endDraft()
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-time.After(diskTimeout):
		return errSlow
	}
}

// newBatch makes room for large commits at once. A batch that grows leaves as much again in garbage.
func (s *Store) newBatch(commits []store.Commit) *pebble.Batch {
	const perWrite = 200
	size := 0
	for i := range commits {
		for j := range commits[i].Writes {
			size += perWrite + len(commits[i].Writes[j].Value)
		}
	}
	if size < memTableBytes/16 {
		return s.db.NewBatch()
	}
	return s.db.NewBatchWithSize(size + size/64)
}

func (s *Store) endDraft() {
	_ = s.draft.batch.Close() // only returns it to a pool
	s.draft = draft{key: s.draft.key}
	s.endTurn()
}

// compose fills the draft from the commits that may go ahead, and results with why the others may not.
func (s *Store) compose(batch []store.Commit, results []error) error {
	low := s.space.low()
	for i, commit := range batch {
		if low && !commit.AllowWhenFull && len(commit.Writes) > 0 {
			results[i] = errFull
			continue
		}
		results[i] = s.check(commit.Guards)
		if results[i] != nil {
			continue
		}
		if err := s.stage(commit.Writes); err != nil {
			return err
		}
	}
	for at, content := range s.draft.cells {
		var err error
		if content.number == 0 {
			err = s.draft.batch.Delete(s.draft.encode(at.Key, at.kind), nil)
		} else {
			err = setCell(s.draft.batch, at, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) check(guards []store.Guard) error {
	for _, guard := range guards {
		record, err := s.latest(address{guard.Key, kindRecord})
		if err != nil {
			return err
		}
		if record.number != guard.Version {
			return store.ErrConflict
		}
	}
	return nil
}

// latest reads a cell as the draft would leave it.
func (s *Store) latest(at address) (cell, error) {
	if content, ok := s.draft.cells[at]; ok || slices.Contains(s.draft.dropped, at.Owner) {
		return content, nil
	}
	s.mu.RLock()
	content, ok := s.recent.get(at)
	s.mu.RUnlock()
	if ok {
		return content, nil
	}
	content, err := readCell(s.db, at)
	if err == nil { // A record that commits are only guarded on has no other way back into the cache.
		s.mu.Lock()
		s.recent.keep(at, content)
		s.mu.Unlock()
	}
	return content, err
}

func (s *Store) stage(writes []store.Write) error {
	d := &s.draft
	var drops []string
	for _, w := range writes {
		var err error
		switch w.Op {
		case store.OpPut:
			if len(w.Value) <= largestCached { // Only the cache keeps a value after the commit.
				w.Value = bytes.Clone(w.Value)
			}
			d.cells[address{w.Key, kindRecord}] = cell{w.Version, w.Value}
		case store.OpDelete:
			d.cells[address{w.Key, kindRecord}] = cell{}
		case store.OpInsert:
			d.inserted = append(d.inserted, w.Key)
			err = d.batch.Set(d.encode(w.Key, kindEntry), nil, nil)
		case store.OpRemove:
			err = d.batch.Delete(d.encode(w.Key, kindEntry), nil)
		case store.OpAdd:
			var counter cell
			counter, err = s.latest(address{w.Key, kindCounter})
			d.cells[address{w.Key, kindCounter}] = cell{number: counter.number + uint64(w.Delta)}
		case store.OpDrop:
			drops = append(drops, w.Key.Owner)
		default:
			err = fmt.Errorf("unknown store operation %d", w.Op)
		}
		if err != nil {
			return err
		}
	}
	for _, owner := range drops {
		if err := d.drop(owner); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) drop(owner string) error {
	d.dropped = append(d.dropped, owner)
	maps.DeleteFunc(d.cells, func(at address, _ cell) bool { return at.Owner == owner })
	from, to := ownerBounds(owner)
	return d.batch.DeleteRange(from, to, nil)
}

// encode returns a Pebble key in a buffer that the next call overwrites.
func (d *draft) encode(key store.Key, k kind) []byte {
	d.key = appendKey(d.key[:0], key.Owner, k, key.Name)
	return d.key
}

// write syncs the draft and only then shows it to readers.
func (s *Store) write() error {
	written := s.history.next(time.Now())
	if err := s.draft.batch.Merge(historyKey, written.encode(), nil); err != nil {
		return unavailable(err)
	}
	s.space.wrote(s.draft.batch.Len())
	if err := s.draft.batch.Commit(pebble.Sync); err != nil {
		return unavailable(err)
	}
	s.history = written
	s.watermark.raise(written)
	next := s.newView()
	s.mu.Lock()
	previous := s.view
	s.view = next
	s.gaps.narrow(s.draft.inserted)
	if len(s.draft.dropped) > 0 {
		s.recent = newCache()
	}
	for at, content := range s.draft.cells {
		s.recent.put(at, content)
	}
	s.mu.Unlock()
	previous.release()
	return nil
}
