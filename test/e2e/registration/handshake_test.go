package registration

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

type responder = func(http.ResponseWriter, servertest.Push)

// reply answers a challenge with a body in which VALUE stands for the challenge.
func reply(status int, contentType, body string) responder {
	return func(w http.ResponseWriter, challenge servertest.Push) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, strings.NewReplacer("VALUE", challenge.Get("challenge").String(), "REQUEST", challenge.Body).Replace(body))
	}
}

const (
	plainJSON = "application/json"
	echo      = `{"challenge":"VALUE"}`
)

func echoOfSize(size int) string { return echo + strings.Repeat(" ", size-len(`{"challenge":""}`)-43) }

func TestTheChallenge(t *testing.T) {
	t.Parallel()
	a, hook := newWorld(t, a2apush.Options{}).hooked(false)
	a.mustVerify(hook.URL)
	shape := regexp.MustCompile(`^{"type":"doubleagent\.webhook\.verify","challenge":"[\w-]{43}","task_id":"` + a.RegistrationID + `"}$`)
	seen := map[string]bool{}
	for _, challenge := range hook.Challenges() {
		if !shape.MatchString(challenge.Body) {
			t.Errorf("the challenge is %s", challenge.Body)
		}
		seen[challenge.Body], seen[a.checkRequest(challenge, hook.URL).Get("jti").String()] = true, true
	}
	if len(seen) != 4 {
		t.Errorf("two challenges share their value or their jti: %v", seen)
	}
}

func TestAnswersToTheChallenge(t *testing.T) {
	t.Parallel()
	bothDialects(t, func(t *testing.T, legacy bool) {
		w := newWorld(t, a2apush.Options{AutoApprove: true})
		var failed []*servertest.Webhook
		for _, c := range []struct {
			reason string
			answer responder
		}{
			{"", reply(200, "Application/JSON; charset=utf-8", echo+"\n")},
			{"", reply(200, plainJSON, echoOfSize(4096))},
			{"too_large", reply(200, plainJSON, echoOfSize(4097))},
			{"http_201", reply(201, plainJSON, echo)},
			{"http_307", reply(307, plainJSON, echo)},
			{"http_500", reply(500, plainJSON, echo)},
			{"bad_header", reply(200, "text/plain", echo)},
			{"no_echo", reply(200, plainJSON, `{"challenge":"VALUE","ok":true}`)},
			{"no_echo", reply(200, plainJSON, `REQUEST`)},
			{"no_echo", reply(200, plainJSON, `"VALUE"`)},
			{"no_echo", reply(200, plainJSON, `{"challenge":"VALUEx"}`)},
			{"no_echo", reply(200, plainJSON, ``)},
			{"network", func(http.ResponseWriter, servertest.Push) { panic(http.ErrAbortHandler) }},
		} {
			a, hook := w.register(loopbackCard), servertest.NewWebhook(t)
			a.legacy = legacy
			hook.OnChallenge(c.answer)
			for _, config := range []gjson.Result{a.set(hook.URL).Must().Get("result"), a.get(verifyExtension).Must().Get("result"), a.list(verifyExtension)[0]} {
				expect(t, a.inner(config), "url", hook.URL, "verified", fmt.Sprint(c.reason == ""), "verification", c.reason, "token", "")
			}
			if n := len(hook.Challenges()); n != 1 {
				t.Errorf("%s: %d requests for one handshake", c.reason, n)
			}
			if c.reason == "" {
				next(t, hook, "registration.approved")
			} else {
				failed = append(failed, hook)
			}
		}
		w.Settle(t)
		for _, hook := range failed {
			if pushes := hook.Pushes(); len(pushes) > 0 {
				t.Errorf("an unverified webhook got %s", pushes[0].Body)
			}
		}
	})
}

func TestWithoutTheExtensionNoFieldIsAdded(t *testing.T) {
	t.Parallel()
	bothDialects(t, func(t *testing.T, legacy bool) {
		a, hook := newWorld(t, a2apush.Options{}).hooked(legacy)
		hook.OnChallenge(reply(500, plainJSON, ""))
		for _, answer := range []string{a.setFields(fmt.Sprintf(`"url":%q`, hook.URL), "").Must().Body, a.get("").Must().Body, a.list("")[0].Raw} {
			if strings.Contains(answer, "verif") {
				t.Errorf("got %s", answer)
			}
		}
	})
}

