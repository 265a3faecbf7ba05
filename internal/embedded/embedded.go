// Package embedded is the store that needs no other program: a Pebble database in one
// folder, used by one process. A commit is acknowledged, and shown to readers, only once
// it is synced to disk. A full disk pauses writing and loses nothing.
//
// A store whose files no longer hold all that was acknowledged fails with [ErrDamaged], and
// never serves an older state. [Salvage] reads what is left of it.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/a2apush/a2apush/internal/shares"
	"github.com/a2apush/a2apush/store"
)

const (
	memTableBytes = 16 << 20
	// Pebble counts its memory tables against the block cache, and keeps three while it flushes one.
	// The rest holds the tables' indexes and filters, which each read would otherwise load again.
	blockCacheBytes = 3*memTableBytes + 16<<20
	// pebbleFormat has checksums on the tables' footers, and notes in each log how much of it was synced.
	pebbleFormat = pebble.FormatTableFormatV6
	// diskTimeout is how long a caller waits for a disk that does not answer.
	diskTimeout = 3 * time.Second
)

// ErrInUse means that the folder is already open, in this process or another.
var ErrInUse = errors.New("the data folder is in use by another a2apush process")

var (
	errClosed = fmt.Errorf("%w: it is closed", store.ErrUnavailable)
	errSlow   = fmt.Errorf("%w: the disk has not finished a write in %s", store.ErrUnavailable, diskTimeout)
	errFull   = fmt.Errorf("%w: the disk that holds the data folder is out of space", store.ErrFull)
)

// Store is a [store.Backend] in a folder.
type Store struct {
	db        *pebble.DB
	lock      *pebble.Lock
	space     *space
	watermark *watermark
	damage    damage
	stopScrub func()

	// turn is held from the start of a batch until its write has ended, which on a stalled
	// disk is after Commit has returned.
	turn    chan struct{}
	draft   draft
	history history // of the last synced batch
	views   sync.WaitGroup

	// mu makes the fields below change together. It is never held during I/O.
	mu     sync.RWMutex
	view   *view // nil once closed
	recent cache
	gaps   gaps
}

var _ store.Backend = (*Store)(nil)

// Open opens the store in dir, creating it if need be. A nil logger discards.
func Open(dir string, logger *slog.Logger) (*Store, error) { return OpenFS(vfs.Default, dir, logger) }

// OpenMemory opens an empty store that is gone once it is closed.
func OpenMemory() (*Store, error) { return OpenFS(vfs.NewMem(), "store", nil) }

