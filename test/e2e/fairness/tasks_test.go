package fairness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

type say = servertest.Saying

func host(t *testing.T, options a2apush.Options, plays agents.Plays) (*servertest.Server, servertest.A2AClient) {
	options.Executor = plays
	s := servertest.Start(t, options)
	return s, s.A2A(t, s.NewAgent("Caller").Token, servertest.V1)
}

func TestSilentTasksEndWithAPush(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		told, speak := make(chan string, 2), make(chan struct{})
		options.TaskTimeout, options.Retention = 3*time.Hour, 10*time.Hour
		s, client := host(t, options, agents.Plays{
			OnExecute: func(turn agents.Turn) {
				if turn.Text() == "ask" {
					turn.Status(sdk.TaskStateInputRequired, "")
					return
				}
				turn.Status(sdk.TaskStateWorking, "")
				<-speak
				turn.Chunk("late")
				<-turn.Ctx.Done()
			},
			OnCancel: func(turn agents.Turn) { told <- string(turn.TaskID) },
		})
		working, waiting := servertest.NewWebhook(t), servertest.NewWebhook(t)
		workingID := client.Send(say{Text: "work", Webhook: working.URL, NoWait: true}).TaskID()
		waitingID := client.Send(say{Text: "ask", Webhook: waiting.URL}).TaskID()
		working.Until("working")
		quietAfter := func(passed time.Duration) int64 {
			s.Clock.Advance(passed)
			s.Settle(t)
			return s.Admin(http.MethodGet, "/admin/v1/overview", "").Get("quietTasks").Int()
		}
		assert.Equal(t, "quiet after two hours", quietAfter(2*time.Hour), 1)
		close(speak)
		working.Until("+late")
		assert.Equal(t, "quiet after an event", quietAfter(30*time.Minute), 0)
		assert.Equal(t, "quiet, four hours after it began", quietAfter(90*time.Minute), 1)

		s.Clock.Advance(2 * time.Hour)
		assert.Contains(t, "the push", working.Next().Body, "TASK_STATE_FAILED", "--task-timeout")
		assert.Equal(t, "canceled at the agent", <-told, workingID)
		client.AwaitTask(waitingID, "task input-required")
		assert.Equal(t, "quiet at the end", quietAfter(5*time.Hour), 0)
		assert.Equal(t, "canceled at the agent", <-told, waitingID)
		waiting.Until("input-required")
		assert.Contains(t, "the push", waiting.Next().Body, "TASK_STATE_CANCELED", "--retention")
	})
}

func TestAnAgentThatNeverAnswersAMessageTimesOutToo(t *testing.T) {
	t.Parallel()
	told := make(chan string, 2)
	_, client := host(t, a2apush.Options{TaskTimeout: 500 * time.Millisecond}, agents.Plays{
		OnExecute: func(turn agents.Turn) {
			if turn.Text() == "ask" {
				turn.Status(sdk.TaskStateInputRequired, "")
				return
			}
			<-turn.Ctx.Done()
		},
		OnCancel: func(turn agents.Turn) { told <- string(turn.TaskID) },
	})
	for _, taskID := range []string{"", client.Send(say{Text: "ask"}).TaskID()} {
		hook := servertest.NewWebhook(t)
		answer := client.Send(say{Text: "hang", TaskID: taskID, Webhook: hook.URL}).Must()
		assert.Contains(t, "the answer", answer.Body, "TASK_STATE_FAILED", "--task-timeout")
		assert.Equal(t, "canceled at the agent", <-told, answer.TaskID())
		hook.Until("failed(The agent sent nothing for 500ms, which is the server's --task-timeout.)")
	}
}

func TestSendsThatWaitForTheirFirstEventCountAsOpenTasks(t *testing.T) {
	t.Parallel()
	began, finish := make(chan struct{}), make(chan struct{})
	s, client := host(t, a2apush.Options{Limits: a2apush.Limits{OpenTasks: 3}}, agents.Plays{OnExecute: func(turn agents.Turn) {
		if turn.Text() == "slow" {
			began <- struct{}{}
			<-finish
		}
		turn.Status(sdk.TaskStateCompleted, "")
	}})
	var sends sync.WaitGroup
	for range 3 {
		sends.Go(func() { client.Send(say{Text: "slow"}).Must() })
		<-began
	}
	assert.Contains(t, "the refusal", client.Send(say{Text: "more"}).Body, "3 unfinished tasks", "--max-open-tasks")
	assert.Equal(t, "the use in the metrics", usedInMetrics(s, "open_tasks"), "3")
	close(finish)
	sends.Wait()
	client.Send(say{Text: "more"}).Must()
}

