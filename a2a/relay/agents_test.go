package relay_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a/relay"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
)

var everyBinding = flag.Bool("every-binding", false, "front every SDK over every binding, streaming and polled")

// fronted is a real agent behind a node.
type fronted struct {
	*agents.Agent
	node      *node
	sdk       agents.SDK
	binding   agents.Binding
	streaming bool
}

// servedByGoV2 reports whether the agent's server is a2a-go v2's, which takes no follow-up in auth-required.
func (f fronted) servedByGoV2() bool {
	return f.sdk == agents.GoV2 || f.sdk == agents.GoV03 && f.binding == agents.REST
}

func (f fronted) lastMessage() agents.Message {
	messages := f.Messages()
	return messages[len(messages)-1]
}

func TestInFrontOfRealAgents(t *testing.T) {
	t.Parallel()
	steps := []struct {
		name string
		run  func(*testing.T, fronted)
	}{
		{"task", relaysATask},
		{"direct reply", relaysADirectReply},
		{"follow-ups", relaysFollowUps},
		{"updates and chunks", relaysUpdatesAndChunks},
		{"callers stay apart", keepsCallersApart},
		{"cancel", forwardsCancels},
		{"interruptions", outlastsInterruptions}, // It releases the agent, so it is last to hold.
		{"secrets", keepsCallersSecrets},
	}
	for _, kit := range agents.SDKs {
		for _, options := range []agents.Options{
			{Binding: agents.JSONRPC, Streaming: true}, {Binding: agents.JSONRPC},
			{Binding: agents.REST, Streaming: true}, {Binding: agents.REST},
			{Binding: agents.GRPC, Streaming: true}, {Binding: agents.GRPC},
		} {
			if !*everyBinding && options.Binding != agents.JSONRPC && (!options.Streaming || kit == agents.JSV1 || kit == agents.JSV03) {
				continue
			}
			t.Run(fmt.Sprintf("%s/%s/streaming=%v", kit, options.Binding, options.Streaming), func(t *testing.T) {
				t.Parallel()
				key := http.Header{"X-Api-Key": {"the-operators-key"}}
				options.SDK, options.Header = kit, key
				agent := agents.Start(t, options)
				f := fronted{agent, startNode(t, relay.Options{URL: agent.URL, Header: key}), kit, options.Binding, options.Streaming}
				for _, step := range steps {
					t.Run(step.name, func(t *testing.T) {
						f.node.t = t
						step.run(t, f)
					})
				}
			})
		}
	}
}

func relaysATask(t *testing.T, f fronted) {
	events := f.node.as("a").stream(say("hello"), "")
	got := outline(events)
	if !f.streaming && !strings.Contains(got, "working") { // A poll may miss it.
		got = strings.Replace(got, "submitted", "submitted, working", 1)
	}
	assert.Equal(t, "events", got, "submitted, working, =echo: hello, completed")
	assert.Equal(t, "failure", describe(f.node.as("a").send(say(agents.Fail))), "failed(it broke)")

	streamed := slices.ContainsFunc(f.Requests(), func(r agents.Request) bool { return strings.Contains(strings.ToLower(r.Method), "stream") })
	assert.Equal(t, "streamed", streamed, f.streaming)
}

func relaysADirectReply(t *testing.T, f fronted) {
	message := say(agents.Reply)
	message.ContextID = "chat"
	var upstreams []string
	for range 3 {
		event, err := f.node.as("a").try(&sdk.SendMessageRequest{Message: message})
		if err != nil {
			t.Fatal(err)
		}
		assert.Equal(t, "reply", describe(event), "message(echo: reply)")
		assert.Equal(t, "ids", event.TaskInfo(), sdk.TaskInfo{ContextID: "chat"})
		upstreams = append(upstreams, f.lastMessage().ContextID)
	}
	if upstreams[0] != "" || upstreams[1] == "" || upstreams[1] == "chat" || upstreams[2] != upstreams[1] {
		t.Errorf("contexts sent upstream = %q, want none and then the upstream's own", upstreams)
	}
}

func relaysFollowUps(t *testing.T, f fronted) {
	a := f.node.as("a")
	task := a.send(say(agents.Ask))
	assert.Equal(t, "first answer", describe(task), "input_required(which one?)")
	assert.Equal(t, "second answer", describe(a.send(answer(task, agents.Ask))), "input_required(which one?)")
	want := "ask, which one?, ask, which one?, blue"
	if !f.servedByGoV2() {
		assert.Equal(t, "third answer", describe(a.send(answer(task, agents.Auth))), "auth_required(sign in)")
		want = "ask, which one?, ask, which one?, auth, sign in, blue"
	}
	task = a.send(answer(task, "blue"))
	assert.Equal(t, "last answer", describe(task), "completed [echo: blue]")
	assert.Equal(t, "history", history(task), want)

	shown, sent := string(assert.Must(json.Marshal(task))), f.lastMessage()
	for _, id := range []string{sent.TaskID, sent.ContextID, sent.ID} {
		if strings.Contains(shown, id) {
			t.Errorf("the upstream's id %q is in the task: %s", id, shown)
		}
	}
}

