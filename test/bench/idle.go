package bench

import (
	"context"
	"time"

	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const taskKiB = "kib_per_task"

// idleScenario is open tasks with webhooks that do nothing. Its count is milliseconds.
func idleScenario(size Size, form form) scenario {
	tasks := size.pick(10_000, 1000, 2)
	s := scenario{
		name: "idle", variant: "library", form: form, upstreamStore: subject.Lean, tasks: tasks,
		workload: idling(tasks, time.Duration(size.pick(10_000, 500, 10))*time.Millisecond), count: size.pick(5000, 500, 10), afterwards: waking(tasks),
	}
	if size != Full {
		s.scaled = "fewer tasks, which share the server's fixed costs, and shorter runs"
	}
	percent := 1.0
	if form == binary {
		s.variant, s.others, percent = "binary", []role{peer}, 5
	}
	s.targets = func(row *Row) []Target {
		return []Target{atMost(idleCPU, percent, row.Ours.Extra[idleCPU]), atMost(taskKiB, 60, row.Ours.Extra[taskKiB])}
	}
	return s
}

// idling leaves out the first moments after the tasks are made, when they are not quiet yet.
func idling(tasks int, settle time.Duration) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		empty, webhook := r.memory().resident, r.newWebhooks(sink.Each, tasks)
		_, err := r.client.Run(ctx, load.Plan{Count: tasks}, func(i int) load.Request { return r.begin(subject.Stream, webhook(i)) })
		if err != nil {
			return nil, err
		}
		if err := pause(ctx, settle); err != nil {
			return nil, err
		}
		since := time.Now()
		before, err := r.usage(ctx)
		// A run reaches back to the end of the last, since the server also idles during the others' turns.
		return func(ctx context.Context, milliseconds int) (sample, error) {
			if _, err := r.metered(ctx, func() error { return pause(ctx, time.Duration(milliseconds)*time.Millisecond) }); err != nil {
				return sample{}, err
			}
			after, err := r.usage(ctx)
			result := sample{operations: tasks, elapsed: time.Since(since), used: after.minus(before)}
			since, before = time.Now(), after
			result.extra = map[string]float64{
				idleCPU: 100 * result.used.total().Seconds() / result.elapsed.Seconds(),
				taskKiB: (float64(r.memory().resident) - float64(empty)) / 1024 / float64(tasks),
			}
			return result, err
		}, err
	}
}

// waking has each task push an event, which shows that the server still followed them all.
func waking(tasks int) func(context.Context, *rig) (map[string]float64, error) {
	return func(ctx context.Context, r *rig) (map[string]float64, error) {
		if err := r.release(ctx, subject.Burst{Events: 1, Every: time.Duration(tasks) * 200 * time.Microsecond}); err != nil {
			return nil, err
		}
		return nil, r.collect(ctx, tasks)
	}
}
