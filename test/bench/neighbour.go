package bench

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const (
	loadedP50, loadedP99, loadedPeak = "loaded_p50_ms", "loaded_p99_ms", "loaded_peak_mib"
	// neighbourPause lies between the end of one of the neighbour's tasks and the next.
	neighbourPause = 5 * time.Millisecond
)

// neighbourScenarios measure a second agent's time from a send to the last push of its short task.
// The runs are on a quiet server. Then one caller puts a load on it, and the agent goes on.
func neighbourScenarios(size Size) (scenarios []scenario) {
	for _, l := range hostileLoads(size) {
		scenarios = append(scenarios, scenario{
			name: "neighbour", variant: l.name, form: binary, upstreamStore: subject.Lean, launch: l.launch,
			workload: quietNeighbour, count: size.pick(20, 20, 2), afterwards: l.beside(size), targets: undisturbed,
		})
	}
	return scenarios
}

func undisturbed(row *Row) []Target {
	bound := func(quietMicros float64) float64 { return math.Floor(2*quietMicros/1000) + 50 }
	return []Target{
		atMost("p50 under load in ms", bound(row.Ours.P50), row.Ours.Extra[loadedP50]),
		atMost("p99 under load in ms", bound(row.Ours.P99), row.Ours.Extra[loadedP99]),
	}
}

func quietNeighbour(_ context.Context, r *rig) (run, error) {
	return func(ctx context.Context, count int) (sample, error) {
		var took []time.Duration
		result, err := r.metered(ctx, func() (err error) {
			took, err = r.neighbourTasks(ctx, func(done int) bool { return done < count })
			return err
		})
		result.operations, result.latencies = len(took), took
		return result, err
	}, nil
}

// neighbourTasks runs short tasks one after the other for as long as more says, on a connection that is kept alive.
func (r *rig) neighbourTasks(ctx context.Context, more func(done int) bool) ([]time.Duration, error) {
	const events = 1 + sink.OtherEvents
	first := r.webhooks
	var asked []time.Time
	for more(len(asked)) {
		request := r.begin(subject.Chunked(1, 0), r.newWebhooks(sink.Chunks, 1)(0)+"?chunks=1")
		asked = append(asked, time.Now())
		if err := r.client.Do(request); err != nil {
			return nil, err
		}
		if err := r.await(ctx, events*len(asked)); err != nil {
			return nil, err
		}
		time.Sleep(neighbourPause)
	}
	tally, err := child.Call[sink.Tally](ctx, r.receiver, "Take", sink.Expectation{Advance: events * len(asked)})
	took := make([]time.Duration, len(asked))
	for _, arrival := range tally.Arrivals {
		took[arrival.Webhook-first] = time.Unix(0, arrival.At).Sub(asked[arrival.Webhook-first])
	}
	return took, err
}

// beside measures the neighbour while the load builds up, and for a moment after that.
func (l hostileLoad) beside(size Size) func(context.Context, *rig) (map[string]float64, error) {
	return func(ctx context.Context, r *rig) (map[string]float64, error) {
		// What the load leaves behind must not disturb the server on the other store.
		defer r.server.Kill()
		defer r.hog.Kill()

		var took []time.Duration
		both, ctx := errgroup.WithContext(ctx)
		loading, ended := context.WithCancel(ctx)
		both.Go(func() error {
			defer ended()
			if _, err := child.Call[child.None](ctx, r.hog, "Apply", HogOrder{l.name, size, r.Addresses, r.receiverURLs}); err != nil {
				return fmt.Errorf("the load: %w", err)
			}
			return pause(ctx, time.Duration(size.pick(500, 200, 1))*time.Millisecond)
		})
		both.Go(func() (err error) {
			if took, err = r.neighbourTasks(ctx, func(done int) bool { return done == 0 || loading.Err() == nil }); err != nil {
				return fmt.Errorf("the neighbour: %w", err)
			}
			return nil
		})
		err := both.Wait()
		alone := rig{server: r.server}
		return map[string]float64{
			loadedP50: percentile(took, 50) / 1000, loadedP99: percentile(took, 99) / 1000, "loaded_tasks": float64(len(took)),
			loadedPeak: float64(alone.memory().peak >> 20),
		}, err
	}
}
