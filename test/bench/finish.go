package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// lateness is one task of the finish row: how it streams, and how long its receiver takes.
type lateness struct {
	form  subject.Form
	delay time.Duration
}

func (l lateness) figure() string {
	return fmt.Sprintf("end_ms_%s_%dms", l.form, l.delay.Milliseconds())
}

// finishScenario measures how late a task's end reaches a receiver that is slower than the agent.
func finishScenario(size Size) scenario {
	var cases []lateness
	for _, form := range []subject.Form{subject.Chunks, subject.Messages, subject.Interleaved} {
		for _, delay := range []int{50, 200, 1000} {
			cases = append(cases, lateness{form, time.Duration(size.pick(delay, delay, delay/50)) * time.Millisecond})
		}
	}
	tokens := size.pick(2000, 300, 4)
	return scenario{
		name: "finish", variant: fmt.Sprintf("%d tokens", tokens), count: tokens, merged: true, workload: finishing(cases),
		targets: func(row *Row) (targets []Target) {
			for _, c := range cases {
				bound := 500*time.Millisecond + 3*c.delay
				targets = append(targets, atMost(c.figure(), float64(bound.Milliseconds()), row.Ours.Extra[c.figure()]))
			}
			return targets
		},
	}
}

func finishing(cases []lateness) workload {
	return func(_ context.Context, r *rig) (run, error) {
		return func(ctx context.Context, tokens int) (sample, error) {
			first := r.webhooks
			webhook := r.newWebhooks(sink.Slow, len(cases))
			result, err := r.requests(ctx, load.Plan{Count: len(cases)}, len(cases), func(i int) load.Request {
				return r.begin(subject.Tokens(cases[i].form, tokens), fmt.Sprintf("%s?delay=%s", webhook(i), cases[i].delay))
			})
			result.operations, result.latencies, result.extra = tokens*len(cases), nil, map[string]float64{}
			for _, arrival := range result.pushes.Arrivals {
				late := time.Duration(arrival.At - arrival.Sent)
				result.latencies, result.extra[cases[arrival.Webhook-first].figure()] = append(result.latencies, late), micros(late)/1000
			}
			return result, err
		}, nil
	}
}
