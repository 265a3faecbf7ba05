package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const (
	pageSize  = 50
	completed = `"TASK_STATE_COMPLETED"`
	// smallPadding makes a status update's push about 400 bytes long.
	smallPadding = 158
)

// history begins a task's history, which both servers must return for their work to be alike.
var history = []byte(`"history":[{`)

func (r *rig) rpc(method, params, want string) load.Request {
	return load.RPC(r.Public+cmp.Or(r.endpoint, "/a2a"), r.token, method, params, want)
}

// send returns a SendMessage that waits for its task, unless configuration says otherwise.
func (r *rig) send(script subject.Script, configuration, want string) load.Request {
	return r.rpc("SendMessage", `{"message":`+message(script)+`,"configuration":{`+configuration+`}}`, want)
}

func message(script subject.Script) string {
	return `{"messageId":"` + rand.Text() + `","role":"ROLE_USER","parts":[{"text":"` + string(script) + `"}]}`
}

func (r *rig) complete(int) load.Request { return r.send(subject.Complete, "", completed) }

func (r *rig) configure(taskID, url string) load.Request {
	return r.rpc("CreateTaskPushNotificationConfig", `{"taskId":"`+taskID+`","id":"`+path.Base(url)+`","url":"`+url+`","token":"`+r.secret+`"}`, url)
}

// newTasks makes count tasks and returns their ids.
func (r *rig) newTasks(ctx context.Context, count int, request func(i int) load.Request) ([]string, error) {
	ids := make([]string, count)
	_, err := r.client.Run(ctx, load.Plan{Count: count}, func(i int) load.Request {
		next := request(i)
		next.Read = func(answer []byte) error {
			ids[i] = gjson.GetBytes(answer, "result.task.id").Str
			return nil
		}
		return next
	})
	return ids, err
}

// repeat is the run of requests that cause no pushes.
func (r *rig) repeat(request func(i int) load.Request) run {
	return func(ctx context.Context, count int) (sample, error) {
		return r.requests(ctx, load.Plan{Count: count}, 0, request)
	}
}

// calling is the workload of a request that needs no set-up.
func calling(request func(r *rig, i int) load.Request) workload {
	return func(_ context.Context, r *rig) (run, error) {
		return r.repeat(func(i int) load.Request { return request(r, i) }), nil
	}
}

func (r *rig) get(method, taskID string) load.Request {
	request := r.rpc(method, `{"id":"`+taskID+`"}`, `"id":"`+taskID+`"`)
	request.Read = func(answer []byte) error {
		if !bytes.Contains(answer, history) {
			return fmt.Errorf("%s left out the task's history", method)
		}
		return nil
	}
	return request
}

func getting(method string, tasks int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		ids, err := r.newTasks(ctx, tasks, r.complete)
		return r.repeat(func(i int) load.Request { return r.get(method, ids[i%tasks]) }), err
	}
}

// configuring gives each config a task of its own, made before the window. a2apush pushes
// the task's present state to a new config, and the peer does not.
func configuring(_ context.Context, r *rig) (run, error) {
	return func(ctx context.Context, count int) (sample, error) {
		ids, err := r.newTasks(ctx, count, r.ask)
		if err != nil {
			return sample{}, err
		}
		webhook := r.newWebhooks(sink.Counted, count)
		return r.requests(ctx, load.Plan{Count: count}, r.presentStatePushes(count), func(i int) load.Request { return r.configure(ids[i], webhook(i)) })
	}, nil
}

// reconfiguring sets the config that a task already has again, which pushes nothing on either side.
func reconfiguring(tasks int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		ids, err := r.newTasks(ctx, tasks, r.ask)
		if err != nil {
			return nil, err
		}
		webhook := r.newWebhooks(sink.Counted, tasks)
		configure := func(i int) load.Request { return r.configure(ids[i%tasks], webhook(i%tasks)) }
		_, err = r.requests(ctx, load.Plan{Count: tasks}, r.presentStatePushes(tasks), configure)
		return r.repeat(configure), err
	}
}

func (r *rig) ask(int) load.Request { return r.send(subject.Ask, "", `"TASK_STATE_INPUT_REQUIRED"`) }

