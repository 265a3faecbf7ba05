package hosted_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/embedded"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// unreliable counts the commits that write a task's head, and answers one of them with
// store.ErrUnavailable, after or without applying it.
type unreliable struct {
	store.Backend
	applies        bool
	commits, spoil atomic.Int64
}

func (u *unreliable) Commit(ctx context.Context, batch []store.Commit) []error {
	var results []error
	for _, commit := range batch {
		writesTask := slices.ContainsFunc(commit.Writes, func(w store.Write) bool { return strings.HasPrefix(w.Key.Name, "task:tsk_") })
		spoiled := writesTask && u.commits.Add(1) == u.spoil.Load()
		result := store.ErrUnavailable
		if !spoiled || u.applies {
			if err := u.Backend.Commit(ctx, []store.Commit{commit})[0]; !spoiled {
				result = err
			}
		}
		results = append(results, result)
	}
	return results
}

func start(t *testing.T, applies bool, play agents.Play) (*servertest.Server, servertest.A2AClient, *unreliable) {
	memory, err := embedded.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { memory.Close() })
	backend := &unreliable{Backend: memory, applies: applies}
	server := servertest.Start(t, a2apush.Options{
		Backend: backend, Executor: agents.Plays{OnExecute: play},
		PushEvents:   "each", // Events that wait out a lost lease would merge, and these tests count them.
		Authenticate: func(*http.Request) (*a2asrv.User, error) { return &a2asrv.User{Name: "ada"}, nil },
	})
	return server, server.A2A(t, "ada", servertest.V1), backend
}

func eitherWay(t *testing.T, name string, test func(t *testing.T, applies bool)) {
	for _, applies := range []bool{true, false} {
		t.Run(fmt.Sprintf("%s/applied=%t", name, applies), func(t *testing.T) {
			t.Parallel()
			test(t, applies)
		})
	}
}

// flush returns once the events before it are committed.
func flush(turn agents.Turn) { _ = a2a.NotesFrom(turn.Ctx).SaveTask(turn.Ctx, []byte("note")) }

func TestAQuickTaskIsOneCommit(t *testing.T) {
	t.Parallel()
	_, client, backend := start(t, true, func(turn agents.Turn) { turn.Status(sdk.TaskStateCompleted, "") })
	client.Send(servertest.Saying{Text: "go"}).Must()
	if commits := backend.commits.Load(); commits != 1 {
		t.Errorf("took %d commits", commits)
	}
}

func TestALostCommitNeitherLosesNorRepeatsAnEvent(t *testing.T) {
	t.Parallel()
	for spoil := range int64(3) {
		eitherWay(t, fmt.Sprint("commit ", spoil+2), func(t *testing.T, applies bool) {
			server, client, backend := start(t, applies, func(turn agents.Turn) {
				flush(turn)
				for _, text := range []string{"1", "2"} {
					turn.Chunk(text)
					flush(turn)
				}
				turn.Status(sdk.TaskStateCompleted, "")
			})
			backend.spoil.Store(spoil + 2)
			hook := servertest.NewWebhook(t)
			if got := servertest.Outline(client.Send(servertest.Saying{Text: "go", Webhook: hook.URL}).Event()); got != "task completed [1 2]" {
				t.Errorf("answered %s", got)
			}
			server.Clock.Advance(2 * jobs.LeaseTerm) // the lost commit may have taken the webhook's lease
			if got := hook.Until("completed"); got != "task submitted, +1, +2, completed" {
				t.Errorf("pushed %s", got)
			}
		})
	}
}

func TestALostCommitKeepsADirectReply(t *testing.T) {
	t.Parallel()
	eitherWay(t, "with a key", func(t *testing.T, applies bool) {
		var calls atomic.Int64
		_, client, backend := start(t, applies, func(turn agents.Turn) { turn.Reply(fmt.Sprint("call ", calls.Add(1))) })
		backend.spoil.Store(2)
		for range 2 {
			if got := servertest.Outline(client.Send(servertest.Saying{Text: "go"}, "Idempotency-Key", "k").Event()); got != "message(call 1)" {
				t.Errorf("answered %s", got)
			}
		}
	})
}

func TestALostClaimLeavesTheTaskWaiting(t *testing.T) {
	t.Parallel()
	eitherWay(t, "follow-up", func(t *testing.T, applies bool) {
		_, client, backend := start(t, applies, func(turn agents.Turn) {
			if turn.StoredTask == nil {
				turn.Status(sdk.TaskStateInputRequired, "")
			} else {
				turn.Status(sdk.TaskStateCompleted, turn.Text())
			}
		})
		id := client.Send(servertest.Saying{Text: "go"}).TaskID()
		backend.spoil.Store(backend.commits.Load() + 1)
		if answer := client.Send(servertest.Saying{Text: "lost", TaskID: id}); answer.Status != http.StatusServiceUnavailable {
			t.Fatalf("got %d %s", answer.Status, answer.Body)
		}
		servertest.Eventually(t, "the task takes a message", func() bool { return client.Send(servertest.Saying{Text: "again", TaskID: id}).Code() == 0 })
		client.AwaitTask(id, "task completed(again)")
	})
}

func TestALostFirstCommitLeavesNoTaskWorking(t *testing.T) {
	t.Parallel()
	server, client, backend := start(t, true, func(turn agents.Turn) {
		turn.Status(sdk.TaskStateWorking, "")
		<-turn.Ctx.Done()
	})
	backend.spoil.Store(1)
	if answer := client.Send(servertest.Saying{Text: "go"}); answer.Status != http.StatusServiceUnavailable {
		t.Fatalf("got %d %s", answer.Status, answer.Body)
	}
	server.Clock.Advance(2 * jobs.LeaseTerm)
	servertest.Eventually(t, "the task has failed", func() bool {
		return client.Call("ListTasks", `{}`).Get("result.tasks.0.status.state").String() == "TASK_STATE_FAILED"
	})
}

func TestALoneChunkIsStoredWhileItsWebhookLags(t *testing.T) {
	t.Parallel()
	next, finish := make(chan struct{}, 2), make(chan struct{})
	server, client, _ := start(t, true, func(turn agents.Turn) {
		turn.Status(sdk.TaskStateWorking, "")
		<-next
		turn.Chunk("1")
		<-next
		turn.Chunk("2")
		<-finish
		turn.Status(sdk.TaskStateCompleted, "")
	})
	hook, answer := servertest.NewWebhook(t), make(chan struct{})
	hook.OnPush(func(http.ResponseWriter, servertest.Push) { <-answer })
	release := sync.OnceFunc(func() { close(finish); close(answer) })
	defer release()
	id := client.Send(servertest.Saying{Text: "go", Webhook: hook.URL, NoWait: true}).TaskID()
	server.Clock.Freeze() // so that the lag which the first chunk's commit sees still counts for the second
	server.Clock.Advance(time.Second)
	for _, stored := range []string{"[1]", "[1 2]"} {
		next <- struct{}{}
		client.AwaitTask(id, "task working "+stored)
	}
	release()
	if got := hook.Until("completed"); got != "task submitted, working, +1, +2, completed" {
		t.Errorf("pushed %s", got)
	}
}