func TestAnAgentAtItsLimitOfStreamsShowsInTheMetrics(t *testing.T) {
	t.Parallel()
	s, client := host(t, a2apush.Options{Limits: a2apush.Limits{Streams: 1}}, agents.Plays{OnExecute: func(turn agents.Turn) {
		turn.Status(sdk.TaskStateInputRequired, "")
	}})
	client.Subscribe(client.Send(say{Text: "ask"}).TaskID()).Next()
	assert.Equal(t, "the use in the metrics", usedInMetrics(s, "streams"), "1")
}

// usedInMetrics returns what the only agent in the metrics uses of a limit, or "".
func usedInMetrics(s *servertest.Server, limit string) string {
	for line := range strings.Lines(s.Admin(http.MethodGet, "/metrics", "").Body) {
		if _, value, found := strings.Cut(line, `limit="`+limit+`"} `); found && strings.HasPrefix(line, "a2apush_agent_used{") {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func TestATaskNamedManyTimesIsLoadedOnce(t *testing.T) {
	t.Parallel()
	_, client := host(t, a2apush.Options{}, agents.Plays{OnExecute: func(turn agents.Turn) {
		turn.Status(sdk.TaskStateCompleted, fmt.Sprint(len(turn.RelatedTasks)))
	}})
	id := client.Send(say{Text: "first"}).TaskID()
	ids := `"` + strings.ToUpper(id) + `"` + strings.Repeat(`,"`+id+`"`, 99)
	answer := client.Call("SendMessage", `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"}],"referenceTaskIds":[`+ids+`]}}`)
	assert.Equal(t, "related tasks", servertest.Outline(answer.Event()), "task completed(1)")
}

func TestALargeTaskIsAnsweredWholeByEveryMethod(t *testing.T) {
	t.Parallel()
	piece, more := strings.Repeat("x", 300<<10), make(chan struct{})
	s, client := host(t, a2apush.Options{}, agents.Plays{OnExecute: func(turn agents.Turn) {
		for range 10 {
			turn.Chunk(piece)
		}
		turn.Status(sdk.TaskStateAuthRequired, "")
		<-more
		turn.Chunk(piece)
		turn.Status(sdk.TaskStateCompleted, "")
	}})
	pieces := func(text string) int { return strings.Count(text, piece) }
	first := client.Send(say{Text: "go"}).Must()
	assert.Equal(t, "SendMessage", pieces(first.Get("result.task.artifacts.0.parts").Raw), 10)
	id := first.TaskID()
	var streams []*servertest.TaskStream
	for _, client := range []servertest.A2AClient{client, s.A2A(t, client.Token, servertest.V03)} {
		get := client.Request("GetTask", `{"id":"`+id+`"}`)
		notification := `{"jsonrpc":"2.0","method":"` + client.Pick("GetTask", "tasks/get") + `","params":{"id":"` + id + `"}}`
		batch := client.Post("[" + get + "," + notification + "," + `{"jsonrpc":"2.0","id":2,"method":"nothing"}` + "," + get + "]")
		assert.Equal(t, "valid JSON", json.Valid([]byte(batch.Body)), true)
		assert.Equal(t, "a batch", []int{pieces(batch.Get("0.result").Raw), int(batch.Get("1.error.code").Int()), pieces(batch.Get("2.result").Raw)}, []int{10, -32601, 10})
		list := client.Call("ListTasks", `{"includeArtifacts":true}`).Must()
		assert.Equal(t, "ListTasks", pieces(list.Get("result.tasks.0.artifacts").Raw), 10)
		for range 2 {
			stream := client.Subscribe(id)
			assert.Equal(t, "a stream's snapshot", pieces(stream.Next()), 10)
			streams = append(streams, stream)
		}
	}
	close(more)
	for _, stream := range streams {
		assert.Equal(t, "the rest of a stream", strings.TrimSuffix(stream.Rest(), "!") == "+"+piece+", completed", true)
	}
}

func TestABodyOfTooManyValuesIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	_, client := host(t, a2apush.Options{Limits: a2apush.Limits{MemoryBytes: 8 << 20}}, agents.Plays{OnExecute: func(turn agents.Turn) {
		turn.Status(sdk.TaskStateCompleted, "")
	}})
	send := func(part string) servertest.Answer {
		return client.Call("SendMessage", `{"message":{"messageId":"m","role":"ROLE_USER","parts":[`+part+`]}}`)
	}
	objects := strings.Repeat(`{"":0},`, 100_000)
	refusal := send(`{"data":[` + objects + `0]}`)
	assert.Equal(t, "the status", refusal.Status, http.StatusRequestEntityTooLarge)
	assert.Contains(t, "the refusal", refusal.Body, "--max-memory")
	for range 4 { // each takes the agent's whole share, and so has to give it back
		send(`{"text":` + strconv.Quote(objects+objects) + `}`).Must()
	}
}
