package frontdoor

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestEveryBindingsRefusalsNameTheirFlagAndLoseNothing(t *testing.T) {
	t.Parallel()
	server := start(t, a2apush.Options{Executor: agents.NewExecutor(0), Limits: a2apush.Limits{BodyBytes: 200_000, OpenTasks: 1, Streams: 1}})
	for _, binding := range []string{"HTTP+JSON 1.0", "GRPC 1.0"} {
		agent := server.NewAgent("caller")
		c := connect(t, server.URL, binding, bearer(agent.Token))
		set := func(changes string) {
			server.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/limits", changes).Must()
		}
		expect := func(flag string, err error) { assert.Contains(t, binding, fmt.Sprint(err), flag) }
		send := func(text string, task sdk.TaskID) error {
			_, err := c.SendMessage(t.Context(), saying(text, task))
			return err
		}
		waiting := c.send(saying(agents.Ask, "")).ID
		expect("--max-body", send(strings.Repeat("x", 200_000), waiting))
		expect("--max-open-tasks", send("more", ""))
		for _, err := range c.SubscribeToTask(t.Context(), &sdk.SubscribeToTaskRequest{ID: waiting}) {
			assert.NoError(t, err)
			expect("--max-streams", firstError(c.SubscribeToTask(t.Context(), &sdk.SubscribeToTaskRequest{ID: waiting})))
			break
		}
		set(`{"stored_bytes":1,"open_tasks":9,"streams":9}`)
		expect("--max-stored-per-agent", send("more", ""))
		expect("--max-stored-per-agent", firstError(c.SendStreamingMessage(t.Context(), saying("more", ""))))
		assert.Equal(t, "the task under way", c.send(saying("this one", waiting)).Status.State, sdk.TaskStateCompleted)

		set(`{"requests_per_second":1}`)
		var err error
		for err == nil {
			_, err = c.GetTask(t.Context(), &sdk.GetTaskRequest{ID: waiting})
		}
		expect("--max-requests-per-second", err)
	}
}

func TestABodyPastAFixedLimitIsToldThatNoFlagHelps(t *testing.T) {
	t.Parallel()
	server := start(t, a2apush.Options{})
	token := server.NewAgent("caller").Token
	for _, path := range []string{"/mcp", "/v1/agents/register", "/v1/tools/whoami", "/v1/messages"} {
		refusal := server.Do(http.MethodPost, path, token, strings.Repeat(" ", 256<<10+1))
		assert.Equal(t, path, refusal.Status, http.StatusRequestEntityTooLarge)
		assert.Contains(t, path, refusal.Get("error.message").Str, "fixed limit", "--max-body")
	}
}