func (r *rig) presentStatePushes(configs int) int {
	if r.isPeer() {
		return 0
	}
	return configs
}

// list returns a request for the first page of the stored tasks.
func (r *rig) list(stored int) load.Request {
	request := r.rpc("ListTasks", fmt.Sprintf(`{"pageSize":%d}`, pageSize), `"totalSize":`)
	request.Read = func(answer []byte) error {
		listed := bytes.Count(answer, history)
		_, rest, _ := bytes.Cut(answer, []byte(`"totalSize":`))
		// a2apush also counts the agent's registration task.
		if total := int(gjson.ParseBytes(rest[:min(len(rest), 20)]).Int()); listed < min(pageSize, stored) || total < stored || total > stored+1 {
			return fmt.Errorf("ListTasks gave %d of %d tasks, with %d stored", listed, total, stored)
		}
		return nil
	}
	return request
}

func listing(tasks int) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		_, err := r.client.Run(ctx, load.Plan{Count: tasks}, r.complete)
		request := r.list(tasks)
		return r.repeat(func(int) load.Request { return request }), err
	}
}

// streaming is tasks that run throughout a scenario and emit status updates in each window.
type streaming struct {
	tasks, webhooks int
	padding         int
	// rate is events a second over all tasks, or zero for as many as the server takes.
	rate int
	// legacy sets the webhooks in A2A 0.3, whose pushes merge.
	legacy    bool
	artifacts bool
}

func (s streaming) prepare(ctx context.Context, r *rig) (run, error) {
	return func(ctx context.Context, count int) (sample, error) {
		return s.measure(ctx, r, subject.Burst{
			Events: max(count/(s.tasks*s.webhooks), 1), Padding: s.padding, Artifacts: s.artifacts, Every: interval(s.rate) * time.Duration(s.tasks),
		})
	}, s.open(ctx, r)
}

// open makes the tasks and their webhooks.
func (s streaming) open(ctx context.Context, r *rig) error {
	kind, configure, webhooks := sink.Each, r.configure, s.tasks*s.webhooks
	if s.legacy {
		kind, configure = sink.Merged, r.configureLegacy
	}
	webhook := r.newWebhooks(kind, webhooks)
	if r.role == floor {
		config := subject.Floor{Identity: r.identity, Data: r.data, Token: r.secret}
		for i := range webhooks {
			config.Webhooks = append(config.Webhooks, webhook(i))
		}
		_, err := child.Call[child.None](ctx, r.agent, "StartFloor", config)
		return err
	}
	ids, err := r.newTasks(ctx, s.tasks, func(int) load.Request {
		return r.send(subject.Stream, `"returnImmediately":true`, `"TASK_STATE_SUBMITTED"`)
	})
	if err != nil {
		return err
	}
	_, err = r.client.Run(ctx, load.Plan{Count: webhooks}, func(i int) load.Request { return configure(ids[i%s.tasks], webhook(i)) })
	return err
}

func (s streaming) measure(ctx context.Context, r *rig, burst subject.Burst) (sample, error) {
	result, err := r.window(ctx, burst.Events*s.tasks*s.webhooks, func() ([]time.Duration, error) { return nil, r.release(ctx, burst) })
	result.operations, result.latencies = len(result.pushes.Arrivals), result.pushes.Lags()
	result.extra = map[string]float64{"events_per_task": float64(burst.Events), "body_bytes": float64(result.pushes.Bytes / max(result.operations, 1))}
	return result, err
}

func (r *rig) completeLegacy(int) load.Request {
	message := `{"kind":"message","messageId":"` + rand.Text() + `","role":"user","parts":[{"kind":"text","text":"` + string(subject.Complete) + `"}]}`
	return r.rpc("message/send", `{"message":`+message+`,"configuration":{"blocking":true}}`, `"state":"completed"`)
}

func (r *rig) configureLegacy(taskID, url string) load.Request {
	return r.rpc("tasks/pushNotificationConfig/set", `{"taskId":"`+taskID+`","pushNotificationConfig":{"url":"`+url+`","token":"`+r.secret+`"}}`, url)
}
