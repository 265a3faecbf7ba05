package tracing

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// These tests record no spans, so a caller's headers are passed on as they came.

const (
	traceID, callerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

	first  = "00-" + traceID + "-" + callerSpan + "-01"
	second = "00-11111111111111111111111111111111-2222222222222222-00"
	state  = "acme=one,other=two words"
)

func traceIn(header http.Header) string {
	return strings.Join(slices.Concat(header.Values("traceparent"), header.Values("tracestate")), " ")
}

// tracesUntil returns the distinct traces of the next pushes, up to the one whose outline ends in last.
func tracesUntil(hook *servertest.Webhook, last string) (traces []string) {
	for {
		push := hook.Next()
		traces = append(traces, traceIn(push.Header))
		if strings.Contains(servertest.Outline(push.Result), last) {
			return slices.Compact(traces)
		}
	}
}

// tracesOfMessages returns the trace of each message that an agent has got.
func tracesOfMessages(agent *agents.Agent) (traces []string) {
	for _, request := range agent.Requests() {
		if request.Message != nil {
			traces = append(traces, traceIn(request.Header))
		}
	}
	return traces
}

type anyUser struct {
	a2asrv.PassthroughCallInterceptor
}

func (anyUser) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	call.User = a2asrv.NewAuthenticatedUser("ada", nil)
	return ctx, nil, nil
}

