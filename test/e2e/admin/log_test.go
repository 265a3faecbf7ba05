package admin

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/push/signature"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// chunks plays as many chunks as the message has characters, between working and completed. With
// the task itself, that is three events more.
func chunks(turn agents.Turn) {
	turn.Status(sdk.TaskStateWorking, "")
	for _, c := range turn.Text() {
		turn.Chunk(string(c))
	}
	turn.Status(sdk.TaskStateCompleted, "")
}

func hosting(t *testing.T, options a2apush.Options) fixture {
	options.Executor = agents.Plays{OnExecute: chunks}
	return fixture{servertest.Start(t, options), t}
}

func (f fixture) run(agent servertest.Agent, version, text string, hook *servertest.Webhook) (taskID string) {
	return f.A2A(f.t, agent.Token, version).Send(servertest.Saying{Text: text, Webhook: hook.URL}).TaskID()
}

func idOf(push servertest.Push) string { return push.Header.Get(signature.HeaderEventID) }

// outlines returns what a replay has to keep of each push.
func outlines(pushes []servertest.Push) (lines []string) {
	for _, push := range pushes {
		lines = append(lines, idOf(push)+" "+push.Header.Get(signature.HeaderSequence)+" "+push.Body)
	}
	return lines
}

// stall keeps a webhook from answering until release is called.
func stall(t *testing.T, hook *servertest.Webhook) (release func()) {
	released := make(chan struct{})
	hook.OnPush(func(http.ResponseWriter, servertest.Push) { <-released })
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func TestEveryKindOfPushIsLoggedAndCanBeSentAgain(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		f, hooks := hosting(t, options), map[string]*servertest.Webhook{}
		for _, kind := range strings.Fields("registration watch merged legacy") {
			hooks[kind] = servertest.NewWebhook(t)
		}
		agent, other := f.pending(hooks["registration"]), f.NewAgent("other")
		f.post("/agents/"+agent.ID+"/approve", "").Must()
		tasks := map[string]string{"registration": agent.RegistrationID, "watch": f.watch(agent.ID, agent.Token, "m", hooks["watch"])}
		f.post("/agents/"+agent.ID+"/changes", `{"type":"note"}`).Must()
		tasks["legacy"] = f.run(agent, servertest.V03, "<&", hooks["legacy"])
		release := stall(t, hooks["merged"])
		tasks["merged"] = f.run(agent, servertest.V1, "abcdefgh", hooks["merged"])
		has(t, f.get("/deliveries/"+idOf(hooks["merged"].Next())), "state", "waiting", "attempts", "[]")
		f.Clock.Advance(time.Second)
		release()
		f.Settle(t)
		assert.Contains(t, "the pushes", strings.Join(outlines(hooks["merged"].Pushes()), ""), `{"text":"b"},{"text":"c"}`)

		total, first := 0, map[string][]string{}
		for kind, hook := range hooks {
			var ids []string
			for _, push := range slices.Backward(hook.Pushes()) {
				ids = append(ids, idOf(push))
				has(t, f.get("/deliveries/"+strings.ToUpper(idOf(push))), "state", "delivered", "body", push.Body, "taskId", tasks[kind],
					"sequence", push.Header.Get(signature.HeaderSequence), "attempts.#.status", "[200]")
			}
			assert.Equal(t, kind+" has pushes", len(ids) > 0, true)
			assert.Equal(t, kind, f.all("/deliveries?pageSize=2&task="+tasks[kind], "deliveries.#.eventId"), ids)
			total, first[kind] = total+len(ids), outlines(hook.Pushes())
		}
		has(t, f.get("/tasks/"+tasks["merged"]+"/events"), `events.#(state=="completed").pushes.#.outcome`, `["delivered"]`)
		has(t, f.get("/tasks/"+tasks["registration"]+"/events"), `events.#(summary=="registration.approved").pushes.#.status`, "[200]")
		has(t, f.get("/tasks/"+tasks["watch"]+"/events"), `events.#(summary=="cursor 1").pushes.#.status`, "[200]")
		for query, want := range map[string]int{
			"since=2+Days+Ago": total, "since=1w1d,+3+hrs": total, "until=1h+30min": 0, "since=yesterday": total, "until=99999999d": 0,
			"": total, "agent=Applicant": total, "agent=" + other.Address: 0, "outcome=failed": 0, "outcome=Delivered&since=1h": total, "until=1h": 0,
			"since=2001-02-03T04:05:06+07:00&until=2999-01-01": total,
		} {
			has(t, f.get("/deliveries?"+query), "deliveries.#", fmt.Sprint(want))
		}

		today := f.Clock.Now().UTC().Format(time.DateOnly)
		for typed, want := range map[string]string{"9:30": today + " 09:30", "09:30:05.25 utc": today + " 09:30:05.25", "2 JAN 2001, 15:04:05.000 UTC": "2001-01-02 15:04:05"} {
			for _, times := range []url.Values{{"since": {typed}, "until": {want}}, {"since": {want}, "until": {typed}}} {
				has(t, f.get("/deliveries?"+times.Encode()), "deliveries", "[]") // Were they not equal, one order would be refused.
			}
		}

		// An agent has its own, and nobody else's.
		event := idOf(hooks["watch"].Pushes()[0])
		has(t, f.Do(http.MethodGet, "/v1/deliveries", agent.Token, ""), "deliveries.#", fmt.Sprint(total))
		has(t, f.Do(http.MethodGet, "/v1/deliveries", other.Token, ""), "deliveries", "[]")
		refused(t, f.Do(http.MethodGet, "/v1/deliveries/"+event, other.Token, ""), http.StatusNotFound, "event")
		refused(t, f.Do(http.MethodGet, "/v1/deliveries?task="+tasks["merged"], other.Token, ""), http.StatusNotFound, "task")
		refused(t, f.Do(http.MethodPost, "/v1/replay", other.Token, `{"agent":"applicant"}`), http.StatusBadRequest, "agent")
		has(t, f.Do(http.MethodPost, "/v1/replay", other.Token, `{"delivered":true}`), "replayed", "0")

		has(t, f.post("/replay", `{}`), "replayed", "0")
		has(t, f.post("/replay", `{"delivered":true,"dry_run":true}`), "replayed", fmt.Sprint(total))
		has(t, f.post("/replay", fmt.Sprintf(`{"delivered":true,"dryRun":true,"host":%q}`, hooks["legacy"].URL)), "replayed", fmt.Sprint(len(first["legacy"])))
		for round := 2; round <= 3; round++ { // What was delivered twice is sent once more, not twice.
			has(t, f.Do(http.MethodPost, "/v1/replay", agent.Token, `{"delivered":true,"host":"127.0.0.1"}`), "replayed", fmt.Sprint(total))
			f.Settle(t)
			for kind, hook := range hooks {
				assert.Equal(t, kind, outlines(hook.Pushes()), slices.Repeat(first[kind], round))
			}
			f.Clock.Advance(time.Minute)
		}
		has(t, f.get("/deliveries/"+event), "attempts.#.status", "[200,200,200]")

		for _, madeUp := range []string{"evt_1", event[:30] + "00000000" + event[38:], db.NewID("evt", agent.ID, f.Clock.Now()), db.NewID("evt", agent.ID, time.Now().Add(-time.Hour)), agent.ID} {
			refused(t, f.get("/deliveries/"+madeUp), http.StatusNotFound, "no such event")
		}
		for query, says := range map[string]string{"task=" + db.NewID("tsk", agent.ID, time.Now()): "task", "webhook=whk_1": "webhook", "agent=nobody": "agent"} {
			refused(t, f.get("/deliveries?"+query), http.StatusNotFound, says)
		}
		for _, field := range []string{"since", "outcome", "pageToken"} {
			refused(t, f.get("/deliveries?"+field+"=YWJj"), http.StatusBadRequest, field)
		}
		refused(t, f.post("/dead-letters/discard", `{"agentId":"x"}`), http.StatusBadRequest, "agentId")
		refused(t, f.post("/replay?dryRun=true", ""), http.StatusBadRequest, "JSON body")

		f.Clock.Advance(db.DefaultRetention)
		has(t, f.get("/deliveries"), "deliveries", "[]")
		has(t, f.get("/deliveries/"+event), "state", "not_recorded")
	})
}

