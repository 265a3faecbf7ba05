package bench

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
	"github.com/a2apush/a2apush/test/kit/needs"
)

func TestMain(m *testing.M) {
	ServeRole()
	os.Exit(m.Run())
}

// together runs subtests all at once: they mostly wait, and t.Parallel would allow one a core.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	running.Wait()
}

func tinyRows(t *testing.T, options Options) []gjson.Result {
	t.Helper()
	options.Size, options.Runs = Tiny, 1
	report, err := Run(t.Context(), options)
	if err != nil || report.Failed() || len(report.Rows) == 0 {
		t.Fatalf("got %+v, %v", report, err)
	}
	encoded, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	return gjson.GetBytes(encoded, "rows").Array()
}

func TestEveryRow(t *testing.T) {
	t.Parallel()
	compared := map[string]bool{}
	for _, s := range peerScenarios(Tiny) {
		compared[s.name] = len(s.peers) > 0 && !s.peerOnly
	}
	together(t, Names(), func(t *testing.T, name string) {
		for _, row := range tinyRows(t, Options{Only: []string{name}, Store: Embedded}) {
			store, figures := "embedded", row.Get("ours")
			if name == "push-stock" {
				store, figures = "memory", row.Get("peers.0")
			}
			if row.Get("name").Str != name || row.Get("store").Str != store || row.Get("scaled").Str == "" ||
				row.Get("ratio").Exists() != compared[name] || compared[name] && name != "config" && !row.Get("targets.0.held").IsBool() {
				t.Errorf("the row has the wrong shape: %s", row)
			}
			for _, figure := range []string{"operations", "cpu_us", "per_second"} {
				if figures.Get(figure).Num <= 0 && (name != "idle" || figure != "cpu_us") {
					t.Errorf("the row has no %s: %s", figure, row)
				}
			}
		}
	})
}

func TestRedisCountsAsOurs(t *testing.T) {
	t.Parallel()
	needs.Program(t, "redis-server")
	profiles := t.TempDir()
	rows := tinyRows(t, Options{Only: []string{" Send", "scale"}, Store: "Redis", Profiles: profiles})
	if redis := rows[0].Get("ours.redis_cpu_us").Num; redis <= 0 || redis >= rows[0].Get("ours.cpu_us").Num {
		t.Errorf("Redis's CPU is not a part of ours: %s", rows[0])
	}
	if rows[1].Get("ours.extra."+inMemoryBytes).Num <= 0 {
		t.Errorf("the store's size is missing: %s", rows[1])
	}
	if file, err := os.Stat(filepath.Join(profiles, "send-redis-1.pprof")); err != nil || file.Size() == 0 {
		t.Errorf("the profile is missing or empty: %v", err)
	}
}

func TestTheRivalsAreMeasured(t *testing.T) {
	t.Parallel()
	needs.Program(t, "redis-server")
	rows := tinyRows(t, Options{Only: []string{"task-50", "hosts"}, Store: Redis})
	task, hosts := rows[0], rows[1]
	if queue := task.Get("asynq"); queue.Get("redis_cpu_us").Num <= 0 || task.Get("asynq_ratio").Num != queue.Get("cpu_us").Num/task.Get("ours.cpu_us").Num {
		t.Errorf("asynq and its Redis are not counted: %s", task)
	}
	if hosts.Get("targets.0.value").Num != hosts.Get("ours.cpu_us").Num/hosts.Get("floor.cpu_us").Num {
		t.Errorf("the target is not about the floor: %s", hosts)
	}
}

func TestThePeerKeepsItsBestSettings(t *testing.T) {
	t.Parallel()
	for _, best := range []subject.Tuning{{Transport: subject.Pooled, GCPercent: defaultGC}, {Transport: subject.HTTP2, GCPercent: relaxedGC}} {
		priced := scenario{peers: bothTransports, peerOnly: true, workload: func(_ context.Context, r *rig) (run, error) {
			return func(context.Context, int) (sample, error) {
				if r.tuning == best {
					return sample{operations: 1, used: usage{server: time.Microsecond}}, nil
				}
				return sample{operations: 1, used: usage{server: time.Second}}, nil
			}, nil
		}}
		if row := priced.rows(t.Context(), nil, Options{Runs: 1})[0]; len(row.Peers) != 1 || row.Peers[0].CPU != 1 || row.Peers[0].GOGC != best.GCPercent {
			t.Errorf("with %+v the cheapest, got %+v", best, row)
		}
	}
}

func TestALargeTaskMustBeWhole(t *testing.T) {
	t.Parallel()
	first, second := sink.Chunk(1, time.Now()), sink.Chunk(2, time.Now())
	for task, whole := range map[string]bool{first + second: true, first: false, second + first: false, first + second + second: false} {
		if err := sink.HasChunks([]byte(task), 2); (err == nil) != whole || len(first) != 20 {
			t.Errorf("%q gave %v", task, err)
		}
	}
}

