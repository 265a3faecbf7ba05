package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/a2apush/a2apush/store"
)

// annex is an empty store inside another, which may be in use. It renames every owner, so
// neither sees the other's keys, issuer, agents or jobs.
type annex struct {
	store.Backend
	prefix string

	mu     sync.Mutex
	owners map[string]string
}

func newAnnex(backend store.Backend) *annex {
	return &annex{Backend: backend, prefix: "demo-" + strings.ToLower(rand.Text()[:12]) + ":", owners: map[string]string{}}
}

// rename returns a name in the same partition, since a commit must stay within one.
func (a *annex) rename(owner string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for n := 0; a.owners[owner] == ""; n++ {
		if name := a.prefix + owner + ":" + strconv.Itoa(n); store.PartitionOf(name) == store.PartitionOf(owner) {
			a.owners[owner] = name
		}
	}
	return a.owners[owner]
}

func renamed[T any](a *annex, items []T, owner func(*T) *string) []T {
	items = slices.Clone(items)
	for i := range items {
		name := owner(&items[i])
		*name = a.rename(*name)
	}
	return items
}

func keyOwner(key *store.Key) *string { return &key.Owner }

func (a *annex) Get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	return a.Backend.Get(ctx, renamed(a, keys, keyOwner))
}

func (a *annex) Counters(ctx context.Context, keys []store.Key) ([]int64, error) {
	return a.Backend.Counters(ctx, renamed(a, keys, keyOwner))
}

func (a *annex) Sizes(ctx context.Context, keys []store.Key) ([]int, error) {
	return a.Backend.Sizes(ctx, renamed(a, keys, keyOwner))
}

func (a *annex) Scan(ctx context.Context, ranges []store.Range) ([][]string, error) {
	return a.Backend.Scan(ctx, renamed(a, ranges, func(r *store.Range) *string { return &r.Owner }))
}

func (a *annex) Count(ctx context.Context, r store.Range) (int64, error) {
	r.Owner = a.rename(r.Owner)
	return a.Backend.Count(ctx, r)
}

func (a *annex) Commit(ctx context.Context, batch []store.Commit) []error {
	batch = slices.Clone(batch)
	for i := range batch {
		commit := &batch[i]
		commit.Guards = renamed(a, commit.Guards, func(guard *store.Guard) *string { return &guard.Key.Owner })
		commit.Writes = renamed(a, commit.Writes, func(write *store.Write) *string { return &write.Key.Owner })
		commit.Hints = nil // it has one node
	}
	return a.Backend.Commit(ctx, batch)
}

func (a *annex) Listen(func(string)) {}

func (a *annex) Dump(context.Context, func(store.Write) error) error { return errors.ErrUnsupported }

// clear removes all that was stored. Nothing else may be using the annex.
func (a *annex) clear(ctx context.Context) error {
	var drops []store.Commit
	for _, owner := range a.owners {
		drop := store.Write{Op: store.OpDrop, Key: store.Key{Owner: owner}}
		drops = append(drops, store.Commit{Partition: store.PartitionOf(owner), Writes: []store.Write{drop}, AllowWhenFull: true})
	}
	if len(drops) == 0 {
		return nil
	}
	for _, err := range a.Backend.Commit(ctx, drops) {
		if err != nil {
			return err
		}
	}
	return nil
}