func TestDeadLettersAreListedReplayedAndDiscardedInOrder(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		options.PushEvents = "each"
		f, kept, removed := hosting(t, options), servertest.NewWebhook(t), servertest.NewWebhook(t)
		agent, other := f.NewAgent("one"), f.NewAgent("two")
		kept.OnPush(func(w http.ResponseWriter, push servertest.Push) {
			if push.Header.Get(signature.HeaderSequence) != "1" {
				w.WriteHeader(http.StatusGone)
			}
		})
		removed.AnswerWith(http.StatusGone)
		task := f.run(agent, servertest.V1, strings.Repeat("x", 70), kept)
		f.await("/overview", "deadLetters", "72")
		f.Clock.Advance(time.Hour)
		orphan := f.run(other, servertest.V1, "x", removed)
		f.await("/overview", "deadLetters", "76")
		var want []string
		for _, last := range []struct{ from, to int }{{4, 1}, {73, 2}} {
			for sequence := last.from; sequence >= last.to; sequence-- {
				want = append(want, fmt.Sprint(sequence))
			}
		}
		assert.Equal(t, "the dead letters", f.all("/dead-letters?pageSize=30", "deadLetters.#.sequence"), want)
		untried := f.get("/dead-letters").Get("deadLetters.0")
		event := "/deliveries/" + untried.Get("eventId").Str
		has(t, f.get(event), "state", "dead", "reason", "suspended", "deadLetterId", untried.Get("id").Str, "attempts", "[]")

		config := f.get("/tasks/" + orphan).Get("webhooks.0.configId").Str
		f.RPC("/a2a", other.Token, "DeleteTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%q,"id":%q}`, orphan, config)).Must()
		has(t, f.get("/deliveries?task="+orphan), "deliveries.#.status", "[410]")
		has(t, f.post("/replay", `{"dryRun":true}`), "replayed", "72", "skipped.webhook_removed", "4")
		has(t, f.post("/replay", `{"dryRun":true,"until":"30m"}`), "replayed", "72", "skipped", "")
		has(t, f.post("/dead-letters/discard", fmt.Sprintf(`{"host":%q,"dryRun":true}`, removed.URL)), "discarded", "4")
		has(t, f.post("/dead-letters/discard", `{"since":"30m","dryRun":true}`), "discarded", "4")
		has(t, f.post("/dead-letters/discard", fmt.Sprintf(`{"webhook":%q}`, untried.Get("webhookId").Str)), "discarded", "4")
		has(t, f.get(event), "state", "discarded", "body.statusUpdate.status.state", "TASK_STATE_COMPLETED")

		kept.OnPush(nil)
		lines := f.post("/replay", fmt.Sprintf(`{"task":%q,"delivered":true}`, task), "Accept", "application/x-ndjson").Body
		assert.Contains(t, "the progress", lines, `{"done":64,"total":73}`+"\n", "\n"+`{"replayed":73}`)
		f.Settle(t)
		pushes := kept.Pushes()
		assert.Equal(t, "the pushes", len(pushes), 2+73)
		assert.Equal(t, "the first two", outlines(pushes[2:4]), outlines(pushes[:2]))
		for i, push := range pushes[2:] {
			assert.Equal(t, "the order", push.Header.Get(signature.HeaderSequence), fmt.Sprint(i+1))
		}
		has(t, f.get("/deliveries/"+idOf(pushes[1])), "state", "delivered", "attempts.#.status", "[200,410]")
		has(t, f.get("/overview"), "deadLetters", "0")
	})
}

