package frontdoor

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func statusFor(server *servertest.Server, token string) int {
	return server.RPC("/a2a", token, "ListTasks", "{}").Status
}

func TestBadJWTsAreRefusedAndStoreNothing(t *testing.T) {
	t.Parallel()
	id := startIssuer(t)
	server := start(t, a2apush.Options{Callers: id.callers("oidc")})
	encode, payload := base64.RawURLEncoding.EncodeToString, id.payload("ada", nil)
	public := assert.Must(x509.MarshalPKIXPublicKey(&id.key.Load().PublicKey))
	for what, token := range map[string]string{
		"none":           "",
		"expired":        id.token("ada", claims{"exp": time.Now().Add(-time.Minute).Unix()}),
		"no expiry":      id.token("ada", claims{"exp": nil}),
		"not yet valid":  id.token("ada", claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"wrong audience": id.token("ada", claims{"aud": "others"}),
		"wrong issuer":   id.token("ada", claims{"iss": id.url + "/other"}),
		"no subject":     id.token("", nil),
		"unsigned":       encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".",
		"HMAC":           string(assert.Must(jws.Sign(payload, jws.WithKey(jwa.HS256, public)))),
		"another key":    string(assert.Must(jws.Sign(payload, jws.WithKey(jwa.ES256, newKey())))),
	} {
		assert.Equal(t, what, statusFor(server, token), http.StatusUnauthorized)
		assert.Equal(t, what+" over HTTP+JSON", server.Do("GET", "/a2a/rest/tasks", token, "").Status, http.StatusUnauthorized)
	}
	assert.Equal(t, "agents", server.Admin("GET", "/admin/v1/agents", "").Must().Get("agents.#").Int(), 0)
	assert.Equal(t, "a good one", statusFor(server, id.token("ada", claims{"aud": []string{"others", audience}})), http.StatusOK)
}

func TestAJWTThatWasAcceptedStillExpires(t *testing.T) {
	t.Parallel()
	id := startIssuer(t)
	server := start(t, a2apush.Options{Callers: id.callers("oidc")})
	token := id.token("ada", claims{"exp": time.Now().Add(2 * time.Minute).Unix()})
	for range 2 {
		assert.Equal(t, "in time", statusFor(server, token), http.StatusOK)
	}
	server.Clock.Advance(2 * time.Minute)
	assert.Equal(t, "too late", statusFor(server, token), http.StatusUnauthorized)
}

func TestAnIssuerThatIsDownFailsClosedAndCachedKeysServe(t *testing.T) {
	t.Parallel()
	id := startIssuer(t)
	id.down.Store(true)
	server := start(t, a2apush.Options{Callers: id.callers("oidc")})
	first := id.token("ada", nil)
	assert.Equal(t, "with no keys", statusFor(server, first), http.StatusServiceUnavailable)

	step := func(down bool, wait time.Duration) {
		id.down.Store(down)
		server.Clock.Advance(wait)
	}
	step(false, time.Second)
	assert.Equal(t, "once it is up", statusFor(server, first), http.StatusOK)
	step(true, 10*time.Minute)
	id.key.Store(newKey())
	assert.Equal(t, "a new key in an outage", statusFor(server, id.token("ada", nil)), http.StatusUnauthorized)
	assert.Equal(t, "a cached key in an outage", statusFor(server, first), http.StatusOK)
	step(false, time.Second)
	servertest.Eventually(t, "the withdrawn key is refused", func() bool { return statusFor(server, first) == http.StatusUnauthorized })
	assert.Equal(t, "the new key", statusFor(server, id.token("ada", nil)), http.StatusOK)
}

func TestAdmittedCallersAreAgents(t *testing.T) {
	t.Parallel()
	id := startIssuer(t)
	for mode, c := range map[string]struct {
		options a2apush.Options
		token   func() string
	}{
		"oidc": {a2apush.Options{Callers: id.callers("OIDC ")}, func() string { return id.token("ada@example.com", nil) }},
		"library": {a2apush.Options{Authenticate: func(r *http.Request) (*a2asrv.User, error) {
			return &a2asrv.User{Name: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}, nil
		}}, func() string { return "ada@example.com" }},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c.options.Executor, c.options.Limits.RequestsPerSecond = agents.NewExecutor(0), 5
			server, hook := start(t, c.options), servertest.NewWebhook(t)
			task := connect(t, server.URL, "GRPC 1.0", bearer(c.token())).send(saying(agents.Ask, ""))
			agent := server.Admin("GET", "/admin/v1/agents", "").Must().Get("agents.0")
			agentID := agent.Get("agent_id").Str
			assert.Equal(t, "the agent", agent.Get("name").Str+" "+agentID, "ada@example.com "+db.AgentOf(string(task.ID)))
			if mode == "library" {
				assert.Equal(t, "the id of its stored tasks", agentID, db.AgentIDFor("ada@example.com"))
			}
			assert.Contains(t, "the log", server.Log(), "name=ada@example.com")
			server.Admin("GET", "/admin/v1/agents/"+agentID, "").Must()

			server.Admin("POST", "/admin/v1/agents/"+agentID+"/pause", "").Must()
			server.A2A(t, c.token(), servertest.V1).Send(servertest.Saying{Text: "go on", TaskID: string(task.ID), Webhook: hook.URL}).Must()
			hook.ExpectNoMore(server)
			server.Admin("POST", "/admin/v1/agents/"+agentID+"/resume", "").Must()
			awaitState(hook, "completed")

			server.Admin("DELETE", "/admin/v1/agents/"+agentID, "").Must()
			assert.Equal(t, "after deletion", server.A2A(t, c.token(), servertest.V1).OnTask("GetTask", string(task.ID)).Code(), -32001)
			servertest.Eventually(t, "it is limited", func() bool {
				return server.Do("GET", "/a2a/rest/tasks", c.token(), "").Status == http.StatusTooManyRequests
			})
		})
	}
}