func TestOneConfigForARegistration(t *testing.T) {
	t.Parallel()
	a, first := newWorld(t, a2apush.Options{}).hooked(false)
	second := servertest.NewWebhook(t)
	a.setFields(fmt.Sprintf(`"id":"mine","url":%q`, second.URL), "").Must()
	if configs := a.list(""); len(configs) != 1 || configs[0].Get("id").String() != "mine" {
		t.Errorf("the configs are %v", configs)
	}
	a.owner("approve").Must()
	next(t, second, "registration.approved")
	a.RPC("/a2a", a.Token, "DeleteTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%q,"id":"mine"}`, a.RegistrationID)).Must()
	a.revokeSpare()
	first.ExpectNoMore(a.Server)
	second.ExpectNoMore(a.Server)
}

func TestSettingAgainReleasesWhatWaited(t *testing.T) {
	t.Parallel()
	a, hook := newWorld(t, a2apush.Options{}).hooked(false)
	hook.OnChallenge(reply(500, plainJSON, ""))
	a.set(hook.URL).Must()
	a.owner("approve").Must()
	a.revokeSpare()
	hook.ExpectNoMore(a.Server)

	hook.OnChallenge(nil)
	a.mustVerify(hook.URL)
	next(t, hook, "registration.approved")
	next(t, hook, "token.revoked")
	a.drained()
	a.mustVerify(hook.URL)
	hook.ExpectNoMore(a.Server)
}

func TestAChallengeLastsTenMinutes(t *testing.T) {
	t.Parallel()
	a, hook := newWorld(t, a2apush.Options{}).hooked(false)
	for delay, reason := range map[time.Duration]string{10*time.Minute - 20*time.Second: "", 10*time.Minute + time.Second: "not_confirmed"} {
		hook.OnChallenge(func(w http.ResponseWriter, challenge servertest.Push) {
			a.Clock.Advance(delay)
			servertest.Echo(w, challenge)
		})
		a.set(hook.URL).Must()
		expect(t, a.get(verifyExtension).Must().Get("result"), "verified", fmt.Sprint(reason == ""), "verification", reason)
	}
}

func TestALateAnswerToAnOldChallengeVerifiesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{AutoApprove: true})
	a, hook := w.register(loopbackCard), servertest.NewWebhook(t)
	hook.OnChallenge(func(w http.ResponseWriter, old servertest.Push) {
		hook.OnChallenge(reply(403, plainJSON, ""))
		a.set(hook.URL)
		servertest.Echo(w, old)
	})
	expect(t, a.set(hook.URL).Must().Get("result"), "verified", "false", "verification", "not_confirmed")
	expect(t, a.get(verifyExtension).Must().Get("result"), "verified", "false", "verification", "http_403")
	hook.ExpectNoMore(a.Server)
}

// The two waits are real, so they share one test and overlap.
func TestChallengesAndPushesWaitFiveSeconds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{})
	a, hook := w.hooked(false)
	hang := func(http.ResponseWriter, servertest.Push) { <-t.Context().Done() }
	hook.OnPush(hang)
	a.owner("approve").Must()

	silent := servertest.NewWebhook(t)
	silent.OnChallenge(hang)
	began := time.Now()
	expect(t, w.register(loopbackCard).set(silent.URL).Must().Get("result"), "verification", "timeout")
	handshake := time.Since(began)

	expect(t, a.retrying(), "lastFailureReason", "timeout")
	id := w.Admin(http.MethodGet, "/admin/v1/webhooks?agent="+a.ID, "").Must().Get("webhooks.0.id").String()
	push := time.Duration(w.Admin(http.MethodGet, "/admin/v1/webhooks/"+id, "").Must().Get("attempts.0.latencyMs").Int()) * time.Millisecond
	if min(handshake, push) < 4990*time.Millisecond || min(handshake, push) >= 10*time.Second {
		t.Errorf("a handshake waited %s and a push %s", handshake, push)
	}
}

func TestHandshakeLimitsAreSharedByNodes(t *testing.T) {
	t.Parallel()
	first := newWorld(t, a2apush.Options{Redis: redistest.New(t).URL()})
	nodes, hook := []world{first, first.another()}, servertest.NewWebhook(t)
	overLimit := func(a agent, url, limit string) {
		t.Helper()
		before, asked := len(a.list("")), len(hook.Challenges())
		answer := a.set(url + "/other")
		refused(t, answer, internalError, limit)
		refused(t, answer, internalError, "retry in ")
		if configs := a.list(""); len(configs) != before || before > 0 && configs[0].Get("url").String() != url || len(hook.Challenges()) != asked {
			t.Errorf("over the limit of %s, something was saved or fetched: %v", limit, configs)
		}
	}
	var a agent
	for n := range 6 {
		a = first.register(loopbackCard)
		if n >= 4 { // Strangers have had their share, and the rest is kept for approved agents.
			overLimit(a, hook.URL, "of which agents that are not approved may have 20")
			a.owner("approve").Must()
		}
		for i := range 5 {
			a.on(nodes[i%2]).mustVerify(hook.URL)
		}
		overLimit(a.on(nodes[1]), hook.URL, "5 handshakes an hour for one registration")
	}
	late := first.register(loopbackCard)
	for i := range 6 { // a refusal must not count against the registration
		overLimit(late.on(nodes[i%2]), hook.URL, "30 handshakes an hour for one webhook host")
	}
	elsewhere := first.at("other.example.test", hook.URL)
	late.tool("update_profile", `{"mcp_url":%q}`, elsewhere).Must()
	late.mustVerify(elsewhere)

	first.Clock.Advance(58 * time.Minute)
	overLimit(a, hook.URL, "5 handshakes")
	first.Clock.Advance(2 * time.Minute)
	a.mustVerify(hook.URL)
}
