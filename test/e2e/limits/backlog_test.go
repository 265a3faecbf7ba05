package limits

import (
	"context"
	"flag"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/faults"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

var (
	waiting    = flag.Int("waiting", 2000, "events to leave waiting on dead webhooks")
	perWebhook = flag.Int("per-webhook", 100, "how many of them wait for each webhook")
)

const (
	// The most memory while the events wait, and when all their webhooks come back at once.
	waitingMiB, catchingUpMiB = 256, 320
	// Timings count only with a backlog this large: the default run checks the rest.
	timedFrom = 100_000
	feeders   = 32
)

// backlog is a server, and a receiver whose path /dead is down until it is revived.
type backlog struct {
	*binarytest.Server
	t        *testing.T
	receiver string
	revived  atomic.Bool
	drained  atomic.Int64
	healthy  chan struct{}
}

// At its default size this shows that a backlog is counted and delivered whole. Its bounds on
// memory and time are for large runs; TestABacklogHoldsNeitherHeapNorGoroutines has the ones
// that a small backlog can break.
func TestABacklogStaysInTheStore(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("peak memory is read from /proc")
	}
	t.Run("embedded", func(t *testing.T) { measureBacklog(t, newBacklog(t), newBacklog(t)) })
	t.Run("redis", func(t *testing.T) {
		onRedis := func() *backlog { return newBacklog(t, "--redis", redistest.New(t).URL()) }
		measureBacklog(t, onRedis(), onRedis())
	})
}

// This test is not parallel, because it measures the whole process. The store is Redis so that
// none of the process's memory is the store's.
func TestABacklogHoldsNeitherHeapNorGoroutines(t *testing.T) {
	const (
		webhooks, artifacts, artifactKiB = 144, 8, 64
		backlogMiB                       = webhooks * artifacts * artifactKiB >> 10 // three times the node's cache of records
	)
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close") // An idle connection has goroutines of its own.
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(dead.Close)
	server := servertest.Start(t, a2apush.Options{Redis: redistest.New(t).URL(), Executor: bulky(artifacts, artifactKiB<<10)})
	client := server.A2A(t, server.NewAgent("caller").Token, servertest.V1)
	heapBefore, goroutinesBefore := liveHeapMiB(), runtime.NumGoroutine()

	for range webhooks {
		client.Send(servertest.Saying{Text: "go", NoWait: true, Webhook: dead.URL}).Must()
	}
	servertest.Eventually(t, "every webhook has failed, and all events wait", func() bool {
		overview := server.Admin(http.MethodGet, "/admin/v1/overview", "").Must()
		return overview.Get("troubledWebhooks").Int() == webhooks && overview.Get("waiting").Int() == webhooks*(artifacts+2)
	})
	servertest.Eventually(t, "the dead webhooks have no goroutines", func() bool {
		return runtime.NumGoroutine()-goroutinesBefore < webhooks/2
	})
	growth := liveHeapMiB() - heapBefore
	t.Logf("%d MiB wait on %d webhooks, and take %d MiB of heap and %d goroutines", backlogMiB, webhooks, growth, runtime.NumGoroutine()-goroutinesBefore)
	if growth > backlogMiB/2 {
		t.Error("the backlog is held in memory")
	}
}

// bulky is an agent whose every task makes count artifacts of size bytes.
func bulky(count, size int) a2asrv.AgentExecutor {
	return a2asrv.AgentExecutorFunc(func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
		return func(yield func(sdk.Event, error) bool) {
			wanted := yield(sdk.NewSubmittedTask(call, call.Message), nil)
			for i := 0; wanted && i < count; i++ {
				wanted = yield(sdk.NewArtifactEvent(call, sdk.NewTextPart(strings.Repeat("x", size))), nil)
			}
			if wanted {
				yield(sdk.NewStatusUpdateEvent(call, sdk.TaskStateCompleted, nil), nil)
			}
		}
	})
}

