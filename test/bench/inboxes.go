package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
)

const change = `"type":"message.received","data":{"id":"0123456789abcdef"}`

// acknowledgement is when the server answered that a change was stored, in Unix nanoseconds.
type acknowledgement struct {
	inbox, cursor int
	at            int64
}

// watched registers agents that each watch their inbox, with the webhook of the same number.
func (r *rig) watched(ctx context.Context, count int) ([]agent, error) {
	agents, err := r.newAgents(ctx, count)
	if err != nil {
		return nil, err
	}
	webhook := r.newWebhooks(sink.Merged, count)
	_, err = r.client.Run(ctx, load.Plan{Count: count}, func(i int) load.Request {
		params := `{"message":{"messageId":"` + rand.Text() + `","role":"ROLE_USER","metadata":{"digit.watch":true},"parts":[{"text":"Watch"}]},` +
			`"configuration":{"returnImmediately":true,"taskPushNotificationConfig":{"url":"` + webhook(i) +
			`","authentication":{"scheme":"Bearer","credentials":"` + r.secret + `"}}}}`
		return load.RPC(r.Public+"/a2a/"+agents[i].id, agents[i].token, "SendMessage", params, `"TASK_STATE_WORKING"`)
	})
	return agents, err
}

// publish feeds the agents' inboxes in turn, one change a request. It goes on where the last run stopped.
func (r *rig) publish(ctx context.Context, plan load.Plan, agents []agent) ([]acknowledgement, error) {
	acknowledged, first := make([]acknowledgement, plan.Count), r.published
	r.published += plan.Count
	_, err := r.client.Run(ctx, plan, func(i int) load.Request {
		inbox := (first + i) % len(agents)
		return load.Request{
			URL: r.Admin + "/admin/v1/agents/" + agents[inbox].id + "/changes", Token: r.secret, Body: "{" + change + "}", Want: `"cursor":`,
			Read: func(answer []byte) error {
				acknowledged[i] = acknowledgement{inbox, cursorOf(answer), time.Now().UnixNano()}
				return nil
			},
		}
	})
	return acknowledged, err
}

func cursorOf(document []byte) int { return int(gjson.GetBytes(document, "cursor").Int()) }

// delays are from each acknowledgement to the first notification that covers its change. One
// that overtook the acknowledgement counts as zero.
func delays(acknowledged []acknowledgement, arrivals []sink.Arrival) ([]time.Duration, error) {
	byInbox := map[int][]sink.Arrival{}
	for _, arrival := range arrivals {
		byInbox[arrival.Webhook] = append(byInbox[arrival.Webhook], arrival)
	}
	var all []time.Duration
	for _, ack := range acknowledged {
		later := byInbox[ack.inbox]
		for len(later) > 0 && later[0].Position < ack.cursor {
			later = later[1:]
		}
		if len(later) == 0 {
			return nil, fmt.Errorf("inbox %d was never told of change %d", ack.inbox, ack.cursor)
		}
		all = append(all, time.Duration(max(later[0].At-ack.at, 0)))
	}
	return all, nil
}

// notified makes a window's operations the notifications, so that merged ones count once.
func (s *sample) notified(acknowledged []acknowledgement, arrivals []sink.Arrival) (err error) {
	s.operations, s.extra = len(arrivals), map[string]float64{"changes": float64(len(acknowledged))}
	s.latencies, err = delays(acknowledged, arrivals)
	return err
}

// watching publishes rate changes a second, or with zero as many as the server takes.
func watching(inboxes, rate int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		agents, err := r.watched(ctx, inboxes)
		return func(ctx context.Context, count int) (sample, error) {
			plan := load.Plan{Count: count, Every: interval(rate)}
			var acknowledged []acknowledgement
			result, err := r.window(ctx, count, func() (_ []time.Duration, err error) {
				acknowledged, err = r.publish(ctx, plan, agents)
				return nil, err
			})
			if err == nil {
				err = result.notified(acknowledged, result.pushes.Arrivals)
			}
			return result, err
		}, err
	}
}

// publishingInBulk sends a change for every inbox in each request. An operation is one change.
func publishingInBulk(inboxes int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		agents, err := r.watched(ctx, inboxes)
		changes := make([]string, len(agents))
		for i, a := range agents {
			changes[i] = `{"agent_id":"` + a.id + `",` + change + `}`
		}
		request := load.Request{URL: r.Admin + "/admin/v1/changes", Token: r.secret, Body: `{"changes":[` + strings.Join(changes, ",") + `]}`, Want: `"cursor":`}
		return func(ctx context.Context, count int) (sample, error) {
			requests := max(count/inboxes, 1)
			result, err := r.requests(ctx, load.Plan{Count: requests, Callers: 2}, requests*inboxes, func(int) load.Request { return request })
			result.operations, result.extra = requests*inboxes, map[string]float64{"notifications": float64(len(result.pushes.Arrivals))}
			return result, err
		}, err
	}
}

// listeners are open streams of /v1/events, one for each agent.
type listeners struct {
	heard   chan sink.Arrival
	ended   chan error
	cursors []int
}

func listening(inboxes int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		agents, err := r.newAgents(ctx, inboxes)
		if err != nil {
			return nil, err
		}
		l := listeners{heard: make(chan sink.Arrival, 1<<16), ended: make(chan error, inboxes), cursors: make([]int, inboxes)}
		for i, a := range agents {
			l.cursors[i] = -1 // the first event says 0
			go func() {       // it ends with the server
				l.ended <- r.client.Listen(ctx, r.Public+"/v1/events", a.token, func(data []byte) {
					l.heard <- sink.Arrival{Webhook: i, Position: cursorOf(data), At: time.Now().UnixNano()}
				})
			}()
		}
		_, err = l.await(inboxes)
		return func(ctx context.Context, count int) (sample, error) {
			var acknowledged []acknowledgement
			var arrivals []sink.Arrival
			result, err := r.window(ctx, 0, func() (_ []time.Duration, err error) {
				acknowledged, err = r.publish(ctx, load.Plan{Count: count}, agents)
				if err == nil {
					arrivals, err = l.await(count)
				}
				return nil, err
			})
			if err == nil {
				err = result.notified(acknowledged, arrivals)
			}
			return result, err
		}, err
	}
}

// await returns the events that move the cursors on by advance in all.
func (l listeners) await(advance int) (arrivals []sink.Arrival, err error) {
	for advance > 0 {
		select {
		case err := <-l.ended:
			return nil, err
		case <-time.After(patience):
			return nil, fmt.Errorf("the listeners never heard of %d changes", advance)
		case arrival := <-l.heard:
			step := arrival.Position - l.cursors[arrival.Webhook]
			if step <= 0 {
				return nil, errors.New("a listener's cursor did not rise")
			}
			advance, l.cursors[arrival.Webhook], arrivals = advance-step, arrival.Position, append(arrivals, arrival)
		}
	}
	return arrivals, nil
}
