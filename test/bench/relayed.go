package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const (
	chunkEvery = 20 * time.Millisecond
	// slowReceiver is how long the receiver of stream-slow takes, and slowLag the most that its p99 may be.
	slowReceiver = 50 * time.Millisecond
	slowLag      = 650 * time.Millisecond
)

// binaryScenarios are the rows that run "a2apush serve --upstream" beside the SDK's server.
func binaryScenarios(size Size) []scenario {
	stream := func(name string, delay time.Duration, targets func(*Row) []Target) scenario {
		tasks, chunks := size.pick(200, 50, 2), size.pick(300, 30, 2)
		return scenario{
			name: name, form: binary, upstreamStore: subject.Lean, peers: bothTransports, tasks: tasks, targets: targets,
			workload: streamingChunks(tasks, delay), count: tasks * chunks, trialCount: tasks * max(chunks/10, 1),
		}
	}
	task := func(name string, rate, count int, times float64) scenario {
		return scenario{
			name: name, form: binary, peers: bothTransports, others: []role{queue}, workload: shortTasks(rate, 0), count: count,
			targets: func(row *Row) []Target { return append(cheaper(times)(row), cheaperThanQueue(row)...) },
		}
	}
	hosts, chunks := size.pick(500, 100, 2), size.pick(2000, 500, 3)
	return []scenario{
		stream("stream", 0, cheaper(4)),
		stream("stream-slow", slowReceiver, func(row *Row) []Target {
			return append(cheaper(10)(row), atMost("p99 in ms", micros(slowLag)/1000, row.Ours.P99/1000))
		}),
		task("task-max", 0, size.pick(3000, 400, 3), 2.5),
		task("task-500", 500, size.pick(1500, 250, 3), 1.5),
		task("task-50", 50, size.pick(150, 30, 2), 1),
		{
			name: "get-large", form: binary, upstreamStore: subject.Lean, peers: pooled, targets: cheaper(10),
			workload: gettingLarge(size.pick(4, 2, 1), chunks), count: size.pick(2000, 400, 2), peerCount: size.pick(400, 100, 2),
		},
		{
			name: "hosts", form: binary, peers: bothTransports, others: []role{floor}, hosts: hosts, tasks: hosts, targets: nearFloor,
			workload: pushingToHosts(hosts), count: size.pick(3000, 600, 10),
		},
		idleScenario(size, binary),
		idleScenario(size, library),
	}
}

func cheaperThanQueue(row *Row) []Target {
	if row.Queue == nil || row.Store != Redis {
		return nil
	}
	return []Target{atLeast("CPU ratio to asynq", 2, row.QueueRatio)}
}

func nearFloor(row *Row) []Target {
	if row.Floor == nil {
		return nil
	}
	return []Target{atMost("CPU over the floor's", 1.25, row.Ours.CPU/row.Floor.CPU)}
}

// chunked is tasks that each have a webhook, go through submitted and working, stream chunks, and complete.
type chunked struct {
	chunks int
	// every is the time between chunks, and delay how long the receiver takes.
	every, delay time.Duration
}

func (c chunked) events() int { return c.chunks + sink.OtherEvents }

func (c chunked) begin(r *rig, webhook string) load.Request {
	return r.begin(subject.Chunked(c.chunks, c.every), fmt.Sprintf("%s?chunks=%d&delay=%s", webhook, c.chunks, c.delay))
}

// measure starts the plan's tasks, and returns the window with the time when each was asked for.
// If there are callers, they take turns in place of the rig's own.
func (c chunked) measure(ctx context.Context, r *rig, plan load.Plan, callers ...agent) (sample, []time.Time, error) {
	kind := sink.Chunks
	if r.role == queue {
		kind = sink.Counted // its workers keep no order
	}
	first := r.webhooks
	webhook, asked := r.newWebhooks(kind, plan.Count), make([]time.Time, plan.Count)
	result, err := r.requests(ctx, plan, plan.Count*c.events(), func(i int) load.Request {
		asked[i] = time.Now()
		request := c.begin(r, webhook(i))
		if len(callers) > 0 {
			request.Token = callers[(first+i)%len(callers)].token
		}
		return request
	})
	return result, asked, err
}