func liveHeapMiB() int {
	runtime.GC()
	runtime.GC() // The first only ages what a sync.Pool holds.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

func newBacklog(t *testing.T, flags ...string) *backlog {
	b := &backlog{t: t, healthy: make(chan struct{}, 1)}
	receiver := httptest.NewServer(http.HandlerFunc(b.receive))
	t.Cleanup(receiver.Close)
	b.receiver, b.Server = receiver.URL, binarytest.Serve(t, append(flags, "--upstream", faults.StartAgent(t, 0), "--log-level", "error", "--push-events", "each")...)
	return b
}

// measureBacklog fills b, and compares it with a server that is left empty.
func measureBacklog(t *testing.T, b, empty *backlog) {
	webhooks := *waiting / *perWebhook
	began := time.Now()
	var feeding sync.WaitGroup
	var started atomic.Int64
	for range feeders {
		client := b.newClient()
		feeding.Go(func() {
			for started.Add(1) <= int64(webhooks) {
				client.Send(servertest.Saying{Text: strconv.Itoa(*perWebhook - 2), Webhook: b.receiver + "/dead"}).Must()
			}
		})
	}
	feeding.Wait()
	total := int64(webhooks * *perWebhook)
	servertest.Eventually(t, "just those events wait", func() bool {
		return b.Admin(t, http.MethodGet, "/admin/v1/overview", "").Must().Get("waiting").Int() == total
	})
	t.Logf("%d events wait on %d webhooks after %v; peak memory %d MiB", total, webhooks, time.Since(began).Round(time.Second), peakMiB(t, b.PID()))
	medians := latencies(empty, b)
	t.Logf("a healthy webhook's median time from message to last push: %v on an empty server, %v with the backlog", medians[0], medians[1])
	if total >= timedFrom && medians[1] > 2*medians[0] {
		t.Error("the backlog slows a healthy webhook")
	}

	if peak := peakMiB(t, b.PID()); peak >= waitingMiB {
		t.Errorf("the server took %d MiB while the events waited", peak)
	}

	began = time.Now()
	b.revive(total)
	peak := peakMiB(t, b.PID())
	t.Logf("delivered them in %v; peak memory %d MiB", time.Since(began).Round(time.Second), peak)
	if peak >= catchingUpMiB {
		t.Errorf("the server should stay under %d MiB", catchingUpMiB)
	}
}

func (b *backlog) receive(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.URL.Path != "/dead":
		if strings.Contains(string(body), "TASK_STATE_COMPLETED") {
			b.healthy <- struct{}{}
		}
	case b.revived.Load():
		b.drained.Add(1)
	default:
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (b *backlog) newClient() servertest.A2AClient {
	token := b.Admin(b.t, http.MethodPost, "/admin/v1/agents", `{"name":"caller"}`).Must().Get("token").String()
	return servertest.A2AClient{T: b.t, Endpoint: b.URL + "/a2a", Token: token, Version: servertest.V1}
}

// latencies tries the servers in turn, so that whatever else the machine does weighs on all alike.
func latencies(servers ...*backlog) (medians []time.Duration) {
	clients, samples := make([]servertest.A2AClient, len(servers)), make([][]time.Duration, len(servers))
	for i, b := range servers {
		clients[i] = b.newClient()
	}
	for range 1 + min(*waiting/500, 300) {
		for i, b := range servers {
			began := time.Now()
			clients[i].Send(servertest.Saying{Text: "1", Webhook: b.receiver + "/healthy"}).Must()
			<-b.healthy
			samples[i] = append(samples[i], time.Since(began))
		}
	}
	for _, taken := range samples {
		slices.Sort(taken)
		medians = append(medians, taken[len(taken)/2].Round(10*time.Microsecond))
	}
	return medians
}

// revive brings the receiver back, ends every webhook's backoff, and waits for all events.
func (b *backlog) revive(total int64) {
	b.revived.Store(true)
	for token, more := "", true; more; more = token != "" {
		page := b.Admin(b.t, http.MethodGet, "/admin/v1/webhooks?troubled=true&pageSize=100&pageToken="+token, "").Must()
		var replays sync.WaitGroup
		for _, id := range page.Get("webhooks.#.id").Array() {
			replays.Go(func() { b.Admin(b.t, http.MethodPost, "/admin/v1/webhooks/"+id.String()+"/replay", "").Must() })
		}
		replays.Wait()
		token = page.Get("nextPageToken").String()
	}
	for seen, since := int64(0), time.Now(); seen < total; time.Sleep(50 * time.Millisecond) {
		if now := b.drained.Load(); now > seen {
			seen, since = now, time.Now()
		} else if time.Since(since) > 3*time.Minute { // a webhook that is put off waits up to two
			b.t.Fatalf("only %d of %d events arrived", seen, total)
		}
	}
}
