package redisstore

import (
	"context"
	"math"

	"github.com/redis/go-redis/v9"

	"github.com/a2apush/a2apush/store"
)

// Sizes reads the lengths of records, and none of their bytes.
func (s *backend) Sizes(ctx context.Context, keys []store.Key) ([]int, error) {
	lookups, replies := make([]lookup, len(keys)), make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = redis.NewIntCmd(ctx, "hstrlen", s.keys().hash(key.Owner), recordField+key.Name)
		lookups[i].Owner, lookups[i].command, lookups[i].covers = key.Owner, replies[i], coverage{oneRecord, key.Name}
	}
	if err := s.read(ctx, lookups); err != nil {
		return nil, err
	}
	sizes := make([]int, len(keys))
	for i, reply := range replies {
		sizes[i] = max(int(reply.Val())-versionBytes, 0)
	}
	return sizes, nil
}

// Room returns what the partition's primary has left of its maxmemory, or else of its machine's memory.
func (s *backend) Room(ctx context.Context, partition int) (int64, error) {
	p, err := s.primaryOf(ctx, partition)
	if err != nil {
		return 0, err
	}
	state, err := p.info(ctx, "memory")
	if err != nil {
		return 0, err
	}
	for _, ceiling := range []string{"maxmemory", "total_system_memory"} {
		if bytes := state.number("Memory", ceiling); bytes > 0 {
			// Redis leaves the buffers of its replicas and its append-only file out of maxmemory.
			used := state.number("Memory", "used_memory") - state.number("Memory", "mem_not_counted_for_evict")
			return int64(max(bytes-used, 0)), nil
		}
	}
	return math.MaxInt64, nil
}
