package push

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestConfigsThatAreRefused(t *testing.T) {
	w := newWorld(t, Options{})
	for _, c := range []struct {
		profile, field string
		spoil          func(*Config)
	}{
		{"hosted", "url", func(c *Config) { c.URL = "https://private.example.com/" + secret }},
		{"hosted", "url", func(c *Config) { c.URL = "https://10.0.0.7/" + secret }},
		{"hosted", "url", func(c *Config) { c.URL = "http://" + publicHost }},
		{"hosted", "url", func(c *Config) { c.URL += strings.Repeat("x", maxURL) }},
		{"watch", "url", func(c *Config) { c.URL += "?" + secret }},
		{"hosted", "token", func(c *Config) { c.Token += "\r\nX: y" }},
		{"hosted", "authentication.scheme", func(c *Config) { c.Scheme = "two words" }},
		{"hosted", "authentication.credentials", func(c *Config) { c.Credentials = strings.Repeat(secret, maxSecret) }},
	} {
		config := w.config(publicHost)
		c.spoil(&config)
		_, err := w.set(t.Context(), c.profile, config, "")
		if refusal, ok := errors.AsType[*delivery.ConfigError](err); !ok || refusal.Field != c.field || strings.Contains(err.Error(), secret) {
			t.Errorf("%.60s: got %v, want a refusal of %s that shows no secret", config.URL, err, c.field)
		}
	}
	w.awaitEmpty()
}

func TestAHostThatDoesNotResolveIsSavedAndRetried(t *testing.T) {
	w := newWorld(t, Options{})
	webhook, err := w.set(t.Context(), "hosted", w.config("missing.example.com"), "")
	assert.NoError(t, err)
	w.enqueue(webhook.ID, "1")
	w.awaitFailure(webhook.ID, 1)
	w.await(webhook.ID, "fails again", func(webhook *Webhook) bool { return webhook.Attempts == 2 && webhook.LastReason == delivery.Network })
}

func TestHowChallengesAreJudged(t *testing.T) {
	for _, c := range []struct {
		name, contentType, body string
		status                  int
		handshake, echo         delivery.Reason
	}{
		{"exact", "application/json; charset=utf-8", `{"challenge":"%"}`, 200, "", ""},
		{"another 2xx", plainJSON, `{"challenge":"%"}`, 202, "http_202", ""},
		{"plain text", "text/plain", `{"challenge":"%"}`, 200, delivery.BadHeader, ""},
		{"extra key", plainJSON, `{"challenge":"%","ok":true}`, 200, delivery.NoEcho, ""},
		{"mirror", plainJSON, `{"type":"digit.challenge","challenge":"%"}`, 200, delivery.NoEcho, delivery.NoEcho},
		{"wrong value", plainJSON, `{"challenge":"x%"}`, 200, delivery.NoEcho, delivery.NoEcho},
		{"too long", plainJSON, `{"challenge":"%"}` + strings.Repeat(" ", maxAnswer), 200, delivery.TooLarge, delivery.TooLarge},
		{"redirect", plainJSON, `{"challenge":"%"}`, 307, "http_307", "http_307"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, Options{})
			w.answerWith(func(response http.ResponseWriter, got arrival) {
				response.Header().Set("Content-Type", c.contentType)
				response.WriteHeader(c.status)
				fmt.Fprint(response, strings.Replace(c.body, "%", got.challenge, 1))
			})
			webhook, err := w.set(t.Context(), "registration", w.config(publicHost), "")
			assert.NoError(t, err)
			want(t, "handshake", webhook.Verification, c.handshake)
			want(t, "verified", webhook.active(), c.handshake == "")

			_, err = w.set(t.Context(), "watch", w.config(publicHost), "")
			if failure, failed := errors.AsType[*delivery.ChallengeError](err); failed {
				want(t, "echo", failure.Reason, c.echo)
			} else {
				assert.NoError(t, err)
				want(t, "echo", "", c.echo)
			}
		})
	}
}

func TestAnUnverifiedWebhookGetsNothingUntilItPasses(t *testing.T) {
	w := newWorld(t, Options{})
	w.answerWith(refuse)
	id := w.newWebhook("registration")
	w.enqueue(id, "1")
	_, err := w.ReplayAll(t.Context(), id)
	want(t, "replay", err, delivery.ErrUnverified)

	w.answerWith(func(response http.ResponseWriter, got arrival) {
		w.pass(challengeLifetime + time.Second)
		accept(response, got)
	})
	webhook, err := w.set(t.Context(), "registration", w.config(allowedHost), id)
	assert.NoError(t, err)
	want(t, "after a late answer", webhook.Verification, delivery.NotConfirmed)
	want(t, "attempts", len(w.pushes()), 0)

	w.answerWith(nil)
	_, err = w.set(t.Context(), "registration", w.config(allowedHost), id)
	assert.NoError(t, err)
	w.wantBodies("1")
}

// admitted sets configs on two nodes in turn, and returns how many got past the limits.
func (w *world) admitted(tries int, profile string, config func() Config) (count int) {
	nodes := []*node{w.node, w.newNode(Options{})}
	for i := range tries {
		_, err := nodes[i%2].set(w.t.Context(), profile, config(), "")
		if limit, refused := errors.AsType[*limits.Error](err); refused {
			want(w.t, "retry after", limit.RetryAfter, time.Hour)
		} else {
			count++
		}
	}
	return count
}

