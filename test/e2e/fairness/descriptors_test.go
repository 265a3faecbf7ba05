package fairness

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

const descriptors = 256

// cramped is a relay with few file descriptors, and an agent that tries to take them all.
type cramped struct {
	*binarytest.Server
	t   *testing.T
	hog servertest.A2AClient
}

func serveCramped(t *testing.T) cramped {
	t.Parallel()
	// The command line is "sh serve FLAGS", so the shell runs the script of that name.
	dir, script := t.TempDir(), fmt.Appendf(nil, "ulimit -n %d\nexec %q serve \"$@\"\n", descriptors, binarytest.Path(t))
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "serve"), script, 0o600))
	upstream := agents.Start(t, agents.Options{Streaming: true, Pause: 1})
	c := cramped{t: t, Server: binarytest.Command{Binary: "/bin/sh", Dir: dir, Args: []string{"--upstream", upstream.URL}}.Serve(t)}
	c.hog = c.newAgent("hog")
	return c
}

func (c cramped) newAgent(name string) servertest.A2AClient {
	token := c.Admin(c.t, http.MethodPost, "/admin/v1/agents", `{"name":"`+name+`"}`).Must().Get("token").String()
	return servertest.A2AClient{T: c.t, Endpoint: c.URL + "/a2a", Token: token, Version: servertest.V1}
}

// callAnew makes a call on a new connection, which stays open, and returns the answer's head.
func (c cramped) callAnew(client servertest.A2AClient, method, params string) *http.Response {
	body := client.Request(method, params)
	const head = "POST /a2a HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nA2A-Version: 1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
	return assert.Must(http.ReadResponse(bufio.NewReader(dial(c.t, c.URL, fmt.Sprintf(head, client.Token, len(body))+body)), nil))
}

// expectServed has an agent send on a new connection, and waits for the end of its task by webhook.
func (c cramped) expectServed(client servertest.A2AClient) {
	hook := servertest.NewWebhook(c.t)
	answer := c.callAnew(client, "SendMessage", client.Params(say{Text: "hello", Webhook: hook.URL}))
	defer answer.Body.Close()
	assert.Contains(c.t, "the answer", string(assert.Must(io.ReadAll(answer.Body))), "echo: hello")
	hook.Until("completed")
	assert.Lacks(c.t, "the log", c.Stderr(), "too many open files", "overloaded")
}

func TestHangingWebhooksLeaveDescriptorsForEveryoneElse(t *testing.T) {
	c := serveCramped(t)
	hanging := servertest.NewWebhook(t)
	hanging.OnPush(func(http.ResponseWriter, servertest.Push) { <-t.Context().Done() })
	for range descriptors {
		c.hog.Send(say{Text: agents.Updates(0), Webhook: hanging.URL}).Must()
	}
	c.expectServed(c.newAgent("neighbour"))
	c.expectServed(c.hog)
}

func TestOpenTasksAndStreamsLeaveDescriptorsForOtherAgents(t *testing.T) {
	c := serveCramped(t)
	id := c.hog.Send(say{Text: agents.Hold, NoWait: true}).TaskID()
	var refusal servertest.Answer
	for i := 0; i < descriptors && refusal.Code() == 0; i++ {
		refusal = c.hog.Send(say{Text: agents.Hold, NoWait: true})
	}
	assert.Contains(t, "the refusal of a task", refusal.Body, "connections to upstream agents", "ulimit -n")
	neighbour := c.newAgent("neighbour")
	c.expectServed(neighbour)

	// What other uses take afterwards must not shut the neighbour out of the upstream.
	for range descriptors / 8 {
		dial(t, c.URL, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
	}
	var refused []byte
	for i := 0; i < descriptors && refused == nil; i++ {
		answer := c.callAnew(c.hog, "SubscribeToTask", `{"id":"`+id+`"}`) //nolint:bodyclose // The stream stays open until the test ends.
		if answer.Header.Get("Content-Type") != "text/event-stream" {
			refused = assert.Must(io.ReadAll(answer.Body))
		}
	}
	assert.Contains(t, "the refusal of a stream", string(refused), "connections in use by one agent", "ulimit -n")
	c.expectServed(neighbour)
}
