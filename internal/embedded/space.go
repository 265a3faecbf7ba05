package embedded

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"
)

const (
	// reserveBytes is kept free for compactions and for commits that drain the store. A small
	// disk keeps a quarter of its size instead.
	reserveBytes = 128 << 20

	measureEvery      = 100 * time.Millisecond
	measureAfterBytes = 1 << 20
	reclaimEvery      = 2 * time.Second
)

// space watches how much of the disk is free. Its methods are called only while [Store.turn] is held.
type space struct {
	db   *pebble.DB
	disk *patientFS
	dir  string

	sizing sync.Mutex // see [Store.Sizes]

	isLow      bool
	measured   time.Time
	unmeasured int

	reclaimed time.Time
	changed   atomic.Bool // since the last reclaim
	reclaims  errgroup.Group
	ctx       context.Context
	cancel    context.CancelFunc
}

func newSpace(database *pebble.DB, disk *patientFS, dir string) *space {
	s := &space{db: database, disk: disk, dir: dir}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.reclaims.SetLimit(1)
	s.changed.Store(true)
	return s
}

func (s *space) wrote(bytes int) {
	s.unmeasured += bytes
	s.changed.Store(true)
}

// low reports whether only the reserve is left.
func (s *space) low() bool {
	if s.unmeasured < measureAfterBytes && time.Since(s.measured) < measureEvery {
		return s.isLow
	}
	s.measured, s.unmeasured = time.Now(), 0
	low := roomOn(s.disk, s.dir) == 0
	switch {
	case low && !s.isLow:
		s.disk.logger.Error("the disk is nearly full: refusing new work until there is room", "dir", s.dir)
	case s.isLow && !low:
		s.disk.logger.Info("the disk has room again", "dir", s.dir)
	}
	s.isLow = low
	if low && s.changed.Load() && time.Since(s.reclaimed) > reclaimEvery {
		s.reclaimed = time.Now()
		s.reclaims.TryGo(s.reclaim)
	}
	return low
}

// reclaim compacts the store to free the space of deleted data. Pebble compacts by itself only
// after more writes, which a full store refuses.
func (s *space) reclaim() error {
	s.changed.Store(false)
	if err := s.db.Compact(s.ctx, []byte{0}, []byte{0xff}, true); err != nil && s.ctx.Err() == nil {
		s.changed.Store(true)
		s.disk.logger.Warn("could not compact the store", "error", err)
	}
	return nil
}

func (s *space) close() {
	s.cancel()
	_ = s.reclaims.Wait() // reclaim logs its own failure
}
