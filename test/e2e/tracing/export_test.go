package tracing

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func callerOf(t *testing.T, server *binarytest.Server) servertest.A2AClient {
	agent := servertest.AgentOf(server.Admin(t, http.MethodPost, "/admin/v1/agents", `{"name":"caller","card_url":"http://127.0.0.1/card"}`).Must().Result)
	return servertest.A2AClient{T: t, Endpoint: server.URL + "/a2a", Token: agent.Token, Version: servertest.V1}
}

func TestACollectorGetsOneTraceFromAMessageToItsRetriedPush(t *testing.T) {
	t.Parallel()
	c := startCollector(t)
	agent := agents.Start(t, agents.Options{Streaming: true, Pause: 1, Header: http.Header{"X-Key": {"hush-upstream"}}})
	hook := servertest.NewWebhook(t)
	hook.AnswerWith(http.StatusServiceUnavailable)
	// Only the flush at the end exports. The retry is a quarter of an hour away, so the first process cannot make it.
	server := binarytest.Command{
		Args: []string{"--upstream", agent.URL, "--upstream-header", "X-Key: hush-upstream", "--push-events", "final", "--retry-scale", "1000"},
		Env:  []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.httpURL, "OTEL_EXPORTER_OTLP_HEADERS=x-api-key=hush-collector", "OTEL_BSP_SCHEDULE_DELAY=3600000"},
	}.Serve(t)
	client := callerOf(t, server)
	task := client.Send(servertest.Saying{Text: "hush-text", Webhook: hook.URL + "/hush-path?key=hush-query"}, "traceparent", first, "tracestate", state).TaskID()
	refused := hook.Next()
	server.Stop().Must()
	hook.OnPush(nil)
	assert.NoError(t, server.Restart())
	webhook := server.Admin(t, http.MethodGet, "/admin/v1/webhooks", "").Must().Get("webhooks.0.id").Str
	server.Admin(t, http.MethodPost, "/admin/v1/webhooks/"+webhook+"/replay", "").Must() // This brings the retry forward.
	accepted := hook.Next()
	server.Stop().Must()

	requests, calls, pushes := c.named("SendMessage"), c.named("upstream SendStreamingMessage"), c.named("push")
	if len(requests) != 1 || len(calls) != 1 || len(pushes) != 2 {
		t.Fatalf("the spans are %+v", c.named(""))
	}
	assert.Equal(t, "the request's parent", requests[0].trace+requests[0].parent, traceID+callerSpan)
	for _, child := range []span{calls[0], pushes[0], pushes[1]} {
		assert.Equal(t, "the parent of "+child.name, child.trace+child.parent, traceID+requests[0].id)
		assert.Equal(t, "the service", child.attributes["service.name"], "a2apush")
	}
	assert.Equal(t, "the upstream's headers", tracesOfMessages(agent), []string{calls[0].header() + " " + state})
	for i, push := range []servertest.Push{refused, accepted} {
		assert.Equal(t, "the push's headers", traceIn(push.Header), pushes[i].header()+" "+state)
		got := pushes[i].attributes
		assert.Equal(t, "the attempt", []string{got["a2apush.task.id"], got["a2apush.event.id"], got["a2apush.attempt"], got["http.response.status_code"]},
			[]string{task, refused.Header.Get("X-Push-Event-Id"), push.Header.Get("X-Push-Attempt"), []string{"503", "200"}[i]})
	}
	assert.Equal(t, "the failures", []bool{requests[0].failed, calls[0].failed, pushes[0].failed, pushes[1].failed}, []bool{false, false, true, false})
	raw, keys := c.received()
	assert.Equal(t, "the collector's key", keys, []string{"hush-collector"})
	assert.Lacks(t, "the spans", raw, "hush", "/hook", client.Token, servertest.WebhookToken, servertest.AdminToken, accepted.Header.Get("X-DoubleAgent-Signature"))
}

func TestTheStandardVariablesSteerTheExport(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		env []string
		// service is that of the request's span, and empty if none is exported.
		service, logged string
	}{
		"gRPC": {env: []string{
			"OTEL_EXPORTER_OTLP_PROTOCOL=GRPC ", "OTEL_EXPORTER_OTLP_ENDPOINT=GRPC_ADDRESS", "OTEL_EXPORTER_OTLP_INSECURE=true",
			"OTEL_SERVICE_NAME=door", "OTEL_RESOURCE_ATTRIBUTES=team=blue",
		}, service: "door blue"},
		"the variable for traces": {env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=HTTP_URL/wrong", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=HTTP_URL/v1/traces"}, service: "a2apush"},
		"JSON":                    {env: []string{"OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_ENDPOINT=HTTP_URL/json"}, service: "a2apush"},
		"a header that is broken": {env: []string{"OTEL_EXPORTER_OTLP_HEADERS=x-api-key=hush%zz"}, service: "a2apush", logged: "OTEL_ variable cannot be used"},
		"a sampler":               {env: []string{"OTEL_TRACES_SAMPLER=traceidratio", "OTEL_TRACES_SAMPLER_ARG=0"}},
		"disabled":                {env: []string{"OTEL_SDK_DISABLED=TRUE"}},
		"no exporter":             {env: []string{"OTEL_TRACES_EXPORTER=none"}},
		"another exporter":        {env: []string{"OTEL_TRACES_EXPORTER=zipkin"}, logged: "must be otlp or none"},
		"another protocol":        {env: []string{"OTEL_EXPORTER_OTLP_PROTOCOL=thrift"}, logged: "OTEL_EXPORTER_OTLP_PROTOCOL must be"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCollector(t)
			env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.httpURL + "/"}
			for _, entry := range test.env {
				env = append(env, strings.NewReplacer("GRPC_ADDRESS", strings.TrimPrefix(c.grpcURL, "http://"), "HTTP_URL", c.httpURL).Replace(entry))
			}
			server := binarytest.Command{Env: env}.Serve(t)
			servertest.Do(t, http.MethodGet, server.URL+"/healthz", "", "").Must()
			servertest.Do(t, http.MethodGet, server.URL+"/.well-known/agent-card.json", "", "").Must()
			log := server.Stop().Must().Stderr
			var services []string
			for _, s := range c.named("") {
				services = append(services, strings.TrimSpace(s.attributes["service.name"]+" "+s.attributes["team"]))
			}
			assert.Equal(t, "the spans' services", strings.Join(services, ","), test.service)
			assert.Equal(t, "a warning in "+log, strings.Contains(log, "WARN"), test.logged != "")
			assert.Contains(t, "the log", log, test.logged)
			assert.Lacks(t, "the log", log, "hush")
		})
	}
}

