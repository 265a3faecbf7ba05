package embedded

import (
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	retryEvery = 100 * time.Millisecond
	// tablePause keeps Pebble from retrying a failed flush or compaction in a tight loop.
	tablePause = time.Second
)

// patientFS retries writes that fail because the disk is full, as when another program fills it
// suddenly. Pebble would end the process on such a failure. Writes of tables are not retried here:
// Pebble deletes the unfinished table, which frees space, and tries again by itself.
type patientFS struct {
	vfs.FS
	logger  *slog.Logger
	waiting atomic.Int32
}

func outOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// stalled reports whether something is waiting for room.
func (p *patientFS) stalled() bool { return p.waiting.Load() > 0 }

// persist repeats step until it ends in anything but lack of space.
func (p *patientFS) persist(step func() error) error {
	err := step()
	if !outOfSpace(err) {
		return err
	}
	p.logger.Error("the disk is full: waiting for room", "error", err)
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	for outOfSpace(err) {
		time.Sleep(retryEvery)
		err = step()
	}
	return err
}

func (p *patientFS) open(open func() (vfs.File, error)) (vfs.File, error) {
	file := &patientFile{disk: p}
	err := p.persist(func() (err error) {
		file.File, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (p *patientFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasSuffix(name, tableSuffix) {
		return p.open(func() (vfs.File, error) { return p.FS.Create(name, category) })
	}
	file, err := p.FS.Create(name, category)
	if err != nil {
		return nil, pauseIfFull(err)
	}
	return tableFile{file}, nil
}

func (p *patientFS) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return p.open(func() (vfs.File, error) { return p.FS.ReuseForWrite(oldName, newName, category) })
}

func (p *patientFS) OpenDir(name string) (vfs.File, error) {
	return p.open(func() (vfs.File, error) { return p.FS.OpenDir(name) })
}

func (p *patientFS) Rename(oldName, newName string) error {
	return p.persist(func() error { return p.FS.Rename(oldName, newName) })
}

func (p *patientFS) Unwrap() vfs.FS { return p.FS }

const keptUnsynced = 4 << 20

// patientFile is a file of a patientFS. It must be written in order from its start, as logs are.
type patientFile struct {
	vfs.File
	disk     *patientFS
	synced   int64
	unsynced []byte
}

func (f *patientFile) Write(data []byte) (int, error) {
	if len(f.unsynced)+len(data) > keptUnsynced { // Syncing early spares a large commit one more copy in memory.
		if err := f.SyncData(); err != nil {
			return 0, err
		}
	}
	f.unsynced = append(f.unsynced, data...)
	done := 0
	err := f.disk.persist(func() error {
		n, err := f.File.Write(data[done:])
		done += n
		return err
	})
	return done, err
}

func (f *patientFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *patientFile) SyncData() error { return f.sync(f.File.SyncData) }

// sync writes the unsynced bytes again before each retry: after a failed sync the kernel
// may have discarded them, and a second sync would then succeed without storing them.
func (f *patientFile) sync(sync func() error) error {
	retry := false
	err := f.disk.persist(func() error {
		if retry && len(f.unsynced) > 0 {
			if _, err := f.WriteAt(f.unsynced, f.synced); err != nil {
				return err
			}
		}
		retry = true
		return sync()
	})
	f.synced += int64(len(f.unsynced))
	f.unsynced = f.unsynced[:0]
	return err
}

type tableFile struct{ vfs.File }

func (f tableFile) Write(data []byte) (int, error) {
	n, err := f.File.Write(data)
	return n, pauseIfFull(err)
}

func pauseIfFull(err error) error {
	if outOfSpace(err) {
		time.Sleep(tablePause)
	}
	return err
}
