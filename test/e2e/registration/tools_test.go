package registration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

var toolNames = []string{
	"register_agent", "get_registration", "whoami", "update_profile", "list_tokens", "create_token", "rotate_token", "revoke_token",
	"start_verification", "check_verification", "list_verifications", "revoke_verification",
}

// skill sends a data part, and any further members of the params.
func (a agent) skill(data, more string) servertest.Answer {
	a.t.Helper()
	if a.legacy {
		const params = `{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"data","data":%s}]}%s}`
		return a.RPC("/a2a", a.Token, "message/send", fmt.Sprintf(params, data, more))
	}
	return a.RPC("/a2a", a.Token, "SendMessage", fmt.Sprintf(`{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"data":%s}]}%s}`, data, more))
}

func (a agent) task() gjson.Result {
	a.t.Helper()
	method := map[bool]string{false: "GetTask", true: "tasks/get"}[a.legacy]
	return a.RPC("/a2a", a.Token, method, fmt.Sprintf(`{"id":%q}`, a.RegistrationID)).Must().Get("result")
}

// state spells a task state, given as in 0.3, in the agent's dialect.
func (a agent) state(name string) string {
	if a.legacy {
		return name
	}
	return "TASK_STATE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func TestRegisterOverHTTP(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{})
	answer := w.Do(http.MethodPost, "/v1/agents/register/", "a-stale-token", `{"Name":" Éclair's Scout ","cardUrl":" HTTPS://Example.com/card "}`)
	a := agent{world: w, Agent: servertest.AgentOf(answer.Result)}
	if left := time.Until(answer.Get("expires_at").Time()); answer.Status != http.StatusCreated || left > 7*day || left < 7*day-time.Minute {
		t.Fatalf("got %d %s", answer.Status, answer.Body)
	}
	expect(t, a.tool("WhoAmI", "").Must().Result, "status", "pending", "name", "Éclair's Scout", "card_url", "HTTPS://Example.com/card",
		"agent_id", a.ID, "registration_id", a.RegistrationID, "address", a.Address, "token_id", a.TokenID, "token", "")

	for body, says := range map[string]string{
		``:                            "name: is required",
		`{"name":" "}`:                "name: is required",
		`{"name":7}`:                  "name: has the wrong type",
		`{"name":"a\nb"}`:             "name: must not hold line breaks",
		`{"name":"a","name":"b"}`:     "name: is given twice",
		`{"name":"a"`:                 "body: is not valid JSON",
		`["a"]`:                       "body: has the wrong type",
		`{"name":"a","card_url":"x"}`: "card_url: must be an http or https URL",
		`{"name":"a","mcp_url":"https://u:p@example.com"}`: "mcp_url: must be",
		`{"name":"` + strings.Repeat("é", 201) + `"}`:      "name: is longer than 200 characters",
	} {
		refused(t, w.Do(http.MethodPost, "/v1/agents/register", "", body), http.StatusBadRequest, says)
	}
	refused(t, w.Do(http.MethodPost, "/v1/agents/register", "", strings.Repeat(" ", 256<<10+1)), http.StatusRequestEntityTooLarge, "65536 bytes")
	refused(t, a.tool("fly", ""), http.StatusNotFound, "there are register_agent, get_registration")
}

func TestSkills(t *testing.T) {
	t.Parallel()
	bothDialects(t, func(t *testing.T, legacy bool) {
		w, hook := newWorld(t, a2apush.Options{}), servertest.NewWebhook(t)
		a := agent{world: w, legacy: legacy}
		refused(t, a.skill(`{"skill":"whoami"}`, ""), http.StatusUnauthorized, "needs a token")
		refused(t, a.skill(`{"skill":"register_agent"}`, ""), invalidParams, "name: is required")

		config, message := "taskPushNotificationConfig", "result.message"
		if legacy {
			config, message = "pushNotificationConfig", "result"
		}
		task := eventOf(a.skill(`{"skill":"register_agent","name":"Scout","card_url":"`+loopbackCard+`"}`,
			fmt.Sprintf(`,"configuration":{%q:{"url":%q}}`, config, hook.URL)).Must().Get("result"))
		a.Agent = servertest.AgentOf(task.Get("artifacts.0.parts.0.data"))
		expect(t, task, "id", a.RegistrationID, "status.state", a.state("input-required"))
		if stored := a.task(); strings.Contains(stored.Raw, a.Token) {
			t.Errorf("the stored task holds the token: %s", stored.Raw)
		}
		expect(t, a.skill(`{"skill":" Update-Profile ","name":"Ranger"}`, "").Must().Get(message), "parts.0.data.name", "Ranger")
		refused(t, a.skill(`{"skill":"revoke_verification"}`, ""), invalidParams, "proof_id: is required")
		if greeting := a.skill(`{"skill":"fly"}`, "").Must().Get(message + ".parts.0.text").String(); !strings.Contains(greeting, "register_agent") {
			t.Errorf("an unknown skill was answered %q", greeting)
		}
		cancel := map[bool]string{false: "CancelTask", true: "tasks/cancel"}[legacy]
		refused(t, a.RPC("/a2a", a.Token, cancel, fmt.Sprintf(`{"id":%q}`, a.RegistrationID)), -32002, "cannot be canceled")

		a.owner("approve").Must()
		next(t, hook, "registration.approved")
		expect(t, a.task(), "status.state", a.state("completed"), "artifacts.#", "1", "artifacts.0.parts.0.data.status", "approved")
	})
}

