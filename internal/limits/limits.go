// Package limits holds the limits that an operator can change, and the ways of counting against
// any limit. Work past a limit is refused with an [*Error], which every transport shows to the caller.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2apush/a2apush/internal/shares"
)

// Error refuses work that is past a limit. Its text is meant for the caller.
type Error struct {
	// What names the limit, such as "5 handshakes an hour for one registration".
	What string
	// RetryAfter is when there will be room; zero if waiting alone will not help.
	RetryAfter time.Duration
	// Quota is set if the limit is an agent's stored bytes, which is HTTP 429 even over JSON-RPC.
	Quota bool
}

func (e *Error) Error() string {
	if e.RetryAfter <= 0 {
		return "over the limit of " + e.What
	}
	return fmt.Sprintf("over the limit of %s: retry in %d seconds", e.What, (e.RetryAfter+time.Second-1)/time.Second)
}

// Config is the limits that an operator can change. a2apush.Limits says what each means.
type Config struct {
	BodyBytes, EventBytes, MemoryBytes                                         int64
	RequestsPerSecond, RegistrationsPerHour, OpenTasks, Streams, WaitingEvents int
	StoredBytes                                                                int64
}

// OrDefaults returns the limits with a default in place of each zero.
func (c Config) OrDefaults() Config {
	return Config{
		BodyBytes:            cmp.Or(c.BodyBytes, 32<<20),
		EventBytes:           cmp.Or(c.EventBytes, max(DefaultEventBytes, c.BodyBytes)),
		MemoryBytes:          cmp.Or(c.MemoryBytes, shares.Memory()/2),
		RequestsPerSecond:    cmp.Or(c.RequestsPerSecond, 50_000),
		RegistrationsPerHour: cmp.Or(c.RegistrationsPerHour, 60),
		OpenTasks:            cmp.Or(c.OpenTasks, 100_000),
		Streams:              cmp.Or(c.Streams, 4096),
		WaitingEvents:        cmp.Or(c.WaitingEvents, 100_000),
		StoredBytes:          c.StoredBytes,
	}
}

// Check refuses limits that make no sense.
func (c Config) Check() error {
	if min(int(c.BodyBytes), int(c.EventBytes), int(c.MemoryBytes), c.RequestsPerSecond, c.RegistrationsPerHour, c.OpenTasks, c.Streams, c.WaitingEvents, int(c.StoredBytes)) < 0 {
		return errors.New("a limit must not be negative")
	}
	if max(c.BodyBytes, c.EventBytes) > math.MaxInt32 {
		return errors.New("--max-body and --max-event must be under 2GiB")
	}
	return nil
}

// NewCache returns a map that forgets its least recently used entries beyond size. It is safe
// for concurrent use.
func NewCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, err := lru.New[K, V](size)
	if err != nil {
		panic(err) // the size is not positive
	}
	return cache
}
