package redisstore

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/a2apush/a2apush/store"
)

const (
	// watchEvery is how often a fault is looked at again, and the sentinels are asked.
	watchEvery    = 200 * time.Millisecond
	locateTimeout = 700 * time.Millisecond
)

// routes gives each partition's primary. One that has been published never changes.
type routes [store.Partitions]*node

// locator finds the address of each partition's primary.
type locator func(ctx context.Context) ([store.Partitions]string, error)

// nodes knows the servers and which of them serves what. go-redis's Cluster client would
// send WAIT to any node, so the routing is done here, the same way for every setup.
type nodes struct {
	target  *target
	logger  *slog.Logger
	current atomic.Pointer[routes]
	doubt   chan struct{}

	mu        sync.Mutex
	byAddress map[string]*node
}

func newNodes(t *target, logger *slog.Logger) *nodes {
	return &nodes{target: t, logger: logger, doubt: make(chan struct{}, 1), byAddress: map[string]*node{}}
}

func (ns *nodes) routes() *routes { return ns.current.Load() }

// primaries returns each server that has a partition, and one of its partitions.
func (ns *nodes) primaries() map[*node]int {
	primaries := map[*node]int{}
	for partition, n := range ns.routes() {
		primaries[n] = partition
	}
	return primaries
}

func (ns *nodes) at(address string) *node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n := ns.byAddress[address]
	if n == nil {
		n = &node{address: address, client: redis.NewClient(ns.target.serverOptions(address)), lookAgain: ns.lookAgain}
		n.away.logger = ns.logger.With("address", address)
		n.short.logger = n.away.logger
		ns.byAddress[address] = n
	}
	return n
}

// named returns the server at an address that another gave. No host means that one's host.
func (ns *nodes) named(by *node, address string) *node { return ns.at(resolve(by.address, address)) }

func resolve(base, address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		host, _, _ = net.SplitHostPort(base)
		return net.JoinHostPort(host, port)
	}
	return address
}

// followMove reports whether err says that the partition has a new primary, and notes it.
func (ns *nodes) followMove(from *node, partition int, err error) bool {
	address, moved := redis.IsMovedError(err)
	if !moved {
		return false
	}
	to := ns.named(from, address)
	ns.lookAgain()
	for {
		old := ns.routes()
		next := *old
		next[partition] = to
		if ns.current.CompareAndSwap(old, &next) {
			return true
		}
	}
}

func (ns *nodes) relocate(ctx context.Context, locate locator) error {
	addresses, err := locate(ctx)
	if err != nil {
		return err
	}
	var next routes
	for partition, address := range addresses {
		next[partition] = ns.at(address)
	}
	if old := ns.current.Swap(&next); old != nil && *old != next {
		ns.logger.Info("redis has new primaries", "addresses", slices.Compact(slices.Sorted(slices.Values(addresses[:]))))
	}
	return nil
}

// lookAgain tells the watcher that something is amiss.
func (ns *nodes) lookAgain() {
	select {
	case ns.doubt <- struct{}{}:
	default:
	}
}

// watch follows failovers and ends faults, until ctx ends. Only Sentinel needs it while all is
// well, because a primary that has been replaced does not say so.
func (ns *nodes) watch(ctx context.Context, locate locator, replicas int) {
	for {
		if ns.target.master == "" {
			select {
			case <-ns.doubt:
			case <-ctx.Done():
				return
			}
		}
		if err := ns.relocate(ctx, locate); err != nil {
			ns.logger.Debug("could not locate the redis primaries", "error", err)
			ns.lookAgain()
		}
		ns.forgetDeparted()
		var probes sync.WaitGroup
		for n := range ns.primaries() {
			if n.away.get() != nil || n.short.get() != nil {
				probes.Go(func() { n.probe(ctx, replicas) })
			}
		}
		probes.Wait()
		if !sleep(ctx, watchEvery) {
			return
		}
	}
}

// probe clears the faults that have ended, and asks for another look at the rest.
func (n *node) probe(ctx context.Context, replicas int) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if reply, err := n.client.InfoMap(ctx, "replication").Result(); err == nil {
		n.away.clear()
		if info(reply).replicasInStep() >= replicas {
			n.short.clear()
			return
		}
	}
	n.lookAgain()
}

// forgetDeparted drops the servers that are away and serve nothing.
func (ns *nodes) forgetDeparted() {
	routes := ns.routes()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	for address, n := range ns.byAddress {
		if n.away.get() != nil && !slices.Contains(routes[:], n) {
			delete(ns.byAddress, address)
			_ = n.client.Close() // nothing is left to flush
		}
	}
}

func (ns *nodes) close() error {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	var errs []error
	for _, n := range ns.byAddress {
		errs = append(errs, n.client.Close())
		closed := n.failure(redis.ErrClosed)
		n.away.cause.Store(&closed)
	}
	return errors.Join(errs...)
}

// sleep reports whether it slept for the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