func TestChallengesAreLimitedAcrossNodes(t *testing.T) {
	for _, c := range []struct {
		name, profile, host string
		oneAgent            bool
		answer              func(http.ResponseWriter, arrival)
		tries, want         int
	}{
		{"one registration", "registration", publicHost, true, accept, 8, 5},
		{"one host", "registration", publicHost, false, accept, 35, 30},
		{"a host that fails them", "watch", publicHost, false, refuse, 130, 120},
		{"a host that passes them", "watch", publicHost, false, accept, 130, 130},
		{"an allowed host that fails them", "watch", allowedHost, false, refuse, 130, 130},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, Options{})
			w.answerWith(c.answer)
			config := func() Config {
				config := w.config(c.host)
				if !c.oneAgent {
					config.AgentID = db.NewAgentID()
				}
				return config
			}
			want(t, "admitted", w.admitted(c.tries, c.profile, config), c.want)
			w.mu.Lock()
			sent := len(w.arrivals)
			w.mu.Unlock()
			want(t, "challenges sent", sent, c.want)
			w.pass(time.Hour)
			want(t, "admitted an hour later", w.admitted(1, c.profile, config), 1)
		})
	}
}

// spread gives each of count new agents a webhook at host with one event, on the nodes in turn.
func (w *world) spread(count int, host string, nodes ...*node) (ids []string) {
	for i := range count {
		n, config := nodes[i%len(nodes)], w.config(host)
		config.AgentID = db.NewAgentID()
		webhook, err := n.set(w.t.Context(), "hosted", config, "")
		assert.NoError(w.t, err)
		assert.NoError(w.t, n.db.Update(w.t.Context(), config.AgentID, func(tx *db.Tx) error {
			n.Enqueue(tx, webhook.ID, Event{Body: []byte("1")})
			return nil
		}))
		ids = append(ids, webhook.ID)
		w.await(webhook.ID, "has had its turn", func(webhook *Webhook) bool { return webhook.NextTry != 0 || !webhook.leased() })
	}
	return ids
}

// drain waits until the webhooks are idle. It moves the clock only while none is at work,
// so that no lease runs out.
func (w *world) drain(ids []string) {
	for busy := true; busy; w.pass(time.Second) {
		busy = false
		for _, id := range ids {
			rests := func(webhook *Webhook) bool { return !webhook.leased() || webhook.NextTry > w.now().UnixMilli() }
			busy = w.await(id, "rests", rests).leased() || busy
		}
	}
}

func TestAHostThatNeverAcceptsHasOneBudgetAcrossNodes(t *testing.T) {
	w := newWorld(t, Options{})
	w.answerWith(refuse)
	ids := w.spread(130, publicHost, w.node, w.newNode(Options{}))
	want(t, "attempts", len(w.pushes()), 120)
	last := w.await(ids[129], "is put off", func(webhook *Webhook) bool { return webhook.Deferrals == 1 })
	want(t, "retries used up by waiting", last.Attempts, 0)

	w.answerWith(nil)
	w.pass(time.Hour)
	w.drain(ids)
	want(t, "attempts an hour later", len(w.pushes()), 250)
	w.answerWith(refuse)
	w.spread(130, publicHost, w.node)
	want(t, "attempts once it has accepted", len(w.pushes()), 380)
}

func TestAnAllowedHostHasNoBudget(t *testing.T) {
	w := newWorld(t, Options{})
	w.answerWith(refuse)
	w.spread(130, allowedHost, w.node)
	want(t, "attempts", len(w.pushes()), 130)
}

func TestFailingWebhooksCannotTakeAHealthyOnesPlace(t *testing.T) {
	w := newWorld(t, Options{})
	w.answerWith(refuse)
	atOnce := inFlightLimits[failing].host
	failing := atOnce + 10
	ids := w.spread(failing, allowedHost, w.node)
	release := w.stall(accept)
	w.pass(2 * time.Second)
	w.awaitPushes(failing + atOnce)
	w.eventually("the rest are put off", func() bool {
		deferred := 0
		for _, id := range ids {
			deferred += w.await(id, "exists", func(*Webhook) bool { return true }).Deferrals
		}
		return deferred == 10
	})
	w.answerWith(nil)
	w.spread(1, allowedHost, w.node)
	want(t, "attempts", len(w.pushes()), failing+atOnce+1)

	release()
	w.drain(ids)
	want(t, "attempts in the end", len(w.pushes()), 2*failing+1)
}

func TestAWebhookCountsAsFailingUntilItHasCaughtUp(t *testing.T) {
	w := newWorld(t, Options{})
	id := w.newWebhook("watch")
	release := w.stall(refuse)
	w.enqueue(id, "1", "2")
	w.awaitPushes(1)
	w.pass(time.Second)
	w.answerWith(func(_ http.ResponseWriter, got arrival) {
		w.inFlight.mu.Lock()
		defer w.inFlight.mu.Unlock()
		if failing := w.inFlight.counts[lane{class: failing}] == 1; failing != (got.body != "3") {
			t.Errorf("event %s counts as failing: %t", got.body, failing)
		}
	})
	release()
	w.awaitFailure(id, 1)
	w.enqueue(id, "3")
	w.wantBodies("1", "1", "2", "3")
	w.awaitIdle(id)
}
