package fairness

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func dial(t *testing.T, url, sent string) net.Conn {
	connection := assert.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	t.Cleanup(func() { connection.Close() })
	assert.NoError(t, connection.SetDeadline(time.Now().Add(servertest.Patience)))
	assert.Must(io.WriteString(connection, sent))
	return connection
}

func TestALargeBodyIsRefusedUnreadUnlessItsCallerIsApproved(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{})
	pending := s.Do(http.MethodPost, "/v1/agents/register", "", `{"name":"Stranger"}`).Must().Get("token").String()
	for authorization, status := range map[string]string{"": "413", "Authorization: Bearer " + pending + "\r\n": "413", "Authorization: Bearer wrong\r\n": "401"} {
		head := "POST /a2a HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n" + authorization
		for _, unfinished := range []string{
			"Content-Length: 8000000\r\n\r\n{",
			"Transfer-Encoding: chunked\r\n\r\n800000\r\n" + strings.Repeat(" ", 400<<10),
		} {
			answer := assert.Must(bufio.NewReader(dial(t, s.URL, head+unfinished)).ReadString('\n'))
			assert.Contains(t, "the answer", answer, status)
		}
	}
}

func TestStrangersConnectionsMakeWayForCallers(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t)
	token := s.Admin(t, http.MethodPost, "/admin/v1/agents", `{"name":"caller"}`).Must().Get("token").String()
	identity := "GET /v1/identity HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + token + "\r\n\r\n"
	expectOK := func(connection net.Conn) {
		answer, err := http.ReadResponse(bufio.NewReader(connection), nil)
		assert.NoError(t, err)
		defer answer.Body.Close()
		defer answer.Body.Close()
		assert.Must(io.ReadAll(answer.Body))
		assert.Equal(t, "the status", answer.StatusCode, http.StatusOK)
	}
	known := dial(t, s.URL, identity)
	expectOK(known)

	const holds = "POST /a2a HTTP/1.1\r\nHost: x\r\nContent-Length: 60000\r\n\r\n{"
	first := dial(t, s.URL, holds)
	for range 450 {
		dial(t, s.URL, holds)
	}
	expectOK(dial(t, s.URL, identity))
	if _, err := io.ReadAll(first); os.IsTimeout(err) {
		t.Error("the oldest stranger's connection is still open")
	}
	assert.Must(io.WriteString(known, identity))
	expectOK(known)
}

func TestStrangersThatHaveHadTheirAnswerMakeWayFirst(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t)
	const head = "GET /healthz HTTP/1.1\r\nHost: x\r\n"
	statusOf := func(connection net.Conn) string { return assert.Must(bufio.NewReader(connection).ReadString('\n')) }
	slow := dial(t, s.URL, head)
	for range 450 {
		assert.Contains(t, "a stranger's answer", statusOf(dial(t, s.URL, head+"\r\n")), "200")
	}
	assert.Must(io.WriteString(slow, "\r\n"))
	assert.Contains(t, "the answer on the oldest connection", statusOf(slow), "200")
}

func TestAPageOnAnotherSiteCannotRegisterOrUseMCP(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{})
	token := s.NewAgent("Known").Token
	const whoami = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`
	for origin, want := range map[string]bool{s.URL: true, "https://evil.example": false, "null": false, "http://127.0.0.1:1": false} {
		for path, answer := range map[string]servertest.Answer{
			"register":                           s.Do(http.MethodPost, "/v1/agents/register", "", `{"name":"x"}`, "Origin", origin),
			"register with a made-up credential": s.Do(http.MethodPost, "/v1//agents/register/", "made-up", `{"name":"x"}`, "Origin", origin),
			"mcp":                                s.Do(http.MethodPost, "/mcp/", token, whoami, "Origin", origin),
		} {
			assert.Equal(t, origin+" may "+path, answer.Status != http.StatusForbidden, want)
		}
	}
	rebound := dial(t, s.URL, "POST /v1/agents/register HTTP/1.1\r\nHost: evil.example\r\nOrigin: http://evil.example\r\nContent-Length: 0\r\n\r\n")
	assert.Contains(t, "after DNS rebinding", assert.Must(bufio.NewReader(rebound).ReadString('\n')), "403")
	s.Do(http.MethodPost, "/v1/tools/whoami", token, "", "Origin", "https://app.example").Must()
}

func TestThePublicURLIsAnOwnOriginWithOrWithoutItsDefaultPort(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{PublicURL: "https://A2A.example:443"})
	for origin, want := range map[string]int{"https://a2a.example": 201, "http://a2a.example": 403, "https://a2a.example:8443": 403} {
		assert.Equal(t, origin, s.Do(http.MethodPost, "/v1/agents/register", "", `{"name":"x"}`, "Origin", origin).Status, want)
	}
}

func TestWrongAdminTokensAreLoggedAndSlowedAndTheRightOnePasses(t *testing.T) {
	t.Parallel()
	if _, err := a2apush.New(t.Context(), a2apush.Options{Data: t.TempDir(), AdminToken: strings.Repeat("a", 31)}); err == nil || !strings.Contains(err.Error(), "32 characters") {
		t.Errorf("a short token: %v", err)
	}
	s := servertest.Start(t, a2apush.Options{})
	var slowest time.Duration
	for guesses := 0; slowest < time.Second && guesses < 1000; guesses++ {
		began := time.Now()
		assert.Equal(t, "a guess", servertest.Do(t, http.MethodGet, s.AdminURL+"/admin/v1/overview", "hunter2", "").Status, http.StatusUnauthorized)
		slowest = time.Since(began)
	}
	assert.Equal(t, "a guess was kept waiting", slowest >= time.Second, true)
	s.Admin(http.MethodGet, "/admin/v1/overview", "").Must()
	assert.Contains(t, "the log", s.Log(), "wrong admin token")
	assert.Lacks(t, "the log", s.Log(), "hunter2")
}

func TestAWrongAdminTokenIsLoggedWithTheAddressBehindAProxy(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{TrustedProxies: []string{"127.0.0.1"}})
	servertest.Do(t, http.MethodGet, s.AdminURL+"/admin/v1/overview", "hunter2", "", "X-Forwarded-For", "203.0.113.1")
	servertest.Do(t, http.MethodPost, s.AdminURL+"/console/sign-in", "", "token=hunter2",
		"X-Forwarded-For", "203.0.113.2", "Content-Type", "application/x-www-form-urlencoded")
	assert.Contains(t, "the log", s.Log(), `address=203.0.113.1 route="GET /admin/v1/overview"`, `address=203.0.113.2 route="POST /console/sign-in"`)
}