func TestTheCardListsTheSkillsAndTheExtension(t *testing.T) {
	t.Parallel()
	card := newWorld(t, a2apush.Options{}).Do(http.MethodGet, "/.well-known/agent-card.json", "", "").Must()
	expect(t, card.Result, "skills.#.id", `["`+strings.Join(toolNames, `","`)+`"]`,
		`capabilities.extensions.#(uri=="`+verifyExtension+`").uri`, verifyExtension,
		`skills.#(id=="revoke_token").examples.0`, `{"skill":"revoke_token","token_id":"TOKEN_ID"}`)
}

func TestWhatEachStatusMayDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{})
	reading := []string{"get_registration", "whoami"}
	pending := append([]string{"update_profile", "start_verification", "check_verification", "list_verifications", "revoke_verification"}, reading...)
	check := func(a agent, status string, allowed []string) {
		t.Helper()
		expect(t, a.tool("get_registration", "").Must().Result, "status", status)
		for _, name := range toolNames[1:] {
			const arguments = `"token_id":"none"}`
			overHTTP, overA2A := a.tool(name, "{"+arguments), a.skill(`{"skill":"`+name+`",`+arguments, "")
			forbidden := overHTTP.Status == http.StatusForbidden
			if forbidden == slices.Contains(allowed, name) || overA2A.Get("error.message").Raw != overHTTP.Get("error.message").Raw {
				t.Errorf("%s, %s: %d %s and %s", status, name, overHTTP.Status, overHTTP.Body, overA2A.Body)
			}
		}
		if answer := a.set(servertest.NewWebhook(t).URL); answer.Get("result").Exists() != slices.Contains(allowed, "update_profile") {
			t.Errorf("%s, setting a config: %s", status, answer.Body)
		}
	}
	waiting, approved, declined := w.register(loopbackCard), w.register(loopbackCard), w.register(loopbackCard)
	approved.owner("approve").Must()
	declined.owner("decline").Must()
	check(waiting, "pending", pending)
	check(approved, "approved", toolNames)
	check(declined, "declined", reading)

	w.Clock.Advance(7 * day)
	refused(t, waiting.owner("approve"), http.StatusConflict, "expired")
	refused(t, declined.owner("approve"), http.StatusConflict, "declined")
	check(waiting, "expired", reading)

	w.Clock.Advance(30*day + time.Hour)
	for _, gone := range []agent{waiting, declined} {
		servertest.Eventually(t, "retention removes the agent", func() bool { return gone.tool("whoami", "").Status == http.StatusUnauthorized })
	}
	expect(t, approved.task(), "status.state", "TASK_STATE_COMPLETED")
	approved.get("").Must()
}

func TestTokens(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{AutoApprove: true})
	old, stranger := w.register(""), w.register("")
	rotated := old.tool("rotate_token", "").Must()
	expect(t, rotated.Result, "revoked_token_id", old.TokenID)
	answer := old.tool("whoami", "")
	refused(t, answer, http.StatusUnauthorized, "revoked")
	if answer.Header.Get("WWW-Authenticate") == "" {
		t.Error("a 401 has no WWW-Authenticate")
	}

	a := old
	a.Token, a.TokenID = rotated.Get("token").String(), rotated.Get("token_id").String()
	expect(t, a.tool("list_tokens", "").Must().Result, "tokens.#", "2", "tokens.#(current==true).token_id", a.TokenID, "tokens.#(revoked_at).token_id", old.TokenID)
	a.tool("revoke_token", `{"tokenId":" %s "}`, strings.ToUpper(old.TokenID)).Must()
	refused(t, a.tool("rotate_token", `{"token_id":%q}`, old.TokenID), http.StatusNotFound, "no such working token")
	refused(t, a.tool("revoke_token", `{"token_id":%q}`, stranger.TokenID), http.StatusNotFound, "no such token")
	refused(t, a.tool("revoke_token", ""), http.StatusBadRequest, "token_id: is required")

	for range 19 {
		a.tool("create_token", "").Must()
	}
	refused(t, a.tool("create_token", ""), http.StatusTooManyRequests, "20 tokens")
	a.tool("rotate_token", "").Must()

	stranger.RegistrationID = a.RegistrationID
	refused(t, stranger.set("http://127.0.0.1/hook"), taskNotFound, "not found")
}

func TestOpenRegistrationIsLimitedByAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t, a2apush.Options{TrustedProxies: []string{"127.0.0.1"}, Limits: a2apush.Limits{RegistrationsPerHour: 3}})
	const client = "203.0.113.7"
	register := func(path, from string) servertest.Answer {
		return w.Do(http.MethodPost, path, "", `{"name":"Scout"}`, "X-Forwarded-For", from)
	}
	overMCP := connectMCP(t, w.URL, "X-Forwarded-For", client)
	register("/v1/agents/register", client).Must()
	register("/v1/tools/register_agent", client).Must()
	expect(t, callMCP(t, overMCP, "register_agent", `{"name":"Scout"}`), "status", "pending")

	expect(t, callMCP(t, overMCP, "register_agent", `{"name":"Scout"}`), "error.code", "limit_exceeded")
	answer := register("/v1/agents/register", "198.51.100.1, "+client)
	refused(t, answer, http.StatusTooManyRequests, "3 registrations an hour")
	if answer.Header.Get("Retry-After") == "" {
		t.Error("a 429 has no Retry-After")
	}
	register("/v1/agents/register", "203.0.113.8").Must()
	w.Clock.Advance(time.Hour)
	register("/v1/agents/register", client).Must()
}
