package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/a2apush/a2apush/internal/shares"
	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const (
	// hogRole is the process that puts a load on the server. It and its upstream run at the lowest
	// priority, because on a real network they would not take the server's processors.
	hogRole = "hog"
	// capMiB is the memory whose settings the server gets.
	capMiB = 512
)

// HogStart is what the load's own upstream needs.
type HogStart struct {
	Identity child.Identity
	Secret   string
}

// HogOrder names a load and the server to put it on.
type HogOrder struct {
	Load         string
	Size         Size
	Server       subject.Addresses
	ReceiverURLs []string
}

// hogService is what the process in [hogRole] does.
type hogService struct{ hog hog }

// Start starts the load's upstream.
func (s *hogService) Start(start HogStart, upstream *subject.Addresses) (err error) {
	h := &s.hog
	h.identity, h.secret, h.endpoint = start.Identity, start.Secret, "/agents/"+hogRole
	if h.tls, err = h.identity.TLS(); err != nil {
		return err
	}
	h.client = load.NewClient(h.tls)
	*upstream, err = h.startSDK(context.Background(), subject.Peer{Tasks: subject.Lean})
	return err
}

// Apply returns when the load has been put on. Its connections stay open until the process ends.
func (s *hogService) Apply(order HogOrder, _ *child.None) error {
	h, ctx, loads := &s.hog, context.Background(), hostileLoads(order.Size)
	h.Addresses, h.receiverURLs = order.Server, order.ReceiverURLs
	agents, err := h.newAgents(ctx, 1)
	if err != nil {
		return err
	}
	h.token = agents[0].token
	return loads[slices.IndexFunc(loads, func(l hostileLoad) bool { return l.name == order.Load })].apply(h, ctx)
}

// launch starts the load's process. It returns a program that runs the binary at path within the
// load's limits, and with the load's upstream beside the neighbour's.
func (l hostileLoad) launch(ctx context.Context, r *rig, path string) (program string, err error) {
	if r.redis != nil && l.redisMemory != "" {
		if err := r.redis.Client().ConfigSet(ctx, "maxmemory", l.redisMemory).Err(); err != nil {
			return "", err
		}
	}
	if r.hog, err = child.StartNiced(hogRole); err != nil {
		return "", err
	}
	upstream, err := child.Call[subject.Addresses](ctx, r.hog, "Start", HogStart{r.identity, r.secret})
	if err != nil {
		return "", err
	}
	config := fmt.Appendf(nil, "upstreams: {%s: {url: %q, headers: {Authorization: Bearer %s}}}\n", hogRole, upstream.Plain, r.secret)
	if err := os.WriteFile(filepath.Join(r.data, "hog.yaml"), config, 0o600); err != nil {
		return "", err
	}
	if err := os.Symlink(path, filepath.Join(r.data, "a2apush")); err != nil {
		return "", err
	}
	script := []byte("#!/bin/sh -e\n")
	if l.descriptors > 0 {
		script = fmt.Appendf(script, "ulimit -n %d\n", l.descriptors)
	}
	script = fmt.Appendf(script, "GOMEMLIMIT=%dMiB exec ./a2apush \"$@\" --config hog.yaml\n", capMiB*shares.HeapTenths/10)
	program = filepath.Join(r.data, "limited")
	return program, os.WriteFile(program, script, 0o700)
}