// OpenFS is [Open] on any file system.
func OpenFS(files vfs.FS, dir string, logger *slog.Logger) (*Store, error) {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	lock, err := lockFolder(files, dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		lock: lock, turn: make(chan struct{}, 1), recent: newCache(),
		damage: damage{dir: dir, dataFolder: files.PathDir(dir), logger: logger},
	}
	if err := s.open(&patientFS{FS: files, logger: logger}, dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if found := s.damage.found.Load(); found != nil {
		return nil, errors.Join(*found, s.Close())
	}
	return s, nil
}

func (s *Store) open(disk *patientFS, dir string) (err error) {
	options := pebbleOptions(disk, s.lock, disk.logger)
	options.EventListener.DataCorruption = func(info pebble.DataCorruptionInfo) {
		s.damage.report(fmt.Errorf("table %s: %w", disk.PathBase(info.Path), info.Details))
	}
	s.history, err = inspect(dir, options, disk.logger)
	if err != nil && isDamage(err) {
		return s.damage.describe(err)
	}
	if err == nil && s.history.last == 0 {
		s.history, err = beginHistory(dir, options)
	}
	if err == nil {
		s.db, err = pebble.Open(dir, options)
	}
	if err != nil {
		return fmt.Errorf("open the store in %s: %w", dir, err)
	}
	if s.watermark, err = openWatermark(disk, dir, s.history); err != nil {
		return errors.Join(fmt.Errorf("write the store's watermark: %w", err), s.db.Close())
	}
	s.space, s.view = newSpace(s.db, disk, dir), s.newView()
	s.stopScrub = s.startScrub(options)
	return nil
}

func lockFolder(files vfs.FS, dir string) (*pebble.Lock, error) {
	if err := createFolder(files, dir); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock, err := pebble.LockDirectory(dir, files)
	if _, unwritable := errors.AsType[*fs.PathError](err); unwritable {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s (%w)", ErrInUse, dir, err)
	}
	return lock, nil
}

// createFolder syncs the parent of each folder it makes, so that a power cut cannot lose
// the folder and everything in it.
func createFolder(files vfs.FS, dir string) error {
	parent := files.PathDir(dir)
	if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := createFolder(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncFolder(files, parent)
}

func syncFolder(files vfs.FS, dir string) error {
	folder, err := files.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func pebbleOptions(files vfs.FS, lock *pebble.Lock, logger *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                          files,
		Lock:                        lock,
		Logger:                      pebbleLogger{logger},
		FormatMajorVersion:          pebbleFormat,
		Merger:                      historyMerger,
		CacheSize:                   shares.Scaled(blockCacheBytes),
		MaxOpenFiles:                shares.StoreFiles(),
		MemTableSize:                uint64(shares.Scaled(memTableBytes)),
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       8,
		L0StopWritesThreshold:       48,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // deeper levels inherit it
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Every push deletes an entry of the jobs' index. At Pebble's own threshold, getting rid of those
	// early doubles what is written to tables, and scans skip most of them anyway; see gaps.go.
	options.Experimental.TombstoneDenseCompactionThreshold = 0.5
	options.EnsureDefaults()
	return options
}

// Listen does nothing, because no other node shares this store.
func (s *Store) Listen(func(topic string)) {}

// Ping reports whether the store would take a commit now.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.damage.refusal(); err != nil {
		return err
	}
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.endTurn()
	if s.space.low() {
		return errFull
	}
	return nil
}

// Close waits for reads and writes under way and releases the folder. It fails, leaving
// the store open, while a write is stalled.
func (s *Store) Close() error {
	err := s.takeTurn(context.Background())
	if errors.Is(err, errClosed) {
		return nil
	}
	if err != nil {
		return err
	}
	defer s.endTurn()
	s.mu.Lock()
	last := s.view
	s.view = nil
	s.mu.Unlock()
	last.release()
	s.views.Wait()
	s.stopScrub()
	s.flush()
	s.space.close()
	return errors.Join(s.watermark.close(), s.db.Close(), s.lock.Close())
}

// flush moves the logs' contents into tables, so that the next start needs no log. It may give up,
// because the logs hold everything.
func (s *Store) flush() {
	if s.damage.refusal() != nil || s.space.low() {
		return
	}
	if flushed, err := s.db.AsyncFlush(); err == nil {
		select {
		case <-flushed:
		case <-time.After(diskTimeout):
		}
	}
}

// takeTurn waits until no write is under way.
func (s *Store) takeTurn(ctx context.Context) error {
	if s.space.disk.stalled() {
		return errFull
	}
	select {
	case s.turn <- struct{}{}:
	case <-time.After(diskTimeout):
		return errSlow
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", store.ErrUnavailable, ctx.Err())
	}
	if s.view == nil {
		s.endTurn()
		return errClosed
	}
	return nil
}

func (s *Store) endTurn() { <-s.turn }

type pebbleLogger struct{ logger *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.logger.Debug("embedded store", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Error("embedded store", "error", fmt.Sprintf(format, args...))
}

// Fatalf is called when a log or the manifest cannot be written. Carrying on could acknowledge
// what is not stored. Those writes never run on a request's goroutine, so the panic ends the process.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic("embedded store: " + fmt.Sprintf(format, args...))
}
