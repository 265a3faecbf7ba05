// Package redisstore keeps the store in Redis 7.0 or later: standalone, under Sentinel or as
// a Cluster. Any number of nodes can share it.
//
// A commit is applied whole and at most once, even when its reply is lost, and is
// acknowledged only when the primary and the required replicas have it. While Redis is away,
// calls fail quickly with [store.ErrUnavailable], and they work again once it is back.
//
// Opening a store silences go-redis's process-wide logger. Faults go to [Options.Logger].
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/a2apush/a2apush/store"
)

// receiptLife is far longer than a network can delay a call.
const receiptLife = 24 * time.Hour

// Options say which Redis to use and what to demand of it.
type Options struct {
	// URL takes the forms that docs/storage.md lists, such as redis://host:6379/0,
	// redis+sentinel://host1,host2/master and redis+cluster://host1,host2.
	URL string
	// Volatile accepts a Redis that has no append-only file or may evict any key.
	Volatile bool
	// Replicas must have a commit before it is acknowledged. A negative number means one if
	// a primary has a replica at the start, and otherwise none.
	Replicas int
	// Logger hears of outages and failovers. Nil discards.
	Logger *slog.Logger
}

// Store is a [store.Backend] on Redis.
type Store struct {
	nodes     *nodes
	sentinels *sentinels // nil without Sentinel
	replicas  int
	channel   string

	writer  string // names this store in receipts and hints
	batches uint64
	lanes   []lane

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

var _ store.Backend = (*Store)(nil)

var silenceGoRedis = sync.OnceFunc(logging.Disable)

// Open connects to Redis and checks that it is fit to hold the store.
func Open(ctx context.Context, options Options) (*Store, error) {
	silenceGoRedis()
	t, err := parseURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL: %w", err)
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Store{nodes: newNodes(t, options.Logger), channel: hintsChannel(t.db), writer: rand.Text()[:16]}
	s.life, s.end = context.WithCancel(context.Background())
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.disconnect())
	}
	return s, nil
}

func (s *Store) start(ctx context.Context, options Options) error {
	locate, err := s.chooseLocator(ctx)
	if err != nil {
		return err
	}
	if err := s.nodes.relocate(ctx, locate); err != nil {
		return err
	}
	s.replicas = max(options.Replicas, 0)
	var faults []error
	for n := range s.nodes.primaries() {
		replicas, err := s.vet(ctx, n, options.Volatile)
		faults = append(faults, err)
		if options.Replicas < 0 && replicas > 0 {
			s.replicas = 1
		}
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	s.clearReceipts(ctx, "", time.Now().Add(-receiptLife))
	s.background.Go(func() { s.nodes.watch(s.life, locate, s.replicas) })
	return nil
}

// chooseLocator finds out which kind of setup the URL leads to.
func (s *Store) chooseLocator(ctx context.Context) (locator, error) {
	t := s.nodes.target
	s.lanes = newLanes(false)
	if t.master != "" {
		s.sentinels = newSentinels(t)
		return s.sentinels.locate, nil
	}
	var faults []error
	for _, address := range t.addresses {
		seed := s.nodes.at(address)
		state, err := seed.info(ctx)
		switch {
		case err != nil:
			faults = append(faults, err)
			continue
		case state["Sentinel"] != nil:
			return nil, fmt.Errorf("%s is a sentinel: write the URL as redis+sentinel://%s/MASTER", address, address)
		case state.number("Cluster", "cluster_enabled") == 1:
			s.lanes = newLanes(true)
			c, err := newCluster(ctx, s.nodes, seed)
			return c.locate, err
		case t.cluster || len(t.addresses) > 1:
			return nil, fmt.Errorf("redis at %s is not part of a Cluster: write the URL as redis://%s", address, address)
		}
		return standaloneLocator(address), nil
	}
	return nil, errors.Join(faults...)
}

// Replicas returns how many replicas must have a commit before it is acknowledged.
func (s *Store) Replicas() int { return s.replicas }

// String says where the store is, without any password.
func (s *Store) String() string {
	t := s.nodes.target
	addresses := strings.Join(t.addresses, ",")
	switch {
	case t.master != "":
		return "Redis " + t.master + " through the sentinels at " + addresses
	case len(s.lanes) > 1:
		return "Redis Cluster at " + addresses
	}
	return "Redis at " + addresses
}

// clearReceiptsSource deletes the receipt of the writer ARGV[1], and those older than ARGV[2].
const clearReceiptsSource = `
local receipts = redis.call('HGETALL', KEYS[1])
for i = 1, #receipts, 2 do
  if receipts[i] == ARGV[1] or tonumber(string.match(receipts[i + 1], '%d+$')) < tonumber(ARGV[2]) then
    redis.call('HDEL', KEYS[1], receipts[i])
  end
end
return 0`

// clearReceipts tidies as far as it can. What it misses, a later start clears.
func (s *Store) clearReceipts(ctx context.Context, writer string, before time.Time) {
	byNode := map[*node][]redis.Cmder{}
	for _, l := range s.lanes {
		if n := s.nodes.routes()[l.partition]; !l.keepReceipt && n.away.get() == nil {
			byNode[n] = append(byNode[n], redis.NewIntCmd(ctx, "eval", clearReceiptsSource, 1, l.keys[0], writer, before.Unix()))
		}
	}
	for n, commands := range byNode {
		if err := n.attempt(ctx, commands, attemptTimeout); err != nil {
			s.nodes.logger.Debug("could not clear receipts", "error", n.failure(err))
		}
	}
}

// Close releases the store. It must not overlap a commit.
func (s *Store) Close() error {
	if s.life.Err() != nil {
		return nil
	}
	s.clearReceipts(s.life, s.writer, time.Now().Add(-receiptLife))
	return s.disconnect()
}

func (s *Store) disconnect() error {
	s.end()
	s.background.Wait()
	err := s.nodes.close()
	if s.sentinels != nil {
		err = errors.Join(err, s.sentinels.close())
	}
	return err
}
