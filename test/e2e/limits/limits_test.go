package limits

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/hosted"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/jsonrpc"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// hosting starts a server that runs the scripted agent, and gives it one caller.
func hosting(t *testing.T, options a2apush.Options) (*servertest.Server, servertest.Agent) {
	options.Executor = agents.NewExecutor(0)
	s := servertest.Start(t, options)
	return s, s.NewAgent("caller")
}

// webhookOf returns an agent's newest webhook as the admin API shows it.
func webhookOf(s *servertest.Server, agent servertest.Agent) gjson.Result {
	return s.Admin(http.MethodGet, "/admin/v1/webhooks?agent="+agent.ID, "").Must().Get("webhooks.0")
}

// wantRefusal checks the HTTP status, and that the error's message names the limit.
func wantRefusal(t *testing.T, answer servertest.Answer, status int, limit string) {
	t.Helper()
	if answer.Status != status || !strings.Contains(answer.Get("error.message").String(), limit) {
		t.Errorf("got %d %.300s, want %d and a message with %q", answer.Status, answer.Body, status, limit)
	}
}

func TestSizesUpToTheLimitPassAndOneMoreIsRefused(t *testing.T) {
	t.Parallel()
	s, agent := hosting(t, a2apush.Options{})
	client := s.A2A(t, agent.Token, servertest.V1)
	list := client.Request("ListTasks", "{}")
	padded := func(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }
	array := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	nested := func(depth int) servertest.Answer {
		metadata := strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
		return client.Call("SendMessage", `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"}],"metadata":`+metadata+`}}`)
	}
	for name, c := range map[string]struct {
		limit, status int
		try           func(size int) servertest.Answer
	}{
		"JSON-RPC body": {32 << 20, 413, func(size int) servertest.Answer { return client.Post(padded(list, size)) }},
		"REST body": {httpapi.MaxBody, 413, func(size int) servertest.Answer {
			return s.Do(http.MethodPut, "/v1/presence", agent.Token, padded(`{"presence":"away"}`, size))
		}},
		"depth":          {wire.MaxDepth, 200, nested},
		"JSON-RPC batch": {jsonrpc.MaxBatch, 200, func(size int) servertest.Answer { return client.Post(array(list, size)) }},
		"batch of changes": {1000, 400, func(size int) servertest.Answer {
			return s.Admin(http.MethodPost, "/admin/v1/changes", `{"changes":`+array(`{"agent_id":"`+agent.ID+`","type":"note"}`, size)+`}`)
		}},
	} {
		t.Log(name)
		c.try(c.limit).Must()
		wantRefusal(t, c.try(c.limit+1), c.status, fmt.Sprint(c.limit))
	}
	if abyss := nested(1_000_000); !abyss.Get("error").Exists() {
		t.Errorf("a million levels: got %d %.300s", abyss.Status, abyss.Body)
	}

	task := client.Send(servertest.Saying{Text: "hi"}).TaskID()
	config := func(n int) servertest.Answer {
		return client.SetConfig(task, fmt.Sprintf(`"id":"%d","url":%q`, n, servertest.NewWebhook(t).URL))
	}
	for n := range hosted.MaxConfigs {
		config(n).Must()
	}
	wantRefusal(t, config(hosted.MaxConfigs), 200, fmt.Sprint(hosted.MaxConfigs))
}

func TestASlowRequestIsCutOffAndAQuietStreamIsNot(t *testing.T) {
	t.Parallel()
	upstream := agents.Start(t, agents.Options{Streaming: true})
	s := binarytest.Serve(t, "--header-timeout", "500ms", "--read-timeout", "1s", "--upstream", upstream.URL)
	agent := servertest.AgentOf(s.Admin(t, http.MethodPost, "/admin/v1/agents", `{"name":"caller"}`).Must().Result)
	stream := servertest.A2AClient{T: t, Endpoint: s.URL + "/a2a", Token: agent.Token, Version: servertest.V1}.SendStreaming(servertest.Saying{Text: agents.Hold})
	stream.Until("=before")

	const head = "POST /a2a HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
	for _, c := range []struct{ name, sent, answer string }{
		{"a header that stops", head, ""},
		{"a body that stops", head + "Content-Length: 100\r\n\r\n{", "the body did not arrive whole"},
		{"a large body that stops", head + "Authorization: Bearer " + agent.Token + "\r\nContent-Length: 900000\r\n\r\n" + strings.Repeat(" ", 500_000), "the body did not arrive whole"},
		{"a body that is declared too large, and never sent", head + "Content-Length: 1000000000\r\n\r\n", "HTTP/1.1 413"},
		{"a header that is too large", head + "X: " + strings.Repeat("x", 2<<20), "HTTP/1.1 431"},
	} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		assert.NoError(t, err)
		assert.NoError(t, connection.SetDeadline(time.Now().Add(servertest.Patience)))
		go func() { _, _ = io.WriteString(connection, c.sent) }() // the server may hang up first
		answer, err := io.ReadAll(connection)
		if os.IsTimeout(err) || !strings.Contains(string(answer), c.answer) {
			t.Errorf("%s: got %.300q and %v, want %q and the connection's end", c.name, answer, err, c.answer)
		}
		assert.NoError(t, connection.Close())
	}

	upstream.Release()
	if rest := stream.Rest(); rest != "+after, completed" {
		t.Errorf("the stream went on with %q", rest)
	}
}

