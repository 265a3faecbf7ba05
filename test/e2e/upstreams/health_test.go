package upstreams

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func (f *front) consoleOverview(t *testing.T) string {
	browser := &http.Client{Jar: assert.Must(cookiejar.New(nil))}
	response, err := browser.PostForm(f.AdminURL+"/console/sign-in", url.Values{"token": {servertest.AdminToken}})
	assert.NoError(t, err)
	defer response.Body.Close()
	return string(assert.Must(io.ReadAll(response.Body)))
}

func TestAnUpstreamThatIsDownShowsEverywhere(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	m := startMock(t, card03, func(c call) bool { return down.Load() && c.fail(http.StatusBadGateway, "") })
	f := startFront(t, m.URL+"?code=in-the-query")
	shown := func() string {
		return f.admin(t, "status") + servertest.Do(t, http.MethodGet, f.AdminURL+"/metrics", servertest.AdminToken, "").Body + f.consoleOverview(t)
	}
	gauge := `a2apush_upstream_up{upstream="` + m.URL + `"} `
	assert.Contains(t, "while up", shown(), m.URL+" is up (JSON-RPC 0.3, streaming)", gauge+"1", `<span class="badge good">up</span>`)

	down.Store(true) // No message is sent, so only asking can find out.
	servertest.Eventually(t, "it is down", func() bool {
		return !servertest.Do(t, http.MethodGet, f.AdminURL+"/admin/v1/overview", servertest.AdminToken, "").Get("upstreams.0.up").Bool()
	})
	text := shown()
	assert.Contains(t, "while down", text, m.URL+" is down since", "it answered HTTP 502", gauge+"0", "The upstream agent is down")
	assert.Lacks(t, "while down", text, "in-the-query")

	down.Store(false)
	f.play(t, m, wellBehaved, goodOutcome)
	assert.Contains(t, "once it is back", shown(), gauge+"1")
}

func TestCheck(t *testing.T) {
	t.Parallel()
	t.Run("sends a message only when asked", func(t *testing.T) {
		m := startMock(t, cardWith(offering("/rpc", "JSONRPC", "1.0")), only03)
		m.set("hi", script{body: sse(message("m", text("a")), message("m", text(`b\u001b[2J`)))})
		assert.Contains(t, "report", binarytest.Run(t, "check", m.URL).Must().Stdout, "Mock", "JSON-RPC 0.3", "does not answer in the version", "It can be fronted")
		_, calls := m.ran("")
		assert.Lacks(t, "calls", strings.ToLower(calls), "message")
		report := binarytest.Run(t, "check", m.URL, "--send", "hi").Must().Stdout
		assert.Contains(t, "report", report, "ab", "several messages")
		assert.Lacks(t, "report", report, "\x1b")
	})
	t.Run("official agents have no deviation", func(t *testing.T) {
		for binding, name := range map[agents.Binding]string{agents.JSONRPC: "JSON-RPC 1.0", agents.REST: "HTTP+JSON 1.0", agents.GRPC: "gRPC 1.0"} {
			agent := agents.Start(t, agents.Options{Binding: binding, Streaming: true, Header: http.Header{"X-Key": {"k"}}})
			report := gjson.Parse(binarytest.Run(t, "check", agent.URL, "--header", "X-Key: k", "--send", "hi", "--json").Must().Stdout)
			assert.Equal(t, "report", report.Get("[frontable,interface,result.output,deviations]|@ugly").Raw, `[true,"`+name+`","echo: hi"]`)
			refused := binarytest.Run(t, "check", agent.URL)
			assert.Equal(t, "exit code without the key", refused.Code, 1)
			assert.Contains(t, "complaint", refused.Stderr, "refused the credential")
		}
	})
	t.Run("a task that outlasts the check is canceled", func(t *testing.T) {
		m := startMock(t, card03, nil)
		m.set("hi", script{body: sse(task("working", "")), stored: task("working", "")})
		check := binarytest.Command{Args: []string{"check", m.URL, "--send", "hi"}}.Start(t)
		calls := func() string {
			_, calls := m.ran("")
			return calls
		}
		servertest.Eventually(t, "the task is followed", func() bool { return strings.Contains(calls(), "resubscribe") })
		check.Signal(syscall.SIGINT)
		servertest.Eventually(t, "it is canceled", func() bool { return strings.Contains(calls(), "tasks/cancel") })
	})
	t.Run("an agent that crashes", func(t *testing.T) {
		m := startMock(t, card03, func(c call) bool { return c.refuse(-32603, "the model's key is not set") })
		assert.Contains(t, "report", binarytest.Run(t, "check", m.URL).Stdout, "it may fail on messages too")
		result := binarytest.Run(t, "check", m.URL, "--send", "hi")
		assert.Equal(t, "exit code", result.Code, 1)
		assert.Contains(t, "report", result.Stdout, "the model's key is not set")
	})
	t.Run("a card with the wrong path", func(t *testing.T) {
		routes := http.NewServeMux()
		routes.Handle(cardPath, startMock(t, card03, nil))
		routes.Handle("POST /real", startMock(t, card03, nil))
		m := httptest.NewServer(routes)
		defer m.Close()
		assert.Contains(t, "complaint", binarytest.Run(t, "check", m.URL).Stderr, "HTTP 404", "give the right one")
		binarytest.Run(t, "check", m.URL+"/real").Must()
	})
	t.Run("an agent that is not there", func(t *testing.T) {
		m := startMock(t, card03, nil)
		m.stop()
		result := binarytest.Run(t, "check", m.URL)
		assert.Equal(t, "exit code", result.Code, 1)
		assert.Contains(t, "complaint", result.Stderr, "cannot be fronted: it cannot be reached")
	})
}
