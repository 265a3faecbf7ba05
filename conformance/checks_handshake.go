package conformance

import (
	"bytes"
	"context"
	"net/http"
)

// challengeLength is the length of 32 random bytes in base64url.
const challengeLength = 43

// wrongEchoes are answers to a challenge that must verify nothing. There are as many as the
// handshakes that a registration may have in an hour.
var wrongEchoes = []struct {
	what  string
	spoil func(echo *response, challenge delivery)
}{
	{"another challenge", func(echo *response, _ delivery) { echo.body = object{"challenge": "another"}.encode() }},
	{"the whole request", func(echo *response, challenge delivery) { echo.body = challenge.body() }},
	{"text/plain", func(echo *response, _ delivery) { echo.header.Set("Content-Type", "text/plain") }},
	{"status 201", func(echo *response, _ delivery) { echo.status = http.StatusCreated }},
	{"over 4 KiB", func(echo *response, _ delivery) { echo.body = append(echo.body, bytes.Repeat([]byte(" "), 4096)...) }},
}

// failedHandshakes is an approved agent that has set its webhook once with each wrong echo.
type failedHandshakes struct {
	agent
	hook    *webhook
	created []reply
}

var misanswered = &scenario[failedHandshakes]{func(t *trial) (f failedHandshakes) {
	t.needAdmin()
	f.hook = t.newChallengedWebhook(acceptAll, func(ctx context.Context, sofar []delivery) response {
		echo, last := echoChallenge(ctx, sofar), len(sofar)-1
		wrongEchoes[last%len(wrongEchoes)].spoil(&echo, sofar[last])
		return echo
	})
	subscribed.need(t) // A host that has only ever failed may be called no more.
	f.agent = t.addAgent(t.ownedProfile())
	for range wrongEchoes {
		created := t.handshake(f.agent, &pushConfig{url: f.hook.url})
		t.skipIfHandshakeBarred(created)
		f.created = append(f.created, created)
	}
	return f
}}

func (t *trial) expectNoChallenge(hook *webhook, cause reply) {
	if challenges := hook.challenges.all(); len(challenges) > 0 {
		t.failAll([]evidence{cause, challenges[0]}, "the webhook was called")
	}
}

// challenged returns the challenge that hook got while the server handled cause.
func (t *trial) challenged(hook *webhook, cause reply, kind string) delivery {
	challenges := hook.challenges.all()
	if len(challenges) == 0 {
		t.fail(cause, "the webhook got no challenge")
	}
	t.expectText(challenges[0], "type", challenges[0].body().text("type"), kind)
	return challenges[0]
}

var handshakeChecks = []definition{
	{
		name: "registration.challenge", v1: guarantee, v03: guarantee,
		expected: "Setting a config sends a signed challenge of 43 characters, with the registration's id and the config's token.",
		run: func(t *trial) {
			s := subscribed.judge(t)
			d := t.challenged(s.hook, s.created, registrationChallenge)
			if length := len(d.body().text("challenge")); length != challengeLength {
				t.fail(d, "the challenge has %d characters", length)
			}
			t.expectText(d, "task_id", d.body().text("task_id"), s.registrationID)
			t.expectToken(d, s.config)
			t.expectJWT(d, s.hook, s.registrationID)
		},
	},
	{
		name: "registration.verified", v1: guarantee, v03: guarantee,
		expected: `A config answer has "verified":true with the verify extension on, and no extra field without it.`,
		run: func(t *trial) {
			s := subscribed.need(t)
			config := t.config(s.created.result())
			if !config.isTrue("verified") {
				t.fail(s.created, "verified is %s", config.get("verified"))
			}
			t.expectKnownFields(t.getConfig(t.asAgent(s.agent), s.registrationID, config.text("id")), t.shapes.config)
		},
	},
	{
		name: "registration.wrong-echo", v1: guarantee,
		expected: `Anything but the exact echo leaves the config saved with "verified":false and a reason.`,
		run: func(t *trial) {
			for i, created := range misanswered.judge(t).created {
				if config := t.config(created.result()); config.get("verified").String() != "false" || config.text("verification") == "" {
					t.fail(created, "after an answer with %s, verified is %s and verification is %s",
						wrongEchoes[i].what, config.get("verified"), config.get("verification"))
				}
			}
		},
	},
	{
		name: "registration.unverified", v1: guarantee,
		expected: "Nothing is pushed to a webhook that has failed its challenge.",
		run: func(t *trial) {
			f := misanswered.need(t)
			t.expectSilence(f.hook, nil, t.revokeToken(t.addToken(f.agent)))
		},
	},
	{
		name: "registration.handshake-limit", v1: guarantee,
		expected: "A registration's sixth handshake in an hour gets -32603, and the webhook is not called.",
		run: func(t *trial) {
			f := misanswered.need(t)
			hook := t.newChallengedWebhook(acceptAll, func(context.Context, []delivery) response { return refuse })
			r := t.handshake(f.agent, &pushConfig{url: hook.url})
			t.expectError(r, codeInternal)
			t.expectNoChallenge(hook, r)
		},
	},
}