func TestOneAgentsLimitsLeaveOthersAlone(t *testing.T) {
	t.Parallel()
	s, agent := hosting(t, a2apush.Options{Limits: a2apush.Limits{OpenTasks: 3, Streams: 2}})
	client, other := s.A2A(t, agent.Token, servertest.V1), s.A2A(t, s.NewAgent("other").Token, servertest.V1)
	ask := servertest.Saying{Text: agents.Ask}
	first, second := client.Send(ask).TaskID(), client.Send(ask).TaskID()
	client.Send(ask).Must()
	wantRefusal(t, client.Send(ask), 200, "3 unfinished tasks")

	streams := []*servertest.TaskStream{client.Subscribe(first), client.Subscribe(first)}
	wantRefusal(t, client.OnTask("SubscribeToTask", second), 200, "2 open streams")
	wantRefusal(t, s.Do(http.MethodGet, "/v1/events", agent.Token, ""), 429, "2 open streams")
	other.Subscribe(other.Send(ask).TaskID()).Next()

	client.OnTask("CancelTask", first).Must()
	for _, stream := range streams {
		stream.Rest()
	}
	client.Subscribe(client.Send(ask).TaskID()).Next()
}

func TestARequestPastTheRateIsToldWhenToRetry(t *testing.T) {
	t.Parallel()
	s, agent := hosting(t, a2apush.Options{Limits: a2apush.Limits{RequestsPerSecond: 2}})
	identity := func(token string) servertest.Answer { return s.Do(http.MethodGet, "/v1/identity", token, "") }
	var refusal servertest.Answer
	servertest.Eventually(t, "a request is refused", func() bool {
		refusal = identity(agent.Token)
		return refusal.Status != http.StatusOK
	})
	wantRefusal(t, refusal, 429, "2 requests a second")
	if refusal.Header.Get("Retry-After") != "1" {
		t.Errorf("got Retry-After %q", refusal.Header.Get("Retry-After"))
	}
	identity(s.NewAgent("other").Token).Must()
	servertest.Eventually(t, "the token works again", func() bool { return identity(agent.Token).Status == http.StatusOK })
}

func TestOnOverflowTheOldestEventsBecomeDeadLetters(t *testing.T) {
	t.Parallel()
	s, agent := hosting(t, a2apush.Options{Limits: a2apush.Limits{WaitingEvents: 5}})
	hook := servertest.NewWebhook(t)
	s.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/pause", "").Must()
	s.A2A(t, agent.Token, servertest.V1).Send(servertest.Saying{Text: agents.Updates(5), Webhook: hook.URL}).Must()
	webhook := webhookOf(s, agent).Get("id").String()
	letters := s.Admin(http.MethodGet, "/admin/v1/dead-letters?webhook="+webhook, "").Must()
	if got := letters.Get("deadLetters.#.[sequence,reason]").Raw; got != `[[3,"overflow"],[2,"overflow"],[1,"overflow"]]` {
		t.Errorf("got the dead letters %s", got)
	}
	replay := func() servertest.Answer { return s.Admin(http.MethodPost, "/admin/v1/webhooks/"+webhook+"/replay", "") }
	wantRefusal(t, replay(), 429, "5 waiting events")

	s.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/resume", "").Must()
	if got := hook.Until("completed"); got != "working(2), working(3), working(4), working(5), completed" {
		t.Errorf("got %s", got)
	}
	servertest.Eventually(t, "there is room to replay", func() bool { return replay().Status == http.StatusOK })
	if got := hook.Until("working(1)"); got != "task submitted, working, working(1)" {
		t.Errorf("replayed %s", got)
	}
}

// The healthy webhook shares its agent, host and port with those that hang, which is the worst case.
func TestAThousandHangingWebhooksDoNotDelayAHealthyOne(t *testing.T) {
	const hanging = 1000
	s, agent := hosting(t, a2apush.Options{})
	var begun, ended, healthy atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/healthy" {
			healthy.Add(1)
			return
		}
		begun.Add(1)
		<-r.Context().Done()
		ended.Add(1)
	}))
	defer receiver.Close()
	defer receiver.CloseClientConnections()
	defer s.Stop()

	client, owner := s.A2A(t, agent.Token, servertest.V1), "/admin/v1/agents/"+agent.ID
	s.Admin(http.MethodPost, owner+"/pause", "").Must() // so that all begin at once, however slow the machine
	send := client.Request("SendMessage", client.Params(servertest.Saying{Text: "hi", Webhook: receiver.URL + "/hanging"}))
	for range hanging / jsonrpc.MaxBatch {
		client.Post("[" + strings.Repeat(send+",", jsonrpc.MaxBatch-1) + send + "]").Must()
	}
	s.Admin(http.MethodPost, owner+"/resume", "").Must()
	servertest.Eventually(t, "all of them hang", func() bool { return begun.Load() >= hanging })

	client.Send(servertest.Saying{Text: agents.Updates(20), Webhook: receiver.URL + "/healthy"}).Must()
	servertest.Eventually(t, "the healthy webhook has every event", func() bool { return healthy.Load() == 23 })
	if n := ended.Load(); n > 0 {
		t.Errorf("the healthy webhook was served only after %d of the others had timed out", n)
	}
}
