package redisstore_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/a2apush/a2apush/internal/testkit/redistest"
	"github.com/a2apush/a2apush/redisstore"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/store/storetest"
)

var key = store.Key{Owner: "owner", Name: "k"}

func open(t testing.TB, url string) *redisstore.Store {
	t.Helper()
	s, err := redisstore.Open(t.Context(), redisstore.Options{URL: url, Replicas: -1})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls, because a store gives no sign that it has recovered other than working.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func flush(ctx context.Context, client *redis.Client) error { return client.FlushAll(ctx).Err() }

func TestStandalone(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	storetest.Run(t, func(t *testing.T) store.Backend {
		must(t, flush(t.Context(), server.Client()))
		return open(t, server.URL())
	})
}

func Benchmark(b *testing.B) {
	server := redistest.New(b)
	storetest.Benchmark(b, open(b, server.URL()), func() time.Duration {
		cpu := server.Client().InfoMap(b.Context(), "cpu")
		user, _ := strconv.ParseFloat(cpu.Item("CPU", "used_cpu_user"), 64)
		system, _ := strconv.ParseFloat(cpu.Item("CPU", "used_cpu_sys"), 64)
		return time.Duration((user + system) * float64(time.Second))
	})
}