// sendOver sends a message with a webhook, in the first trace.
func sendOver(t *testing.T, server *servertest.Server, binding, webhook string) {
	client := server.A2A(t, server.NewAgent("caller").Token, servertest.V1)
	saying, header := servertest.Saying{Text: "hello", Webhook: webhook}, []string{"traceparent", first, "TraceState", state}
	switch binding {
	case "JSON-RPC":
		client.Send(saying, header...).Must()
	case "JSON-RPC 0.3":
		client.Version = servertest.V03
		client.Send(saying, header...).Must()
	case "stream":
		client.Call("SendStreamingMessage", client.Params(saying), header...)
	case "HTTP+JSON":
		server.Do(http.MethodPost, "/a2a/rest/message:send", client.Token, client.Params(saying), header...).Must()
	case "a2a-go's transport":
		own := httptest.NewServer(a2asrv.NewRESTHandler(server.Node.RequestHandler(anyUser{})))
		defer own.Close()
		servertest.Do(t, http.MethodPost, own.URL+"/message:send", "", client.Params(saying), append(header, "A2A-Version", servertest.V1)...).Must()
	case "gRPC":
		listener := httptest.NewUnstartedServer(server.Node.GRPCHandler())
		listener.Config.Protocols = new(http.Protocols)
		listener.Config.Protocols.SetUnencryptedHTTP2(true)
		listener.Start()
		defer listener.Close()
		conn := assert.Must(grpc.NewClient("passthrough:///"+listener.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
		defer conn.Close()
		ctx := metadata.AppendToOutgoingContext(t.Context(), append(header, "authorization", "Bearer "+client.Token)...)
		assert.Must(a2apb.NewA2AServiceClient(conn).SendMessage(ctx, &a2apb.SendMessageRequest{
			Message:       &a2apb.Message{MessageId: "m", Role: a2apb.Role_ROLE_USER, Parts: []*a2apb.Part{{Content: &a2apb.Part_Text{Text: "hello"}}}},
			Configuration: &a2apb.SendMessageConfiguration{TaskPushNotificationConfig: &a2apb.TaskPushNotificationConfig{Url: webhook}},
		}))
	}
}

func TestATraceGoesFromEveryBindingToEveryUpstreamAndToEachPush(t *testing.T) {
	t.Parallel()
	for _, upstream := range agents.Bindings {
		t.Run(string(upstream), func(t *testing.T) {
			t.Parallel()
			agent := agents.Start(t, agents.Options{Binding: upstream, Streaming: true, Pause: 1})
			server := servertest.Start(t, a2apush.Options{Upstream: agent.URL})
			for i, binding := range []string{"JSON-RPC", "JSON-RPC 0.3", "stream", "HTTP+JSON", "gRPC", "a2a-go's transport"} {
				hook := servertest.NewWebhook(t)
				sendOver(t, server, binding, hook.URL)
				assert.Equal(t, "the pushes after "+binding, tracesUntil(hook, "completed"), []string{first + " " + state})
				assert.Equal(t, "the upstream after "+binding, tracesOfMessages(agent)[i:], []string{first + " " + state})
			}
		})
	}
}

func TestEachRequestToATaskCarriesItsOwnTrace(t *testing.T) {
	t.Parallel()
	agent, hook := agents.Start(t, agents.Options{Streaming: true, Pause: 1}), servertest.NewWebhook(t)
	server := servertest.Start(t, a2apush.Options{Upstream: agent.URL})
	client := server.A2A(t, server.NewAgent("caller").Token, servertest.V1)

	id := client.Send(servertest.Saying{Text: agents.Ask, Webhook: hook.URL}, "traceparent", first).TaskID()
	assert.Equal(t, "the first message's pushes", tracesUntil(hook, "input-required"), []string{first})
	client.Send(servertest.Saying{Text: agents.Ask, TaskID: id}).Must()
	assert.Equal(t, "those of a message with no trace", tracesUntil(hook, "input-required"), []string{""})
	client.Send(servertest.Saying{Text: agents.Hold, TaskID: id, NoWait: true}, "traceparent", second).Must()
	assert.Equal(t, "the third message's", tracesUntil(hook, "before"), []string{second})
	assert.Equal(t, "the upstream's messages", tracesOfMessages(agent), []string{first, "", second})

	late := servertest.NewWebhook(t)
	client.SetConfig(id, fmt.Sprintf(`"url":%q`, late.URL)).Must()
	assert.Equal(t, "a later webhook's first push", traceIn(late.Next().Header), second)
	client.Call("CancelTask", fmt.Sprintf(`{"id":%q}`, id), "traceparent", first).Must()
	assert.Equal(t, "the cancel's push", tracesUntil(hook, "canceled"), []string{first})
}

func TestARefusedCancelLeavesTheTaskInItsTrace(t *testing.T) {
	t.Parallel()
	refused, hook, seen := make(chan struct{}), servertest.NewWebhook(t), make(chan string, 1)
	server := servertest.Start(t, a2apush.Options{PushEvents: "final", Executor: agents.Plays{
		OnExecute: func(turn agents.Turn) {
			seen <- trace.SpanContextFromContext(turn.Ctx).TraceID().String()
			turn.Status(sdk.TaskStateWorking, "")
			<-refused
			turn.Status(sdk.TaskStateCompleted, "")
		},
		OnCancel: func(turn agents.Turn) { turn.Yield(nil, sdk.ErrTaskNotCancelable) },
	}})
	client := server.A2A(t, server.NewAgent("caller").Token, servertest.V1)
	id := client.Send(servertest.Saying{Text: "hello", NoWait: true, Webhook: hook.URL}, "traceparent", first).TaskID()
	assert.Equal(t, "the executor's trace", <-seen, traceID)
	assert.Equal(t, "the cancel's code", client.Call("CancelTask", fmt.Sprintf(`{"id":%q}`, id), "traceparent", second).Code(), -32002)
	close(refused)
	assert.Equal(t, "the result", traceIn(hook.Next().Header), first)
}

func TestATraceOutlivesItsNode(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		agent, hook := agents.Start(t, agents.Options{Streaming: true, Pause: 1}), servertest.NewWebhook(t)
		options.Upstream = agent.URL
		server := servertest.Start(t, options)
		server.A2A(t, server.NewAgent("caller").Token, servertest.V1).
			Send(servertest.Saying{Text: agents.Hold, NoWait: true, Webhook: hook.URL}, "traceparent", first, "tracestate", state).Must()
		hook.Until("=before")
		server.Stop()

		before := len(agent.Requests())
		server.Another()
		servertest.Eventually(t, "the next node follows the task, in its trace", func() bool {
			return slices.ContainsFunc(agent.Requests()[before:], func(request agents.Request) bool {
				return request.Method == "SubscribeToTask" && traceIn(request.Header) == first+" "+state
			})
		})
		agent.Release()
		assert.Equal(t, "the next node's pushes", tracesUntil(hook, "completed"), []string{first + " " + state})
	})
}