func TestSkipLetsTheQueueGoOn(t *testing.T) {
	t.Parallel()
	f, hook := hosting(t, a2apush.Options{PushEvents: "each", RetryScale: 1000}), servertest.NewWebhook(t)
	hook.AnswerWith(http.StatusInternalServerError)
	task := f.run(f.NewAgent("one"), servertest.V1, "x", hook)
	stuck := idOf(hook.Next())
	f.await("/deliveries/"+stuck, "attempts.#", "1")
	has(t, f.get("/deliveries/"+stuck), "state", "waiting", "webhook.state", "retrying", "webhook.nextEventId", stuck)
	skip, only := "/webhooks/"+f.get("/tasks/"+task).Get("webhooks.0.id").Str+"/skip", fmt.Sprintf(`{"eventId":%q}`, stuck)

	release := stall(t, hook)
	has(t, f.post(skip, only), "eventId", stuck, "reason", "skipped", "attempts", "1")
	refused(t, f.post(skip, only), http.StatusConflict, "not the webhook's next")
	release()
	f.Settle(t)
	has(t, f.get("/deliveries?task="+task), "deliveries.#.sequence", "[4,3,2,1]", "deliveries.#.status", "[200,200,200,500]")
	has(t, f.get("/deliveries/"+stuck), "state", "dead", "reason", "skipped")
	refused(t, f.post(skip, ""), http.StatusConflict, "no event waits")
}

// recording returns a server, and a function that lists what its store holds of the log.
func recording(t *testing.T, options a2apush.Options) (fixture, func() []store.Write) {
	options.Data = t.TempDir()
	backend := assert.Must(a2apush.OpenStore(t.Context(), options))
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	options.Backend = backend
	return fixture{servertest.Start(t, options), t}, func() (writes []store.Write) {
		assert.NoError(t, backend.Dump(t.Context(), func(write store.Write) error {
			if strings.Contains(write.Key.Name, "dlog") || strings.HasPrefix(write.Key.Name, "webhook:") && write.Op == store.OpPut {
				write.Value = slices.Clone(write.Value)
				writes = append(writes, write)
			}
			return nil
		}))
		return writes
	}
}

