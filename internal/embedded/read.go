package embedded

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/a2apush/a2apush/store"
)

// view is the store as of one synced batch. Pebble shows a write before its sync has ended,
// so readers never look at the database itself.
type view struct {
	*pebble.Snapshot
	users atomic.Int32
	open  *sync.WaitGroup
}

func (s *Store) newView() *view {
	v := &view{Snapshot: s.db.NewSnapshot(), open: &s.views}
	v.users.Store(1)
	s.views.Add(1)
	return v
}

func (v *view) release() {
	if v.users.Add(-1) == 0 {
		_ = v.Close() // closing a snapshot cannot fail
		v.open.Done()
	}
}

// holdView returns the current view, which the caller releases. The caller holds s.mu.
func (s *Store) holdView() (*view, error) {
	if s.view == nil {
		return nil, errClosed
	}
	s.view.users.Add(1)
	return s.view, nil
}

// Get reads records, all at one moment.
func (s *Store) Get(_ context.Context, keys []store.Key) ([]store.Record, error) {
	records := make([]store.Record, len(keys))
	err := s.readCells(kindRecord, keys, func(i int, c cell) {
		records[i] = store.Record{Version: c.number, Value: c.value}
	})
	return records, err
}

// Counters reads counters, all at one moment.
func (s *Store) Counters(_ context.Context, keys []store.Key) ([]int64, error) {
	counts := make([]int64, len(keys))
	err := s.readCells(kindCounter, keys, func(i int, c cell) { counts[i] = int64(c.number) })
	return counts, err
}

func (s *Store) readCells(k kind, keys []store.Key, found func(i int, c cell)) error {
	missed := make([]int, 0, 8)
	s.mu.RLock()
	for i, key := range keys {
		if c, ok := s.recent.get(address{key, k}); ok {
			found(i, c)
		} else {
			missed = append(missed, i)
		}
	}
	v, err := s.holdView()
	s.mu.RUnlock()
	if err != nil {
		return err
	}
	defer v.release()

	for _, i := range missed {
		at := address{keys[i], k}
		c, err := readCell(v, at)
		if err != nil {
			return err
		}
		found(i, c)
		s.mu.Lock()
		if s.view == v { // after a newer commit, c may be out of date
			s.recent.keep(at, c)
		}
		s.mu.Unlock()
	}
	return nil
}

// Scan reads the names in each range.
func (s *Store) Scan(_ context.Context, ranges []store.Range) ([][]string, error) {
	names := make([][]string, len(ranges))
	for i, r := range ranges {
		if r.Limit <= 0 {
			continue
		}
		err := s.walk(r, func(name []byte) bool {
			names[i] = append(names[i], string(name))
			return len(names[i]) < r.Limit
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// Count counts the names in a range.
func (s *Store) Count(_ context.Context, r store.Range) (int64, error) {
	var count int64
	r.Reverse = false
	err := s.walk(r, func([]byte) bool {
		count++
		return true
	})
	return count, err
}

// walk visits the names in r until visit returns false.
func (s *Store) walk(r store.Range, visit func(name []byte) bool) error {
	var pending *gap
	s.mu.RLock()
	v, err := s.holdView()
	if err == nil {
		r.From, pending = s.gaps.survey(r)
	}
	s.mu.RUnlock()
	if err != nil {
		return err
	}
	defer v.release()
	if pending == nil {
		return nil
	}
	entries, err := v.NewIter(&pebble.IterOptions{
		LowerBound: encodeKey(r.Owner, kindEntry, r.From),
		UpperBound: encodeKey(r.Owner, kindEntry, r.To),
	})
	if err != nil {
		s.gaps.settle(r.Owner, pending, "", false)
		return unavailable(err)
	}
	name := func() []byte { return entries.Key()[keyLength(r.Owner, ""):] }
	first, next := entries.First, entries.Next
	if r.Reverse {
		first, next = entries.Last, entries.Prev
	}
	more, head := first(), r.To
	keep := !r.Reverse && entries.Error() == nil && entries.Stats().InternalStats.PointCount > worthRemembering
	if keep && more {
		head = string(name())
	}
	s.gaps.settle(r.Owner, pending, head, keep)
	for more && visit(name()) {
		more = next()
	}
	return unavailable(entries.Close())
}

// Snapshot is [Store.Dump], which commits made meanwhile do not affect.
func (s *Store) Snapshot(ctx context.Context, visit func(store.Write) error) error {
	return s.Dump(ctx, visit)
}

// Dump visits the writes that would rebuild the store as it was when the call began.
func (s *Store) Dump(ctx context.Context, visit func(store.Write) error) error {
	s.mu.RLock()
	v, err := s.holdView()
	s.mu.RUnlock()
	if err != nil {
		return err
	}
	defer v.release()
	all, err := v.NewIter(&pebble.IterOptions{LowerBound: firstDataKey})
	if err != nil {
		return unavailable(err)
	}
	defer all.Close()
	for more := all.First(); more; more = all.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		value, err := all.ValueAndErr()
		if err != nil {
			break // all.Error has it too
		}
		write, err := decodeWrite(all.Key(), value)
		if err != nil {
			return err
		}
		if err := visit(write); err != nil {
			return err
		}
	}
	return cmp.Or(s.damage.refusal(), unavailable(all.Error()))
}