func TestAFailingCollectorHoldsNothingUpAndIsLoggedOnce(t *testing.T) {
	t.Parallel()
	const refusals = 5
	var exports atomic.Int64
	testOver := make(chan struct{})
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if exports.Add(1) > refusals {
			<-testOver
		}
		http.Error(w, "no such key: "+r.Header.Get("X-Api-Key"), http.StatusUnauthorized)
	}))
	defer failing.Close()
	defer close(testOver)
	server := binarytest.Command{Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + failing.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-api-key=hush-collector", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
		"OTEL_BSP_SCHEDULE_DELAY=1", "OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
	}}.Serve(t)
	client := callerOf(t, server)
	servertest.Eventually(t, "the collector hangs", func() bool {
		client.Call("ListTasks", "{}").Must()
		return exports.Load() > refusals
	})
	for range 20 { // These are more than the queue of spans holds.
		client.Call("ListTasks", "{}").Must()
	}
	log := server.Stop().Must().Stderr
	assert.Equal(t, "the complaints in "+log, strings.Count(log, "tracing failed"), 1)
	assert.Contains(t, "the log", log, "no such key: [hidden]", "did not take the last spans")
}

func TestTheLibraryRecordsWithItsProviderAndKeepsSecretsOut(t *testing.T) {
	t.Parallel()
	recorder, hook := tracetest.NewSpanRecorder(), servertest.NewWebhook(t)
	agent := agents.Start(t, agents.Options{Streaming: true, Pause: time.Millisecond, Header: http.Header{"Authorization": {"Bearer hush-forwarded"}}})
	server := servertest.Start(t, a2apush.Options{
		TracerProvider: trace.NewTracerProvider(trace.WithSpanProcessor(recorder)), PushEvents: "states",
		Upstream: agent.URL + "?api-version=hush-query", Callers: a2apush.Callers{Auth: []string{"upstream"}},
	})
	hook.OnPush(func(w http.ResponseWriter, push servertest.Push) { fmt.Fprint(w, push.Header) })
	client := server.A2A(t, "hush-forwarded", servertest.V1)
	client.Send(servertest.Saying{Text: agents.Hold, NoWait: true, Webhook: hook.URL + "?key=hush"}).Must()
	hook.Until("working")
	client.Send(servertest.Saying{Text: "hello", Webhook: strings.Replace(hook.URL, "//", "//ada:hush@", 1)})
	client.Post(`[` + client.Request("hush-method", "{}") + `,` + client.Request("GetTask", `{"id":"hush-id"}`) + `]`)
	server.A2A(t, "hush-wrong", servertest.V1).Call("ListTasks", "{}")
	server.Do(http.MethodGet, "/a2a/rest/tasks/hush-id?key=hush", "hush-forwarded", "")
	server.Do("hush", "/hush", "", "")
	server.Stop()
	server = server.Another()
	agent.Release()
	hook.Until("completed")
	server.Stop()

	var all string
	byTrace := map[string]string{}
	for _, s := range recorder.Ended() {
		all += fmt.Sprintln(s.Name(), s.Attributes(), s.Status(), s.Events())
		byTrace[s.SpanContext().TraceID().String()] += "<" + s.Name() + ">"
	}
	assert.Lacks(t, "the spans", all, "hush", "/hook", servertest.WebhookToken)
	assert.Contains(t, "the spans", all, "\nbatch ", "\nGetTask ", "\nHTTP ", "{Error -32001}")
	for _, push := range hook.Pushes() {
		id := strings.Split(push.Header.Get("traceparent"), "-")[1]
		assert.Contains(t, "the trace of a caller who sent none", byTrace[id], "<SendMessage>", "<upstream SendStreamingMessage>", "<takeover>", "<push>")
	}
}

func TestTheLibraryLinksNoExporter(t *testing.T) {
	t.Parallel()
	linked := string(assert.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", "github.com/a2apush/a2apush").Output()))
	assert.Contains(t, "the packages", linked, "go.opentelemetry.io/otel/trace\n")
	assert.Lacks(t, "the packages", linked, "go.opentelemetry.io/otel/exporters", "go.opentelemetry.io/otel/sdk")
}
