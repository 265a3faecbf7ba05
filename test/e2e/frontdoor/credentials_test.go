package frontdoor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jwt"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

var upstreamDecides = a2apush.Callers{Auth: []string{"upstream"}}

func openStore(t *testing.T) store.Backend {
	backend := assert.Must(a2apush.OpenStore(t.Context(), a2apush.Options{Data: t.TempDir()}))
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	return backend
}

func contentsOf(t *testing.T, backend store.Backend) string {
	var all strings.Builder
	assert.NoError(t, backend.Dump(t.Context(), func(w store.Write) error {
		fmt.Fprintf(&all, "%s %s %s\n", w.Key.Owner, w.Key.Name, w.Value)
		return nil
	}))
	return all.String()
}

func TestATaskOutlivesItsCredentialWhichShowsNowhere(t *testing.T) {
	t.Parallel()
	id, backend, hook := startIssuer(t), openStore(t), servertest.NewWebhook(t)
	agent, other := withOIDC(t, id), withoutAuth(t)
	first := start(t, a2apush.Options{Backend: backend, Callers: upstreamDecides, Upstreams: []a2apush.Upstream{{URL: agent.url}, {Name: "other", URL: other.url}}})
	tokens := []credential{bearer(id.token("ada", nil)), bearer(id.token("ada", nil)), bearer(id.token("ada", nil))}
	task := connect(t, first.URL, bindings[0], tokens[0]).send(inBackground(agents.Hold, hook))
	awaitState(hook, "=before")
	connect(t, first.URL+"/agents/other", bindings[0], credential{}).send(saying("hello", ""))

	// The newest token is kept, and another node goes on with it.
	connect(t, first.URL, bindings[2], tokens[1]).get(task.ID)
	first.Stop()
	agent.revoke(tokens[0])
	asked := len(agent.Requests())
	second := first.Another()
	servertest.Eventually(t, "the task is followed again", func() bool { return len(agent.Requests()) >= asked+2 })
	assert.Equal(t, "the credential in use", agent.Requests()[asked].Header.Get("Authorization"), tokens[1].value)
	during := contentsOf(t, backend)

	agent.revoke(tokens[1])
	assert.Contains(t, "the pushed status", awaitState(hook, "auth-required").Body, "Make any request with a new one")
	agent.Release()
	connect(t, second.URL, bindings[0], tokens[2]).get(task.ID)
	awaitState(hook, "completed")
	assert.Equal(t, "the result", outcome(connect(t, second.URL, bindings[0], tokens[2]).get(task.ID)), "completed before after")

	kept := regexp.MustCompile(`(?m)^dgt_\w+ credential[^-]`)
	assert.Equal(t, "it was kept while the task ran", kept.MatchString(during), true)
	servertest.Eventually(t, "the credential is gone", func() bool { return !kept.MatchString(contentsOf(t, backend)) })
	_, elsewhere := other.seen()
	everywhere := fmt.Sprint(during, first.Log(), second.Log(), hook.Pushes(), elsewhere, second.Admin("GET", "/metrics", "").Body)
	for _, token := range tokens {
		assert.Lacks(t, "the store, logs, pushes, metrics or another upstream's requests", everywhere, strings.Split(token.value, ".")[2])
	}
}

func TestARefusedKeyStopsWorkingAndTheUpstreamsOwnFollowsItsTask(t *testing.T) {
	t.Parallel()
	agent, backend, hook := withKeys(t, agents.GoV2), openStore(t), servertest.NewWebhook(t)
	server := start(t, a2apush.Options{Backend: backend, Callers: upstreamDecides, Upstream: agent.url, UpstreamHeader: http.Header{"X-Api-Key": {keyPrefix + "server"}}})
	status := func(as credential) int {
		return server.Do("GET", "/a2a/rest/tasks", "", "", "X-API-Key", as.value).Status
	}
	assert.Equal(t, "no key", status(credential{}), http.StatusUnauthorized)
	assert.Equal(t, "a wrong key", status(credential{value: "wrong"}), http.StatusUnauthorized)
	assert.Lacks(t, "the store", contentsOf(t, backend), "dgt_")

	ada := connect(t, server.URL, bindings[0], apiKey("ada"))
	waiting := ada.send(saying(agents.Ask, ""))
	ada.send(inBackground(agents.Hold, hook))
	awaitState(hook, "=before")
	agent.revoke(apiKey("ada"))
	assert.Contains(t, "a message meanwhile", fmt.Sprint(errorOf(ada.SendMessage(t.Context(), saying("go on", waiting.ID)))), "401")
	server.Clock.Advance(30 * time.Second)
	assert.Equal(t, "a revoked key", status(apiKey("ada")), http.StatusUnauthorized)
	agent.Release()
	awaitState(hook, "completed")
	senders, _ := agent.seen()
	assert.Equal(t, "who sent messages", senders, []string{"ada", "ada"})
	assert.Lacks(t, "the store and the log", contentsOf(t, backend)+server.Log(), keyPrefix)
}

