// Package db runs transactions on a [store.Backend]. An update that returns nil is durable, whole;
// one that returns an error other than [store.ErrUnavailable] changed nothing.
//
// Concurrent transactions are gathered into one write. Any number of nodes may share a backend,
// and there is no leader.
package db

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2apush/a2apush/store"
)

// DefaultRetention is how long finished things are kept unless [Options] says otherwise.
const DefaultRetention = 30 * 24 * time.Hour

// Options tune a [DB]. The zero value is right for production.
type Options struct {
	// Now is the clock. It defaults to time.Now.
	Now func() time.Time
	// Poll is how often to look for jobs that other nodes left. It defaults to a second.
	Poll time.Duration
	// Retention is how long retired things are kept.
	Retention time.Duration
	// KeepFormat leaves a store of an earlier format as it is, for a caller that only reads.
	KeepFormat bool
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// ObserveBatch, if set, is told how long each write to the backend took.
	ObserveBatch func(took time.Duration, commits int)
}

// DB is one node's view of a backend. It is safe for concurrent use.
type DB struct {
	backend  store.Backend
	options  Options
	versions atomic.Uint64
	epoch    uint64

	partitions [store.Partitions]partition
	cached     atomic.Int64 // bytes put in the caches since they last aged
	committers committers
	clock      steadyClock
	growth     growth
	watchers   watchers
	onAlarm    func(partition int, at time.Time)

	stopping context.Context
	stop     context.CancelFunc
	starting sync.RWMutex // held to start work, so that none starts after the wait for it began
	work     sync.WaitGroup
}

// Open starts using a backend, which it refuses if a newer build wrote it, and upgrades if an
// earlier one did. Closing the DB does not close the backend.
func Open(ctx context.Context, backend store.Backend, options Options) (*DB, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Poll = cmp.Or(options.Poll, time.Second)
	options.Retention = cmp.Or(options.Retention, DefaultRetention)
	options.Logger = cmp.Or(options.Logger, slog.Default())

	db := &DB{backend: backend, options: options}
	db.versions.Store(rand.Uint64()>>1 + 1)
	db.stopping, db.stop = context.WithCancel(context.WithoutCancel(ctx))
	for p := range db.partitions {
		db.partitions[p].number = p
		db.Watch(yieldTopic(p), db.partitions[p].yield)
	}
	db.committers.byShard = map[string]*committer{"": db.startCommitter()}
	if err := db.Update(ctx, store.System, checkFormat); err != nil {
		db.Close()
		return nil, err
	}
	for _, step := range []func(context.Context) error{db.recount, db.loadEpoch} {
		if err := step(ctx); err != nil {
			db.Close()
			return nil, err
		}
	}
	db.loadClock(ctx)
	db.Go(db.shareClock)
	backend.Listen(func(topic string) {
		if topic == "" {
			db.clearCaches() // the store was away, and a volatile one may have lost commits
		}
		db.watchers.notify(topic)
	})
	return db, nil
}

// Now reads the DB's clock.
func (db *DB) Now() time.Time { return db.options.Now() }

// Options returns the options, with their defaults filled in.
func (db *DB) Options() *Options { return &db.options }

// OnAlarm says who hears of [Tx.Alarm]. Call it before any transaction sets one.
func (db *DB) OnAlarm(hear func(partition int, at time.Time)) { db.onAlarm = hear }

// Logger returns the DB's logger.
func (db *DB) Logger() *slog.Logger { return db.options.Logger }

// ShardOf names the server that holds a partition. Work on different servers should not wait for
// each other.
func (db *DB) ShardOf(partition int) string {
	if sharded, ok := db.backend.(interface{ ShardOf(int) string }); ok {
		return sharded.ShardOf(partition)
	}
	return ""
}

// Ping reports whether the store would take a commit now.
func (db *DB) Ping(ctx context.Context) error { return db.backend.Ping(ctx) }

// Go runs work in the background, unless the node is stopping. Its context ends when the
// node begins to stop, and [DB.Stop] waits for it.
func (db *DB) Go(work func(ctx context.Context)) (started bool) {
	db.starting.RLock()
	defer db.starting.RUnlock()
	if db.stopping.Err() != nil {
		return false
	}
	db.work.Go(func() {
		GrowStack()
		work(db.stopping)
	})
	return true
}

// Stopping is closed when the node begins to stop.
func (db *DB) Stopping() <-chan struct{} { return db.stopping.Done() }

// IsStopping reports whether the node has begun to stop.
func (db *DB) IsStopping() bool { return db.stopping.Err() != nil }

// Stop begins to stop the node, and waits for its background work. Transactions still run.
func (db *DB) Stop() {
	db.starting.Lock()
	db.stop()
	db.starting.Unlock()
	db.work.Wait()
}

// Close stops background work, waits for it, and finishes the commits under way.
func (db *DB) Close() {
	db.Stop()
	db.committers.close()
}
