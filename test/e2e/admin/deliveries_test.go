package admin

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/test/kit/servertest"
)

// buried returns an agent whose approval has become a dead letter.
func (f fixture) buried(hook *servertest.Webhook) (agent servertest.Agent, letterID, webhookID string) {
	hook.AnswerWith(http.StatusServiceUnavailable)
	agent = f.pending(hook)
	f.post("/agents/"+agent.ID+"/approve", "").Must()
	f.await("/dead-letters?agent="+agent.ID, "deadLetters.#", "1")
	letter := f.get("/dead-letters?agent=" + agent.ID).Get("deadLetters.0")
	return agent, letter.Get("id").String(), letter.Get("webhookId").String()
}

func TestFindAFailureAndReplayIt(t *testing.T) {
	onBothStores(t, func(t *testing.T, f fixture) {
		hook := servertest.NewWebhook(t)
		agent, letter, webhook := f.buried(hook)
		other, _, _ := f.buried(servertest.NewWebhook(t))
		first := hook.Pushes()[0]
		event := first.Header.Get("X-Push-Event-Id")

		has(t, f.get("/webhooks?agent="+agent.Address), "webhooks.#", "1", "webhooks.0.id", webhook, "webhooks.0.url", hook.URL+"?***",
			"webhooks.0.deadLetters", "1", "webhooks.0.lastFailureReason", "http_503")
		has(t, f.get("/webhooks/"+webhook), "attempts.0.status", "503", "attempts.0.eventId", event, "taskId", agent.RegistrationID)
		if got := f.all("/webhooks/"+webhook+"?pageSize=4", "attempts.#.attempt"); !slices.Equal(got, strings.Fields("6 5 4 3 2 1")) {
			t.Errorf("the attempts are %v", got)
		}
		has(t, f.get("/dead-letters/"+letter), "eventId", event, "reason", "http_503", "attempts", "6", "body", first.Body)
		has(t, f.get("/dead-letters?webhook="+webhook), "deadLetters.#.id", `["`+letter+`"]`)
		has(t, f.get("/dead-letters?webhook="+webhook+"&agent="+other.ID), "deadLetters", "[]")
		if got := f.all("/dead-letters?pageSize=1", "deadLetters.#.id"); len(got) != 2 || got[0] == got[1] {
			t.Errorf("the dead letters are %v", got)
		}
		has(t, f.get("/lookup/"+event), "kind", "dead-letter", "id", letter)
		for _, path := range []string{
			"/agents", "/agents/" + agent.ID, "/tasks/" + agent.RegistrationID, "/webhooks", "/webhooks/" + webhook, "/dead-letters/" + letter, "/keys",
		} {
			body := f.get(path).Must().Body
			for _, secret := range []string{querySecret, configToken, agent.Token, servertest.AdminToken, servertest.MasterKey} {
				if strings.Contains(body, secret) {
					t.Errorf("%s shows %s", path, secret)
				}
			}
		}

		hook.OnPush(nil)
		has(t, f.post("/dead-letters/"+letter+"/replay", ""), "replayed", "1")
		f.await("/webhooks/"+webhook, "waiting", "0")
		if again := hook.Pushes()[6]; again.Body != first.Body || again.Header.Get("X-Push-Event-Id") != event {
			t.Errorf("the replay is %s", again.Body)
		}
		refused(t, f.post("/dead-letters/"+letter+"/replay", ""), http.StatusNotFound, "dead letter")
		has(t, f.get("/lookup/"+event), "kind", "event", "id", event)
		has(t, f.get("/overview"), "deadLetters", "1", "node.delivered", "1", "node.failed", "12")
	})
}

func TestReplayKeepsToTheOwnershipRule(t *testing.T) {
	onBothStores(t, func(t *testing.T, f fixture) {
		hook := servertest.NewWebhook(t)
		agent, letter, webhook := f.buried(hook)
		hook.OnPush(nil)
		own := func(host string) {
			f.Do(http.MethodPost, "/v1/tools/update_profile", agent.Token, `{"card_url":"https://`+host+`/card"}`).Must()
		}
		own("example.com")
		for _, path := range []string{"/dead-letters/" + letter, "/webhooks/" + webhook} {
			refused(t, f.post(path+"/replay", ""), http.StatusConflict, "not_owned")
		}
		own("127.0.0.1")
		has(t, f.post("/webhooks/"+webhook+"/replay", ""), "replayed", "1")
		f.await("/overview", "node.delivered", "1")
	})
}

func TestReplayEndsASuspension(t *testing.T) {
	onBothStores(t, func(t *testing.T, f fixture) {
		agent, hook := f.NewAgent("one"), servertest.NewWebhook(t)
		f.watch(agent.ID, agent.Token, "m", hook)
		hook.AnswerWith(http.StatusInternalServerError)
		f.post("/agents/"+agent.ID+"/changes", `{"type":"t"}`).Must()
		f.await("/webhooks", "webhooks.0.state", "suspended")
		hook.OnPush(nil)
		has(t, f.post("/webhooks/"+f.get("/webhooks").Get("webhooks.0.id").String()+"/replay", ""), "replayed", "0")
		f.await("/overview", "node.delivered", "1")
		f.await("/webhooks", "webhooks.0.state", "active")
	})
}