func TestRegistrationAndModes(t *testing.T) {
	t.Parallel()
	id := startIssuer(t)
	closed := start(t, a2apush.Options{Callers: a2apush.Callers{Registration: "Closed"}})
	assert.Equal(t, "registering", closed.Do("POST", "/v1/agents/register", "", `{"name":"n"}`).Status, http.StatusForbidden)
	assert.Equal(t, "by skill", closed.Do("POST", "/a2a/rest/message:send", "",
		`{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"data":{"skill":"register_agent","name":"n"}}]}}`).Status, http.StatusUnauthorized)
	assert.Lacks(t, "the card", closed.Do("GET", "/.well-known/agent-card.json", "", "").Must().Body, "register_agent")
	assert.Equal(t, "the operator's agent", statusFor(closed, closed.NewAgent("made").Token), http.StatusOK)

	both := start(t, a2apush.Options{Callers: id.callers("oidc", "token")})
	assert.Contains(t, "the card", both.Do("GET", "/.well-known/agent-card.json", "", "").Must().Body, "register_agent", "openid-configuration")
	assert.Equal(t, "a token", statusFor(both, both.NewAgent("made").Token), http.StatusOK)
	assert.Equal(t, "a JWT", statusFor(both, id.token("ada", nil)), http.StatusOK)
	assert.Equal(t, "a JWT makes no token", both.Do("POST", "/v1/tools/create_token", id.token("ada", nil), "{}").Status, http.StatusUnauthorized)

	for says, callers := range map[string]a2apush.Callers{
		"--oidc-audience":     {Auth: []string{"oidc"}, OIDCIssuer: id.url},
		"needs --oidc-issuer": {Auth: []string{"oidc"}},
		"without --auth oidc": {OIDCIssuer: id.url},
		"must be one of":      {Auth: []string{"basic"}},
		"needs --auth token":  {Auth: []string{"oidc"}, Registration: "open"},
	} {
		if _, err := a2apush.New(t.Context(), a2apush.Options{Data: t.TempDir(), Callers: callers}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestEachKindOfKeyIsAccepted(t *testing.T) {
	t.Parallel()
	_, edwards, err := ed25519.GenerateKey(nil)
	assert.NoError(t, err)
	rsaKey := assert.Must(rsa.GenerateKey(nil, 2048))
	for algorithm, key := range map[jwa.SignatureAlgorithm]crypto.Signer{jwa.RS256: rsaKey, jwa.PS256: rsaKey, jwa.EdDSA: edwards} {
		id := &issuer{}
		documents := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			// One text serves as the discovery document and as the keys.
			fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%[1]q,"keys":[%s]}`, id.url, assert.Must(json.Marshal(assert.Must(jwk.FromRaw(key.Public())))))
		}))
		t.Cleanup(documents.Close)
		id.url = documents.URL
		token := assert.Must(jws.Sign(id.payload("ada", nil), jws.WithKey(algorithm, key)))
		assert.Equal(t, algorithm.String(), statusFor(start(t, a2apush.Options{Callers: id.callers("oidc")}), string(token)), http.StatusOK)
	}
}