// begin returns a SendMessage with a webhook, which does not wait for its task.
func (r *rig) begin(script subject.Script, webhook string) load.Request {
	return r.send(script, `"returnImmediately":true,"taskPushNotificationConfig":{"url":"`+webhook+`","token":"`+r.secret+`"}`, `"TASK_STATE_`)
}

// shortTasks starts rate tasks a second, or with zero as many as the server takes. An operation is
// a task, and its latency is from the request to the arrival of the last push. It registers so many
// agents to start them, or with zero has the rig's own do it.
func shortTasks(rate, agents int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		callers, err := r.newAgents(ctx, agents)
		return func(ctx context.Context, count int) (sample, error) {
			first := r.webhooks
			result, asked, err := chunked{chunks: 1}.measure(ctx, r, load.Plan{Count: count, Every: interval(rate)}, callers...)
			for _, arrival := range result.pushes.Arrivals {
				task := arrival.Webhook - first
				result.latencies[task] = time.Unix(0, arrival.At).Sub(asked[task])
			}
			return result, err
		}, err
	}
}

// interval is the time between operations at a rate a second. Zero stays zero.
func interval(rate int) time.Duration {
	if rate == 0 {
		return 0
	}
	return time.Second / time.Duration(rate)
}

// streamingChunks has all its tasks stream at once. An operation is a chunk, and its latency is
// from when it was due to its arrival.
func streamingChunks(tasks int, delay time.Duration) workload {
	return func(_ context.Context, r *rig) (run, error) {
		return func(ctx context.Context, count int) (sample, error) {
			work := chunked{chunks: max(count/tasks, 1), every: chunkEvery, delay: delay}
			result, _, err := work.measure(ctx, r, load.Plan{Count: tasks})
			result.operations, result.latencies = tasks*work.chunks, result.pushes.Lags()
			result.extra = map[string]float64{"pushes": float64(result.pushes.Pushes)}
			return result, err
		}, nil
	}
}

// gettingLarge reads a few long tasks in turn, and checks that each answer has all the chunks in order.
func gettingLarge(tasks, chunks int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		// The peer takes long over such a task, so its pushes show when it is done, and no request has to wait.
		work, webhook := chunked{chunks: chunks}, r.newWebhooks(sink.Chunks, tasks)
		ids, err := r.newTasks(ctx, tasks, func(i int) load.Request { return work.begin(r, webhook(i)) })
		if err != nil {
			return nil, err
		}
		return r.repeat(func(i int) load.Request {
			request := r.get("GetTask", ids[i%tasks])
			hasHistory := request.Read
			request.Read = func(answer []byte) error { return errors.Join(hasHistory(answer), sink.HasChunks(answer, chunks)) }
			return request
		}), r.collect(ctx, tasks*work.events())
	}
}

// pushingToHosts has a task for each host, with one event in a round. A run's count is the round's
// milliseconds. A short round before it opens the connections that were closed during the other servers' turns.
func pushingToHosts(hosts int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		work := streaming{tasks: hosts, webhooks: 1, padding: smallPadding}
		return func(ctx context.Context, milliseconds int) (sample, error) {
			round := time.Duration(milliseconds) * time.Millisecond
			burst := subject.Burst{Events: 1, Padding: smallPadding, Every: round / 10}
			if _, err := work.measure(ctx, r, burst); err != nil {
				return sample{}, err
			}
			// Each host is then quiet for a whole round at least, as it would be between two rounds.
			if err := pause(ctx, round-burst.Every); err != nil {
				return sample{}, err
			}
			burst.Every = round
			return work.measure(ctx, r, burst)
		}, work.open(ctx, r)
	}
}