func TestAnAttemptThatOutlivesItsWebhookIsLoggedUnlessItsAgentIsDeleted(t *testing.T) {
	t.Parallel()
	f, stored := recording(t, a2apush.Options{Executor: agents.Plays{OnExecute: chunks}})
	hook, agent, doomed := servertest.NewWebhook(t), f.NewAgent("one"), f.NewAgent("two")
	release := stall(t, hook)
	task := f.run(agent, servertest.V1, "x", hook)
	event := idOf(hook.Next())
	f.run(doomed, servertest.V1, "x", hook)
	hook.Next()
	webhook := f.get("/tasks/" + task).Get("webhooks.0")
	f.RPC("/a2a", agent.Token, "DeleteTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%q,"id":%q}`, task, webhook.Get("configId").Str)).Must()
	f.Admin(http.MethodDelete, "/admin/v1/agents/"+doomed.ID, "").Must()
	release()

	f.await("/deliveries/"+event, "state", "delivered")
	for _, query := range []string{"task=" + task, "webhook=" + webhook.Get("id").Str} {
		has(t, f.get("/deliveries?"+query), "deliveries.#.eventId", `["`+event+`"]`)
	}
	f.Stop() // It waits for the other attempt.
	for _, write := range stored() {
		assert.Lacks(t, "the store", write.Key.Owner+write.Key.Name, doomed.ID)
	}
}

func TestAnAnswerThatEchoesOurHeadersLeaksNoSecret(t *testing.T) {
	t.Parallel()
	const token, password, signed = `t0k/~?+"<&>"=1234567890`, "hunter2", "s1gn/ed+QUERY"
	login := base64.StdEncoding.EncodeToString([]byte("someone:" + password))
	f, stored := recording(t, a2apush.Options{Executor: agents.Plays{OnExecute: chunks}, RetryScale: 1000})
	agent := f.NewAgent("one")
	task := f.A2A(t, agent.Token, servertest.V1).Send(servertest.Saying{Text: "x"}).TaskID()
	const markup = "<script>alert(1)</script>\x1b[2J\r\n\x00"
	for name, echo := range map[string]func(string) string{
		"as it is": func(s string) string { return s }, "in upper case": strings.ToUpper, "in a URL": url.QueryEscape, "in HTML": html.EscapeString,
		"in JSON":            func(s string) string { return string(assert.Must(json.Marshal(s))) },
		"in base64":          func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"in hex":             func(s string) string { return hex.EncodeToString([]byte(s)) },
		"in base64 for URLs": func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
		"cut short":          func(s string) string { return s[:min(len(s), 12)] },
	} {
		hook := servertest.NewWebhook(t)
		secretsOf := func(push servertest.Push) []string {
			return []string{token, login, "someone:" + password, signed, push.Header.Get("Webhook-Signature"), push.Header.Get(signature.HeaderJWT)}
		}
		hook.OnPush(func(w http.ResponseWriter, push servertest.Push) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, markup, "\xff ", password, " ")
			for _, secret := range secretsOf(push) {
				fmt.Fprint(w, echo(secret), " | ")
			}
			fmt.Fprint(w, strings.Repeat("é", 3000))
		})
		f.Do(http.MethodPut, "/v1/endpoints/signed", agent.Token, fmt.Sprintf(`{"url":%q,"signature":"both"}`, hook.URL)).Must()
		f.A2A(t, agent.Token, servertest.V1).SetConfig(task, fmt.Sprintf(`"url":%q,"token":%q,"authentication":{"scheme":"Basic","credentials":%q}`,
			hook.URL+"?v=1&sig="+url.QueryEscape(signed), token, login)).Must()
		push := hook.Next()
		f.await("/deliveries/"+idOf(push), "attempts.#", "1")
		answer := f.get("/deliveries/" + idOf(push)).Get("attempts.0.answer").Str
		assert.Contains(t, name, answer, markup+"\uFFFD [redacted] ", " | ")
		if len(answer) > 1024 {
			t.Errorf("%s: the answer has %d bytes", name, len(answer))
		}
		var all strings.Builder
		for _, write := range stored() {
			if strings.HasPrefix(write.Key.Name, "dlog") {
				all.Write(write.Value)
			}
		}
		for _, secret := range secretsOf(push) {
			echoed := echo(secret)
			assert.Lacks(t, name, answer+all.String()+f.Log(), password, echoed[1:9], echoed[len(echoed)-9:])
		}
		for _, path := range []string{"/v1/deliveries", "/v1/deliveries/" + idOf(push)} {
			own := f.Do(http.MethodGet, path, agent.Token, "").Must().Body
			assert.Contains(t, "what the agent sees", own, "http_401")
			assert.Lacks(t, "what the agent sees", own, "alert")
		}
	}
}

// The bytes are those of the log's keys and values, with the trail in each webhook's record.
