package conformance

import (
	"context"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// slowAnswer is long enough for a server that does not wait for answers to send its next notification.
const slowAnswer = 300 * time.Millisecond

// pushed is a task that was started with a webhook, and has settled.
type pushed struct {
	task
	hook   *webhook
	config *pushConfig
}

// push starts a task with c inline and waits for its first notification.
func (t *trial) push(hook *webhook, c *pushConfig) pushed {
	p := pushed{t.settle(t.start(message{push: c})), hook, c}
	t.awaitFirst(hook, p.sent)
	return p
}

func (t *trial) awaitFirst(hook *webhook, registered reply) delivery {
	first, ok := hook.notifications.await(t.ctx, t.Wait, anyDelivery)
	if !ok {
		t.fail(registered, "no notification came within %s; can the server reach %s, and may it call such an address?", t.Wait, t.receiver.base)
	}
	return first
}

// notified reads a notification in whichever dialect it came: a wrong one is delivery.payload's to report.
func notified(d delivery) event {
	if e := v1.unwrap(d.body()); e.kind != "" {
		return e
	}
	return v03.unwrap(d.body())
}

// awaitState waits until the webhook has accepted a notification of the given state.
func (t *trial) awaitState(hook *webhook, s state, limit time.Duration) bool {
	_, ok := hook.notifications.await(t.ctx, limit, func(d delivery) bool { return d.accepted && notified(d).state() == s })
	return ok
}

// plainPush has a webhook that accepts everything at once.
var plainPush = &scenario[pushed]{func(t *trial) pushed {
	hook := t.newWebhook(acceptAll)
	p := t.push(hook, t.newConfig(hook))
	t.awaitState(hook, p.state, t.Wait)
	return p
}}

// slowPush has a webhook that is slow to answer the first notification, and uses Basic authentication.
var slowPush = &scenario[pushed]{func(t *trial) pushed {
	hook := t.newWebhook(func(ctx context.Context, sofar []delivery) response {
		if len(sofar) == 1 {
			pause(ctx, slowAnswer)
		}
		return accept
	})
	c := t.newConfig(hook)
	c.scheme, c.credentials = "Basic", base64.StdEncoding.EncodeToString([]byte("suite:"+c.credentials))
	t.secrets.hide(c.credentials)
	p := t.push(hook, c)
	t.awaitState(hook, p.state, t.Wait)
	return p
}}

// tokenPush has a config with a token and no credentials.
var tokenPush = &scenario[pushed]{func(t *trial) pushed {
	hook := t.newWebhook(acceptAll)
	return t.push(hook, &pushConfig{id: unknownID(), url: hook.url, token: t.secrets.newSecret()})
}}

// everyNotification makes a check of each notification in a scenario.
func everyNotification(s *scenario[pushed], judge func(t *trial, p pushed, d delivery)) func(*trial) {
	return func(t *trial) {
		p := s.need(t)
		for _, d := range p.hook.notifications.all() {
			judge(t, p, d)
		}
	}
}

var deliveryChecks = []definition{
	{
		name: "delivery.arrives", v1: must("4.3.3"), v03: must("7.5, §9.5"),
		expected: "A webhook given with the first message gets a POST.",
		run: func(t *trial) {
			first := plainPush.judge(t).hook.notifications.all()[0]
			t.expectText(first, "the method", first.method, http.MethodPost)
		},
	},
	{
		name: "delivery.final-state", v1: must("3.1.7"), v03: should("9.5"),
		expected: "The webhook is told the state in which the task ends or asks for input.",
		run: func(t *trial) {
			if p := plainPush.need(t); !t.awaitState(p.hook, p.state, 0) {
				all := p.hook.notifications.all()
				t.fail(all[len(all)-1], "the task is %s, but no notification said so within %s; this was the last", p.state, t.Wait)
			}
		},
	},
	{
		name: "delivery.second-webhook", v1: must("3.1.7, §4.3.3"), v03: must("7.5"),
		expected: "A second webhook, added to a running task, is notified too.",
		run:      checkSecondWebhook,
	},
	{
		name: "delivery.late-webhook", v1: guarantee, v03: guarantee,
		expected: "A webhook added after the task has ended is told how it ended.",
		run: func(t *trial) {
			hook := t.newWebhook(acceptAll)
			plainPush.need(t)
			k := endedTask.need(t)
			if created := t.attach(k, t.newConfig(hook)); !t.awaitState(hook, k.state, t.Wait) {
				t.fail(created, "no notification said within %s that the task is %s", t.Wait, k.state)
			}
		},
	},
	{
		name: "delivery.payload", v1: must("4.3.3"), v03: should("9.5"),
		expected: "A notification names its task and is well-formed: a StreamResponse in 1.0, a Task in 0.3.",
		run: everyNotification(plainPush, func(t *trial, p pushed, d delivery) {
			t.expectShape(d, t.shapes.notification, d.body(), "body")
			if e := notified(d); e.kind != kindMessage {
				t.expectText(d, "the task id", e.taskID(), p.id)
			}
		}),
	},
	{
		name: "delivery.content-type", v1: should("4.3.3"), v03: should("9.5"),
		expected: "A notification's Content-Type is application/a2a+json in 1.0, and application/json in 0.3.",
		run: everyNotification(plainPush, func(t *trial, _ pushed, d delivery) {
			t.expectText(d, "the media type", d.request.mediaType(), t.pushContentType)
		}),
	},
	{
		name: "delivery.bearer", v1: must("4.3.3"), v03: should("6.9, §9.5"),
		expected: "A config's Bearer credentials are sent in Authorization.",
		run:      everyNotification(plainPush, func(t *trial, p pushed, d delivery) { t.expectAuthorization(d, p.config) }),
	},
	{
		name: "delivery.basic", v1: must("4.3.3"), v03: should("6.9"),
		expected: "A config's Basic credentials are sent in Authorization.",
		run:      everyNotification(slowPush, func(t *trial, p pushed, d delivery) { t.expectAuthorization(d, p.config) }),
	},
	{
		name: "delivery.token", v1: guarantee, v03: should("9.5"),
		expected: "A config's token is sent in X-A2A-Notification-Token. In 1.0, which names no header, A2A-Notification-Token will do.",
		run:      everyNotification(tokenPush, expectEitherToken),
	},
	{
		name: "delivery.token-with-credentials", v1: guarantee, v03: should("9.5"),
		expected: "The token is sent even if the config has credentials too.",
		run:      everyNotification(plainPush, expectEitherToken),
	},
	{
		name: "delivery.caller-token", v1: guarantee, v03: guarantee,
		expected: "The caller's own token never reaches a webhook.",
		run: everyNotification(plainPush, func(t *trial, _ pushed, d delivery) {
			if len(t.Token) < 12 {
				t.skip("the run has no token long enough to tell from other text")
			}
			if d.request.carries(t.Token) {
				t.fail(d, "the notification holds the caller's token")
			}
		}),
	},
	{
		name: "delivery.signature", v1: guarantee, v03: guarantee,
		expected: "A notification has an ES256 JWT over its body, task and URL, which the server's JWKS verifies.",
		run:      everyNotification(plainPush, func(t *trial, p pushed, d delivery) { t.expectJWT(d, p.hook, p.id) }),
	},
	{
		name: "delivery.sequence", v1: guarantee, v03: guarantee,
		expected: "X-Push-Sequence counts a webhook's events from 1, with no gap.",
		run: func(t *trial) {
			last := 0
			for _, d := range plainPush.need(t).hook.notifications.all() {
				// The same number again is a duplicate, which at-least-once delivery allows.
				number, _ := strconv.Atoi(d.header("X-Push-Sequence"))
				if number != last+1 && (number != last || last == 0) {
					t.fail(d, "X-Push-Sequence is %q, not %d", d.header("X-Push-Sequence"), last+1)
				}
				last = number
			}
		},
	},
	{
		name: "delivery.order", v1: guarantee, v03: guarantee,
		expected: "Notifications come in the order of the task's states, each after the one before was answered.",
		run:      checkOrder,
	},
}

func (t *trial) expectAuthorization(d delivery, c *pushConfig) {
	scheme, credentials, _ := strings.Cut(d.header("Authorization"), " ")
	switch {
	case scheme == "":
		t.fail(d, "there is no Authorization")
	case !strings.EqualFold(scheme, c.scheme) || credentials != c.credentials:
		t.fail(d, "Authorization is not %s with the config's credentials", c.scheme)
	}
}

func (t *trial) expectToken(d delivery, c *pushConfig) {
	if d.header("X-A2A-Notification-Token") != c.token {
		t.fail(d, "X-A2A-Notification-Token is not the config's token")
	}
}

func expectEitherToken(t *trial, p pushed, d delivery) {
	if t.dialect != v1 || d.header("A2A-Notification-Token") != p.config.token {
		t.expectToken(d, p.config)
	}
}

func checkSecondWebhook(t *trial) {
	first, second := t.newWebhook(acceptAll), t.newWebhook(acceptAll)
	var (
		k       task
		created reply
	)
	t.prepare(func(t *trial) {
		k = t.start(message{push: t.newConfig(first)})
		created = t.attach(k, t.newConfig(second))
		k.state = t.stateOf(k.id)
	})
	if k.state.terminal() {
		// No update is owed now, but a server that sends one anyway has shown that it calls the webhook.
		if _, ok := second.notifications.await(t.ctx, t.Wait, anyDelivery); !ok {
			t.skip("the task ended before a second webhook could be added; give a message whose task takes longer")
		}
		return
	}
	if k.state.settled() {
		t.stop(k)
	} else {
		t.settle(k)
	}
	t.prepare(func(t *trial) { t.awaitFirst(first, k.sent) })
	t.awaitFirst(second, created)
}

func checkOrder(t *trial) {
	all := slowPush.need(t).hook.notifications.all()
	if len(all) < 2 {
		t.skip("the task has only one notification")
	}
	var reached state
	for i, d := range all {
		if d.overlapped {
			t.failAll([]evidence{all[i-1], d}, "notification %d came before the one ahead of it was answered", i+1)
		}
		s := notified(d).state()
		if s == "" {
			continue
		}
		if s != reached && (reached.terminal() || (s == stateSubmitted && reached != "")) {
			t.failAll([]evidence{all[i-1], d}, "%s came after %s", s, reached)
		}
		reached = s
	}
}
