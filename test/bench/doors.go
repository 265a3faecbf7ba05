package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const (
	largeBytes = 256 << 10
	// largeShare is how many small calls a run has for each large one.
	largeShare = 10
)

// door is a way to call the binary: a binding and a credential. Both calls fail unless they
// get a completed task whose history holds the text.
type door struct {
	send func(text string) (taskID string, err error)
	get  func(taskID, text string) error
}

// doorScenarios make the same calls through each binding and with each mode of authentication.
func doorScenarios(size Size) []scenario {
	row := func(name, variant string, open func(context.Context, *rig) (door, error), flags ...string) scenario {
		return scenario{
			name: name, variant: variant, form: binary, upstreamStore: subject.Lean, flags: flags,
			workload: entering(open), count: size.pick(1500, 400, 1),
		}
	}
	return []scenario{
		row("bindings", "JSON-RPC", rpcDoor),
		row("bindings", "HTTP+JSON", restDoor),
		row("bindings", "gRPC", grpcDoor, "--grpc-listen", "0"),
		row("auth", "upstream", upstreamDoor, "--auth", "upstream"),
		row("auth", "oidc", oidcDoor, "--auth", "oidc", "--oidc-issuer", receiverURL, "--oidc-audience", sink.Audience),
	}
}

// entering has four windows in a run: small sends, which are its main figure, reads of their
// tasks, and both again with a large message.
func entering(open func(context.Context, *rig) (door, error)) workload {
	return func(ctx context.Context, r *rig) (run, error) {
		d, err := open(ctx, r)
		return func(ctx context.Context, count int) (sample, error) {
			sent, got, err := d.measure(ctx, r, count, rand.Text())
			if err != nil {
				return sent, err
			}
			sentLarge, gotLarge, err := d.measure(ctx, r, max(count/largeShare, 1), subject.Filler(largeBytes))
			sent.extra = map[string]float64{getCPU: got.cpu(), "large_send_cpu_us": sentLarge.cpu(), "large_get_cpu_us": gotLarge.cpu()}
			return sent, err
		}, err
	}
}

func (d door) measure(ctx context.Context, r *rig, count int, text string) (sent, got sample, err error) {
	ids := make([]string, count)
	calls := func(count int, call func(i int) error) (sample, error) {
		return r.window(ctx, 0, func() ([]time.Duration, error) { return load.Plan{Count: count}.Run(ctx, call) })
	}
	sent, err = calls(count, func(i int) (err error) {
		ids[i], err = d.send(text)
		return err
	})
	if err == nil {
		got, err = calls(4*count, func(i int) error { return d.get(ids[i%count], text) })
	}
	return sent, got, err
}

// jsonDoor makes a door of a binding's requests. path is where the answer to a send has its task's id.
func jsonDoor(r *rig, path string, send, get func(argument string) load.Request) door {
	do := func(request load.Request, text string) (id string, err error) {
		request.Read = func(answer []byte) error {
			id = gjson.GetBytes(answer, path).Str
			if !bytes.Contains(answer, []byte(text)) {
				return errNoText
			}
			return nil
		}
		err = r.client.Do(request)
		return id, err
	}
	return door{
		send: func(text string) (string, error) {
			parts := `[{"text":"` + string(subject.Complete) + `"},{"text":"` + text + `"}]`
			return do(send(`{"message":{"messageId":"`+rand.Text()+`","role":"ROLE_USER","parts":`+parts+`}}`), text)
		},
		get: func(taskID, text string) error {
			_, err := do(get(taskID), text)
			return err
		},
	}
}

var errNoText = errors.New("the answer left out the caller's message")

func rpcDoor(_ context.Context, r *rig) (door, error) {
	return jsonDoor(r, "result.task.id",
		func(params string) load.Request { return r.rpc("SendMessage", params, completed) },
		func(taskID string) load.Request { return r.rpc("GetTask", `{"id":"`+taskID+`"}`, completed) },
	), nil
}

func restDoor(_ context.Context, r *rig) (door, error) {
	request := func(method, path, body string) load.Request {
		return load.Request{Method: method, URL: r.Public + "/a2a/rest" + path, Token: r.token, Body: body, Want: completed}
	}
	return jsonDoor(r, "task.id",
		func(body string) load.Request { return request(http.MethodPost, "/message:send", body) },
		func(taskID string) load.Request { return request(http.MethodGet, "/tasks/"+taskID, "") },
	), nil
}

func upstreamDoor(ctx context.Context, r *rig) (door, error) {
	r.token = r.secret
	return rpcDoor(ctx, r)
}

func oidcDoor(ctx context.Context, r *rig) (none door, err error) {
	if r.token, err = child.Call[string](ctx, r.receiver, "Issue", child.None{}); err != nil {
		return none, err
	}
	return rpcDoor(ctx, r)
}

// grpcDoor has all callers share one connection, as gRPC clients do.
func grpcDoor(ctx context.Context, r *rig) (door, error) {
	conn, err := grpc.NewClient(r.GRPC, grpc.WithTransportCredentials(credentials.NewTLS(r.tls)), grpc.WithNoProxy())
	if err != nil {
		return door{}, err
	}
	r.closers = append(r.closers, conn)
	client := a2apb.NewA2AServiceClient(conn)
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+r.token)
	part := func(text string) *a2apb.Part { return &a2apb.Part{Content: &a2apb.Part_Text{Text: text}} }
	return door{
		send: func(text string) (string, error) {
			message := &a2apb.Message{MessageId: rand.Text(), Role: a2apb.Role_ROLE_USER, Parts: []*a2apb.Part{part(string(subject.Complete)), part(text)}}
			answer, err := client.SendMessage(ctx, &a2apb.SendMessageRequest{Message: message})
			return answer.GetTask().GetId(), cmp.Or(err, checkTask(answer.GetTask(), text))
		},
		get: func(taskID, text string) error {
			task, err := client.GetTask(ctx, &a2apb.GetTaskRequest{Id: taskID})
			return cmp.Or(err, checkTask(task, text))
		},
	}, nil
}

func checkTask(task *a2apb.Task, text string) error {
	if state := task.GetStatus().GetState(); state != a2apb.TaskState_TASK_STATE_COMPLETED {
		return fmt.Errorf("the task is %s", state)
	}
	if len(task.History) == 0 || !slices.ContainsFunc(task.History[0].Parts, func(part *a2apb.Part) bool { return part.GetText() == text }) {
		return errNoText
	}
	return nil
}
