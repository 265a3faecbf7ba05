package limits

import "context"

// Key names bytes that many streams and pushes may want at the same time.
type Key struct {
	// Name is a task or a record, Place a position in it, and Form what the bytes were made into.
	Name        string
	Place, Form uint64
}

// shared is such bytes, or the promise of them until made is closed.
type shared struct {
	made  chan struct{}
	bytes []byte
	block *block
}

// Once returns the bytes under a key, which nobody may change, and a grant that keeps them. They are
// held and counted once for all who ask while any such grant lasts. build makes them if nobody
// has, and returns with them the grant, if any, under which it did.
func Once(ctx context.Context, key Key, build func() ([]byte, *Grant, error)) ([]byte, *Grant, error) {
	w := workOf(ctx)
	if w == nil {
		return build()
	}
	m := w.limiter.Memory
	m.mu.Lock()
	for s := m.shared[key]; s != nil; s = m.shared[key] {
		if s.block != nil {
			defer m.mu.Unlock()
			return s.bytes, m.newGrant(w, s.block), nil
		}
		w.waits++
		m.serve()
		m.mu.Unlock()
		select {
		case <-s.made:
		case <-ctx.Done():
		}
		m.mu.Lock()
		w.waits--
		if err := ctx.Err(); err != nil {
			m.mu.Unlock()
			return nil, nil, err
		}
	}
	s := &shared{made: make(chan struct{})}
	m.shared[key] = s
	m.mu.Unlock()
	return m.build(w, key, s, build)
}

// build keeps the promise of s. If that fails, the next who waits for it tries for itself.
func (m *Memory) build(w *Activity, key Key, s *shared, build func() ([]byte, *Grant, error)) (bytes []byte, kept *Grant, err error) {
	var used *Grant
	defer func() {
		m.mu.Lock()
		if len(bytes) > SmallWork && err == nil {
			s.bytes, s.block = bytes, m.newBlock(w.agentID, int64(cap(bytes)))
			s.block.key, kept = &key, m.newGrant(w, s.block)
		} else {
			delete(m.shared, key)
		}
		close(s.made)
		m.mu.Unlock()
		used.Release()
	}()
	bytes, used, err = build()
	return bytes, nil, err
}
