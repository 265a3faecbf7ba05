package commands

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/a2apush/a2apush/push/signature"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestOneCommandSaysWhatBecameOfAPush(t *testing.T) {
	t.Parallel()
	s, hook := binarytest.Serve(t), servertest.NewWebhook(t)
	out := func(args ...string) string { t.Helper(); return s.Manage(args...).Must().Stdout }
	agent := servertest.AgentOf(servertest.Do(t, http.MethodPost, s.URL+"/v1/agents/register", "", `{"name":"Night Owl","card_url":"http://127.0.0.1/card"}`).Must().Result)
	servertest.A2AClient{T: t, Endpoint: s.URL + "/a2a", Token: agent.Token, Version: servertest.V1}.SetConfig(agent.RegistrationID, fmt.Sprintf(`"url":%q`, hook.URL)).Must()
	hook.OnPush(func(w http.ResponseWriter, _ servertest.Push) {
		http.Error(w, "<b>down</b>\x1b[2J\nfor now", http.StatusServiceUnavailable)
	})
	out("agents", "approve", agent.ID)
	event := hook.Next().Header.Get(signature.HeaderEventID)
	await := func(path, want string) (webhook string) {
		servertest.Eventually(t, path+" is "+want, func() bool {
			answer := servertest.Do(t, http.MethodGet, s.URL+"/v1/deliveries/"+event, agent.Token, "")
			webhook = answer.Get("webhookId").Str
			return answer.Get(path).String() == want
		})
		return webhook
	}
	webhook := await("attempts.0.status", "503")

	const said = `<b>down</b>\x1b[2J\nfor now`
	assert.Contains(t, "the event", out("deliveries", event), "waiting: its webhook is retrying", "failed 503", said, "registration.approved")
	assert.Contains(t, "the task's", out("deliveries", agent.RegistrationID), event, "failed 503", said, "Not delivered", webhook)
	assert.Lacks(t, "a new event", out("deliveries", event), "not recorded")
	assert.Contains(t, "the task's timeline", out("tasks", "events", agent.RegistrationID), "failed 503", "Not delivered", webhook)
	assert.Contains(t, "the agent's", out("deliveries", "night owl"), event, said, "Not delivered")
	assert.Contains(t, "the skip", out("webhooks", "skip", webhook), event+" is skipped")
	assert.Contains(t, "the event", out("show", event), "dead: skipped")
	assert.Contains(t, "a dry run", out("dead-letters", "discard", "--dry-run"), "Would discard: 1")

	hook.OnPush(nil)
	assert.Contains(t, "the replay", out("replay", "--agent", "Night Owl", "--since", "1h"), "Queued again: 1")
	await("state", "delivered")
	assert.Contains(t, "the last hour's", out("deliveries", "--since", "1h"), "delivered 200", "failed 503", "are not recorded")
	fails(t, s.Manage("deliveries", "evt_madeup"), 1, "never made that id")
	fails(t, s.Manage("deliveries", "04:05"), 1, "use --since")
	assert.Contains(t, "a replay of nothing", out("replay", "--since", "1h"), "Queued again: 0", "webhooks replay")
	assert.Lacks(t, "a new task's timeline", out("tasks", "events", agent.RegistrationID), "not recorded")
	fails(t, s.Manage("replay", "--delivered"), 1, "--all")
	assert.Contains(t, "a blank filter", s.Manage("dead-letters", "discard", "--agent", " ", "--since", "1h").Stderr, "--agent is blank")
}
