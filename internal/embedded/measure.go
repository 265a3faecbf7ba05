package embedded

import (
	"context"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/a2apush/a2apush/store"
)

// Sizes reads the lengths of records. Pebble has to load each value, so calls take turns, and only
// one large value is in memory at a time.
func (s *Store) Sizes(_ context.Context, keys []store.Key) ([]int, error) {
	s.space.sizing.Lock()
	defer s.space.sizing.Unlock()
	s.mu.RLock()
	v, err := s.holdView()
	s.mu.RUnlock()
	if err != nil {
		return nil, err
	}
	defer v.release()
	sizes := make([]int, len(keys))
	for i, key := range keys {
		stored, closer, err := v.Get(encodeKey(key.Owner, kindRecord, key.Name))
		if err == nil {
			sizes[i], err = len(stored)-numberBytes, closer.Close()
		}
		if err != nil && !errors.Is(err, pebble.ErrNotFound) {
			return nil, unavailable(err)
		}
	}
	return sizes, nil
}

// Room returns what the disk has free, less the reserve.
func (s *Store) Room(context.Context, int) (int64, error) {
	return roomOn(s.space.disk, s.space.dir), nil
}

func roomOn(disk vfs.FS, dir string) int64 {
	usage, err := disk.GetDiskUsage(dir)
	if err != nil {
		return math.MaxInt64 // A file system in memory reports no size.
	}
	return max(int64(usage.AvailBytes)-int64(min(reserveBytes, usage.TotalBytes/4)), 0)
}
