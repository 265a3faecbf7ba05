package quota

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

type say = servertest.Saying

// site is a server whose tasks wait for input on "ask", work until released on "hold", give N
// chunks, each in a commit of its own, on "chunks N", and otherwise complete.
type site struct {
	*servertest.Server
	t       *testing.T
	release chan struct{}
}

func start(t *testing.T, options a2apush.Options) site {
	release := make(chan struct{})
	options.Executor = agents.Plays{OnExecute: func(turn agents.Turn) {
		switch verb, count, _ := strings.Cut(turn.Text(), " "); verb {
		case "ask":
			turn.Status(sdk.TaskStateInputRequired, "")
			return
		case "hold":
			turn.Status(sdk.TaskStateWorking, "")
			select {
			case <-release:
				turn.Chunk(strings.Repeat("x", 100_000))
			case <-turn.Ctx.Done():
				return
			}
		case "chunks":
			for range assert.Must(strconv.Atoi(count)) {
				turn.Chunk("x")
			}
		}
		turn.Status(sdk.TaskStateCompleted, "")
	}}
	return site{servertest.Start(t, options), t, release}
}

// otherNode returns a second node on Redis, and on the embedded store the only one.
func (s site) otherNode() site {
	if s.Options.Redis != "" {
		s.Server = s.Another()
	}
	return s
}

func (s site) client(agent servertest.Agent) servertest.A2AClient {
	return s.A2A(s.t, agent.Token, servertest.V1)
}

func (s site) setLimits(agent servertest.Agent, changes string) servertest.Answer {
	return s.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/limits", changes)
}

func (s site) limit(agent servertest.Agent, name string) gjson.Result {
	return s.Admin(http.MethodGet, "/admin/v1/agents/"+agent.ID+"/limits", "").Must().Get(`limits.#(name=="` + name + `")`)
}

func (s site) publish(agent servertest.Agent, header ...string) servertest.Answer {
	return s.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/changes", `{"type":"n"}`, header...)
}

func expectRefusal(t *testing.T, what string, answer servertest.Answer, parts ...string) {
	t.Helper()
	if answer.Code() != -32603 || slices.Contains(parts, storedFlag) { // JSON-RPC answers other limits with HTTP 200.
		assert.Equal(t, "the status of "+what, answer.Status, http.StatusTooManyRequests)
	}
	assert.Contains(t, "the refusal of "+what, answer.Body, parts...)
}