func TestAnotherSitesPageCannotUseAnOpenAgentThroughALocalDoor(t *testing.T) {
	t.Parallel()
	agent := withoutAuth(t)
	for publicURL, want := range map[string]int{"": http.StatusForbidden, "https://agent.example": http.StatusOK} {
		server := start(t, a2apush.Options{Callers: upstreamDecides, Upstream: agent.url, PublicURL: publicURL})
		send := func(credential, origin string) int {
			const message = `{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"hello"}]}}`
			return server.Do(http.MethodPost, "/a2a/rest/message:send", credential, message, "Origin", origin).Status
		}
		const foreign = "https://app.example"
		assert.Equal(t, "a foreign page at "+publicURL, []int{send("", foreign), send("made-up", foreign)}, []int{want, want})
		assert.Equal(t, "its own page", send("", server.URL), http.StatusOK)
	}
}

func TestTheUpstreamIsToldWhoCalls(t *testing.T) {
	t.Parallel()
	id, agent := startIssuer(t), withoutAuth(t)
	server := start(t, a2apush.Options{Callers: id.callers("token", "oidc"), Upstream: agent.url})
	keys, registered := assert.Must(jwk.ParseString(server.Do("GET", "/.well-known/jwks.json", "", "").Body)), server.NewAgent("Registered")
	for _, c := range []struct{ token, user, subject, name string }{
		{registered.Token, registered.ID, registered.ID, "Registered"},
		{id.token("zoë", nil), "zo%C3%AB", "zoë", "zoë"},
	} {
		answer := server.A2A(t, c.token, servertest.V1).Send(servertest.Saying{Text: "hello"},
			"X-Forwarded-User", "root", "X-Caller-Assertion", "mine", "A2A-Extensions", extension+", urn:other").Must()
		assert.Equal(t, "the echoed extensions", answer.Header.Get("A2A-Extensions"), extension)
		header := agent.Requests()[len(agent.Requests())-1].Header
		assert.Equal(t, "the user", header.Values("X-Forwarded-User"), []string{c.user})
		assert.Equal(t, "the credential", header.Get("Authorization"), "")
		assertion := assert.Must(jwt.ParseString(header.Get("X-Caller-Assertion"), jwt.WithKeySet(keys), jwt.WithAudience(agent.url), jwt.WithIssuer(server.URL)))
		assert.Equal(t, "the assertion", fmt.Sprint(assertion.Subject(), " ", assertion.PrivateClaims()["name"]), c.subject+" "+c.name)
	}
}

func TestOAuth2TokensAreRenewed(t *testing.T) {
	t.Parallel()
	var issued atomic.Int64
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if client, secret, _ := r.BasicAuth(); client+secret != "frontdoorhush" || r.FormValue("scope") != "tasks" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		// Tokens are renewed ten seconds early, so these are at once.
		_ = json.NewEncoder(w).Encode(claims{"access_token": fmt.Sprint("token-", issued.Add(1)), "expires_in": 1})
	}))
	defer tokens.Close()
	agent := withoutAuth(t)
	server := start(t, a2apush.Options{Upstreams: []a2apush.Upstream{{
		Name: "a", URL: agent.url, OAuth2: &clientcredentials.Config{TokenURL: tokens.URL, ClientID: "frontdoor", ClientSecret: "hush", Scopes: []string{"tasks"}},
	}}})
	c := connect(t, server.URL+"/agents/a", "GRPC 1.0", bearer(server.NewAgent("caller").Token))
	for range 2 {
		assert.Equal(t, "the state", c.send(saying("hello", "")).Status.State, sdk.TaskStateCompleted)
		assert.Equal(t, "the token", agent.Requests()[len(agent.Requests())-1].Header.Get("Authorization"), fmt.Sprint("Bearer token-", issued.Load()))
	}
}