func relaysUpdatesAndChunks(t *testing.T, f fronted) {
	const count = 100
	var numbers []string
	for i := range count {
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	a := f.node.as("a")
	assert.Equal(t, "history", history(a.send(say(agents.Updates(count)))), agents.Updates(count)+", "+strings.Join(numbers, ", "))
	assert.Equal(t, "task", describe(a.send(say(agents.Chunks(count)))), "completed ["+strings.Join(numbers, " ")+"]")
}

func keepsCallersApart(t *testing.T, f fronted) {
	a, b := f.node.as("a"), f.node.as("b")
	task := a.send(say(agents.Ask))
	a.send(answer(task, agents.Ask))
	theirs := f.lastMessage()

	own := say(agents.Reply)
	own.ContextID, own.ReferenceTasks = task.ContextID, []sdk.TaskID{task.ID}
	assert.Must(a.try(&sdk.SendMessageRequest{Message: own}))
	first := f.lastMessage()
	assert.Equal(t, "the owner's context", first.ContextID, theirs.ContextID)
	if f.binding != agents.REST || f.sdk == agents.GoV2 || f.sdk == agents.JSV1 { // 0.3's REST has no references.
		assert.Equal(t, "the owner's references", strings.Join(first.ReferenceTasks, " "), theirs.TaskID)
	}

	for _, contextID := range []string{task.ContextID, theirs.ContextID} {
		other := *own
		other.ContextID, other.ReferenceTasks = contextID, []sdk.TaskID{task.ID, sdk.TaskID(theirs.TaskID)}
		assert.Must(b.try(&sdk.SendMessageRequest{Message: &other}))
		if got := f.lastMessage(); got.ContextID != "" || len(got.ReferenceTasks) > 0 || got.ID == first.ID {
			t.Errorf("another caller's message went upstream as %+v", got)
		}
	}
	for _, id := range []sdk.TaskID{task.ID, sdk.TaskID(theirs.TaskID)} {
		if _, err := b.try(&sdk.SendMessageRequest{Message: answer(&sdk.Task{ID: id}, "mine")}); !errors.Is(err, sdk.ErrTaskNotFound) {
			t.Errorf("another caller's follow-up gave %v", err)
		}
	}
}

func forwardsCancels(t *testing.T, f fronted) {
	a := f.node.as("a")
	cancelsSentAfter := func(id sdk.TaskID) int {
		task, err := a.cancel(id)
		if err != nil {
			t.Fatal(err)
		}
		assert.Equal(t, "state", task.Status.State, sdk.TaskStateCanceled)
		return len(slices.DeleteFunc(f.Requests(), func(r agents.Request) bool { return !strings.Contains(strings.ToLower(r.Method), "cancel") }))
	}
	assert.Equal(t, "cancels sent for a working task", cancelsSentAfter(a.hold()), 1)
	most := 1
	if f.sdk == agents.GoV2 || f.sdk == agents.GoV03 {
		most = 2 // The Go SDK may refuse the first while its turn ends.
	}
	if sent := cancelsSentAfter(a.send(say(agents.Ask)).ID) - 1; sent < 1 || sent > most {
		t.Errorf("%d cancels sent for a task that waits", sent)
	}
}

func outlastsInterruptions(t *testing.T, f fronted) {
	a, before := f.node.as("a"), len(f.Messages())
	restarted := a.hold()
	f.node.stop()
	f.node.start()
	cut := a.hold()
	signIn := a.send(say(agents.AuthHold))
	assert.Equal(t, "state", describe(signIn), "auth_required(sign in)")
	sent := 3
	if f.sdk == agents.GoV2 {
		sent++
		assert.Contains(t, "a refused follow-up", describe(a.send(answer(signIn, "done"))), "auth_required(The last message was not taken", "sign in")
	}
	f.CutConnections()
	f.Release()

	assert.Equal(t, "after a restart", describe(a.finished(restarted)), "completed [before after]")
	assert.Equal(t, "after a broken stream", describe(a.finished(cut)), "completed [before after]")
	assert.Equal(t, "after signing in elsewhere", describe(a.finished(signIn.ID)), "completed [echo: auth-hold]")
	assert.Equal(t, "messages sent upstream", len(f.Messages())-before, sent)
}

func keepsCallersSecrets(t *testing.T, f fronted) {
	for _, request := range f.Requests() {
		if text := fmt.Sprint(request.Header, string(request.Body)); strings.Contains(text, "token-of-") {
			t.Errorf("a caller's token went upstream: %s", text)
		}
	}
}