func TestRetriesAndReplaysKeepTheTrace(t *testing.T) {
	t.Parallel()
	hook := servertest.NewWebhook(t)
	hook.AnswerWith(http.StatusInternalServerError)
	server := servertest.Start(t, a2apush.Options{Executor: agents.NewExecutor(0), PushEvents: "final", RetryScale: 1e-7})
	server.A2A(t, server.NewAgent("caller").Token, servertest.V1).Send(servertest.Saying{Text: "hello", Webhook: hook.URL}, "traceparent", first).Must()
	var letter string
	servertest.Eventually(t, "the push is given up", func() bool {
		letter = server.Admin(http.MethodGet, "/admin/v1/dead-letters", "").Must().Get("deadLetters.0.id").Str
		return letter != ""
	})
	failed := len(hook.Pushes())
	hook.OnPush(nil)
	server.Admin(http.MethodPost, "/admin/v1/dead-letters/"+letter+"/replay", "", "traceparent", second).Must()
	for i := range failed + 1 {
		assert.Equal(t, fmt.Sprint("request ", i+1), traceIn(hook.Next().Header), first)
	}
	servertest.Eventually(t, "the delivered push is replayed from the log", func() bool {
		return server.Admin(http.MethodPost, "/admin/v1/replay", `{"delivered":true,"agent":"caller"}`).Must().Get("replayed").Int() == 1
	})
	assert.Equal(t, "that replay", traceIn(hook.Next().Header), first)
}

func TestAPublishAndARegistrationPassTheirTracesOn(t *testing.T) {
	t.Parallel()
	server, decisions, callback := servertest.Start(t, a2apush.Options{}), servertest.NewWebhook(t), servertest.NewWebhook(t)
	agent := servertest.AgentOf(server.Do(http.MethodPost, "/v1/agents/register", "", `{"name":"new","card_url":"http://127.0.0.1/card"}`, "traceparent", first).Must().Result)
	server.A2A(t, agent.Token, servertest.V1).SetConfig(agent.RegistrationID, fmt.Sprintf(`"url":%q`, decisions.URL)).Must()
	server.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/approve", "").Must()
	assert.Equal(t, "the decision", tracesUntil(decisions, "completed"), []string{first})

	server.Do(http.MethodPut, "/v1/runtime", agent.Token, `{"deliveryModes":["a2a_push"],"activity":"background"}`).Must()
	server.RPC("/a2a/"+agent.ID, agent.Token, "SendMessage", fmt.Sprintf(`{
		"message":{"messageId":"m","role":"ROLE_USER","metadata":{"digit.watch":true},"parts":[{"text":"watch"}]},
		"configuration":{"returnImmediately":true,"taskPushNotificationConfig":{"url":%q,"authentication":{"scheme":"Bearer","credentials":%q}}}}`,
		callback.URL, strings.Repeat("0123456789abcdef", 4)), "traceparent", first).Must()
	server.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/changes", `{"type":"t"}`, "traceparent", second).Must()
	assert.Equal(t, "the notification", traceIn(callback.Next().Header), second)
}

func TestMalformedHeadersAreIgnored(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, a2apush.Options{Executor: agents.NewExecutor(0), PushEvents: "final"})
	client, hook := server.A2A(t, server.NewAgent("caller").Token, servertest.V1), servertest.NewWebhook(t)
	long := "a=" + strings.Repeat("1", 250) + ",b=" + strings.Repeat("2", 250)
	for _, c := range []struct{ parent, state, want string }{
		{"", state, ""},
		{"nonsense", state, ""},
		{first[:54], "", ""},
		{first + "-more", "", ""},
		{first + "," + second, "", ""},
		{"ff" + first[2:], "", ""},
		{strings.Replace(first, traceID, strings.Repeat("0", 32), 1), "", ""},
		{"01" + first[2:] + "-of-a-later-version", "", first},
		{first, "Not valid, é", first},
		{first, "a=1 , b=2", first + " a=1,b=2"},
		{first, long + ",c=" + strings.Repeat("3", 250), first + " " + long},
	} {
		client.Send(servertest.Saying{Text: "hello", Webhook: hook.URL}, "traceparent", c.parent, "tracestate", c.state).Must()
		assert.Equal(t, c.parent+" "+c.state, traceIn(hook.Next().Header), c.want)
	}
}