func TestWithoutRedis(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var report Report
	if stores, err := (Options{}).stores(&report); err != nil || len(stores) != 1 || stores[0] != Embedded || len(report.Notes) != 1 {
		t.Errorf("got %v, %v and the notes %q", stores, err, report.Notes)
	}
	for _, options := range []Options{{Store: Redis}, {Store: "disk"}, {Only: []string{"pusj"}}, {Binary: "/missing"}, {Binary: os.Args[0], Profiles: t.TempDir()}} {
		if _, err := Run(t.Context(), options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}

func TestAFaultFailsTheRow(t *testing.T) {
	t.Parallel()
	// pushing posts marks straight to the receiver, as a faulty server would.
	pushing := func(advance int, marks ...string) workload {
		return func(_ context.Context, r *rig) (run, error) {
			url := r.newWebhooks(sink.Each, 1)(0)
			return func(ctx context.Context, _ int) (sample, error) {
				return r.requests(ctx, load.Plan{Count: len(marks), Callers: 1}, advance, func(i int) load.Request {
					return load.Request{URL: url, Body: `{"mark":"` + marks[i] + ` 1 "}`}
				})
			}, nil
		}
	}
	// streaming posts the pushes of a task of two chunks.
	streaming := func(pushes ...string) workload {
		return func(_ context.Context, r *rig) (run, error) {
			url := r.newWebhooks(sink.Chunks, 1)(0) + "?chunks=2"
			return func(ctx context.Context, _ int) (sample, error) {
				return r.requests(ctx, load.Plan{Count: len(pushes), Callers: 1}, 2+sink.OtherEvents, func(i int) load.Request {
					return load.Request{URL: url, Body: pushes[i]}
				})
			}, nil
		}
	}
	const started = `"TASK_STATE_SUBMITTED" "TASK_STATE_WORKING"`
	first, second := sink.Chunk(1, time.Now()), sink.Chunk(2, time.Now())
	faults := map[string]workload{
		"got event 4 after event 2": streaming(started, second+first, completed),
		"got event 5 after event 3": streaming(started, first, completed),
		"got event 3 after event 1": pushing(3, "1", "3"),
		"got event 1 after event 1": pushing(2, "1", "1"),
		"2 events arrived, not 1":   pushing(1, "1", "2"),
		"had no signature":          pushing(1, "1"),
		"-32001":                    calling(func(r *rig, _ int) load.Request { return r.get("GetTask", "missing") }),
		"got 404":                   route("GET /missing", "", ""),
		"an answer with absent":     route("GET /healthz", "", "absent"),
		"0 events arrived, not 1": func(ctx context.Context, r *rig) (run, error) {
			_, err := child.Call[child.None](ctx, r.receiver, "Await", sink.Expectation{Advance: 1, Patience: time.Millisecond})
			return nil, err
		},
	}
	var names []string
	for name := range faults {
		names = append(names, name)
	}
	together(t, names, func(t *testing.T, cause string) {
		rows := scenario{workload: faults[cause], count: 1}.rows(t.Context(), []Store{Embedded}, Options{Runs: 1})
		if row := rows[0]; !(Report{Rows: rows}).Failed() || !strings.Contains(row.Error, cause) || row.Ours != nil {
			t.Errorf("got %+v", row)
		}
	})
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var used *rig
	interrupted := scenario{form: libraryRelay, count: 1, workload: func(_ context.Context, r *rig) (run, error) {
		used = r
		interrupt()
		return r.repeat(r.complete), nil
	}}
	if rows := interrupted.rows(ctx, []Store{Embedded}, Options{Runs: 1}); rows[0].Error == "" || used == nil {
		t.Fatalf("got %+v", rows)
	}
	if _, err := os.Stat(used.data); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the data folder is left: %v", err)
	}
	for _, process := range []server{used.server, used.receiver, used.agent} {
		if err := syscall.Kill(process.PID(), 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is left: %v", process.PID(), err)
		}
	}
}

func TestAMergedNotificationCoversEarlierChanges(t *testing.T) {
	t.Parallel()
	acknowledged := []acknowledgement{{cursor: 1, at: 10}, {cursor: 2, at: 20}, {cursor: 3, at: 50}}
	arrivals := []sink.Arrival{{Position: 2, At: 25}, {Position: 3, At: 45}}
	if got, err := delays(acknowledged, arrivals); err != nil || [3]time.Duration(got) != [3]time.Duration{15, 5, 0} {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := delays(acknowledged, arrivals[:1]); err == nil {
		t.Error("a lost notification went unnoticed")
	}
}
