package quota

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

const storedFlag = "--max-stored-per-agent"

func TestAtItsQuotaAnAgentStartsNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		options.Limits.StoredBytes = 300_000
		first := start(t, options)
		s, hook := first.otherNode(), servertest.NewWebhook(t)
		full, other := s.NewAgent("full"), s.NewAgent("other")
		c := s.client(full)
		peer := func(from, to servertest.Agent, path string, header ...string) servertest.Answer {
			return s.Do(http.MethodPost, path, from.Token, `{"to":"`+to.ID+`","text":"hi"}`, header...)
		}
		contact := peer(full, other, "/v1/contacts/requests").Must().Get("id").Str
		s.Do(http.MethodPost, "/v1/contacts/requests/"+contact+"/accept", other.Token, "").Must()
		keyed, key := c.Request("SendMessage", c.Params(say{Text: "once"})), []string{"Idempotency-Key", "k"}
		once := c.Post(keyed, key...).TaskID()
		s.publish(full, key...).Must()
		peer(full, other, "/v1/messages", key...).Must()
		asking, canceled := c.Send(say{Text: "ask"}).TaskID(), c.Send(say{Text: "ask"}).TaskID()
		working := first.client(full).Send(say{Text: "hold", Webhook: hook.URL, NoWait: true}).TaskID()
		large := c.Send(say{Text: strings.Repeat("x", 200_000)}).TaskID()
		expectRefusal(t, "a message that would not fit", c.Send(say{Text: strings.Repeat("x", 100_000)}), "300000 stored bytes", storedFlag)

		close(s.release)
		hook.Until("completed")
		if used := s.limit(full, "stored_bytes").Get("used").Int(); used < 300_000 {
			t.Fatalf("the task under way has taken the agent only to %d bytes", used)
		}
		s = s.otherNode() // It has seen nothing of the agent.
		c = s.client(full)
		for what, answer := range map[string]servertest.Answer{
			"a task":                    c.Send(say{Text: "more"}),
			"a finished task's config":  c.SetConfig(large, `"url":"`+hook.URL+`"`),
			"a change":                  s.publish(full),
			"its message":               peer(full, other, "/v1/messages"),
			"a message to it":           peer(other, full, "/v1/messages"),
			"its contact request":       peer(full, s.NewAgent("third"), "/v1/contacts/requests"),
			"a follow-up of a megabyte": c.Send(say{Text: strings.Repeat("x", 1<<20), TaskID: asking}),
		} {
			expectRefusal(t, what, answer, storedFlag)
		}
		assert.Lacks(t, "what a sender is told", peer(other, full, "/v1/messages").Body, "300000")

		assert.Equal(t, "a repeated send", c.Post(keyed, key...).TaskID(), once)
		s.publish(full, key...).Must()
		peer(full, other, "/v1/messages", key...).Must()
		c.SetConfig(asking, `"id":"c","url":"`+hook.URL+`"`).Must()
		c.Call("DeleteTaskPushNotificationConfig", `{"taskId":"`+asking+`","id":"c"}`).Must()
		assert.Equal(t, "a follow-up", servertest.Outline(c.Send(say{Text: "this one", TaskID: asking}).Event()), "task completed")
		c.OnTask("CancelTask", canceled).Must()
		assert.Equal(t, "the artifact", len(c.OnTask("GetTask", working).Get("result.artifacts.0.parts.0.text").Str), 100_000)
		s.client(other).Send(say{Text: "unharmed"}).Must()
		metrics := s.Admin(http.MethodGet, "/metrics", "").Body
		assert.Contains(t, "the metrics", metrics, fmt.Sprintf(`a2apush_agent_limit{agent=%q,limit="stored_bytes"} 300000`, full.ID))
		assert.Lacks(t, "the metrics", metrics, other.ID)

		first.setLimits(full, `{"stored_bytes":10000000}`).Must()
		c.Send(say{Text: "more"}).Must()
		first.setLimits(full, `{"stored_bytes":null}`).Must()
		expectRefusal(t, "a task under the default again", c.Send(say{Text: "more"}), storedFlag)
	})
}

func TestByDefaultOneAgentLeavesRoomForTheRest(t *testing.T) {
	t.Parallel()
	s := start(t, a2apush.Options{Redis: redistest.New(t, "--maxmemory", "40mb").URL()})
	greedy, other := s.NewAgent("greedy"), s.NewAgent("other")
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			answer := servertest.Answer{Status: http.StatusOK}
			for answer.Status == http.StatusOK && answer.Code() == 0 {
				answer = s.client(greedy).Send(say{Text: strings.Repeat("x", 500_000)})
			}
			expectRefusal(t, "the last message", answer, storedFlag, "as much as the store has free")
		})
	}
	senders.Wait()
	if used := s.limit(greedy, "stored_bytes").Get("used").Int(); used < 8<<20 || used > 24<<20 {
		t.Errorf("the agent has %d bytes, want about half of the store", used)
	}
	s.client(other).Send(say{Text: strings.Repeat("x", 1<<20)}).Must()
	s.publish(other).Must()
	s.Do(http.MethodGet, "/readyz", "", "").Must()
}

func TestAnAgentsOwnLimitsHoldOnEveryNode(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		options.Limits, options.PushEvents = a2apush.Limits{OpenTasks: 1}, "each"
		operator := start(t, options)
		s := operator.otherNode()
		agent, other := s.NewAgent("special"), s.NewAgent("plain")
		c := s.client(agent)
		asking := c.Send(say{Text: "ask"}).TaskID()
		set := operator.setLimits(agent, `{"Max-Open-Tasks":2,"streams":1,"waitingEvents":100}`).Must()
		assert.Equal(t, "what is overridden", set.Get("limits.#(overridden==true)#.name").Raw, `["open_tasks","streams","waiting_events"]`)

		hook := servertest.NewWebhook(t)
		s.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/pause", "").Must()
		c.Send(say{Text: "chunks 150", Webhook: hook.URL}).Must()
		assert.Equal(t, "waiting events", s.Admin(http.MethodGet, "/admin/v1/overview", "").Get("waiting").Int(), 100)

		c.Send(say{Text: "ask"}).Must()
		expectRefusal(t, "a third task", c.Send(say{Text: "ask"}), "2 unfinished tasks", "set for this agent", "--max-open-tasks")
		s.client(other).Send(say{Text: "ask"}).Must()
		expectRefusal(t, "another agent's second task", s.client(other).Send(say{Text: "ask"}), "1 unfinished tasks")
		assert.Equal(t, "open tasks", s.limit(agent, "open_tasks").Get("[used,limit,default]").Raw, "[2,2,1]")

		c.Subscribe(asking).Next()
		expectRefusal(t, "a second stream", s.Do(http.MethodGet, "/v1/events", agent.Token, ""), "1 open streams", "--max-streams")

		operator.setLimits(agent, `{"requests_per_second":1}`).Must()
		servertest.Eventually(t, "a request is refused", func() bool {
			return strings.Contains(c.OnTask("GetTask", asking).Body, "1 requests a second")
		})
		for changes, want := range map[string]string{`{"tasks":1}`: "open_tasks", `{"streams":0}`: "from 1", `{"waiting_events":5}`: "from 100", `{"streams":"x"}`: "streams"} {
			refusal := operator.setLimits(agent, changes)
			assert.Equal(t, "the status of "+changes, refusal.Status, http.StatusBadRequest)
			assert.Contains(t, "the refusal of "+changes, refusal.Body, want)
		}
	})
}
