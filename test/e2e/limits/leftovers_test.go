package limits

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/store"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/sample"
	"github.com/a2apush/a2apush/test/kit/servertest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

// inspected is a sample whose store the test can list while the server runs.
type inspected struct {
	*sample.Sample
	t       *testing.T
	backend store.Backend
}

func inspect(t *testing.T, options a2apush.Options) inspected {
	options.Data = t.TempDir()
	backend, err := a2apush.OpenStore(t.Context(), options)
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	options.Backend = backend
	return inspected{sample.Start(t, options), t, backend}
}

// keys returns "OWNER NAME" for each record, counter and index entry that is not the installation's.
func (s inspected) keys() (keys []string) {
	assert.NoError(s.t, s.backend.Dump(s.t.Context(), func(write store.Write) error {
		if write.Key.Owner != store.System {
			keys = append(keys, write.Key.Owner+" "+write.Key.Name)
		}
		return nil
	}))
	return keys
}

// passUntil moves the clock on by step at a time until the store has no key that is unwanted.
func (s inspected) passUntil(step time.Duration, unwanted func(key string) bool) {
	s.t.Helper()
	var left []string
	defer func() {
		if len(left) > 0 {
			s.t.Logf("left in the store:\n%s", strings.Join(left, "\n"))
		}
	}()
	servertest.Eventually(s.t, "nothing unwanted is left", func() bool {
		s.Clock.Advance(step)
		time.Sleep(2 * s.Options.Poll)
		left = slices.DeleteFunc(s.keys(), func(key string) bool { return !unwanted(key) })
		return len(left) == 0
	})
	storekit.ExpectCounted(s.t, s.backend)
}

// bare returns an agent's id as all ids of its things hold it.
func bare(agent servertest.Agent) string { return strings.TrimPrefix(agent.ID, "dgt_") }

func TestRetentionLeavesOnlyWhatLastsAsLongAsItsAgent(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		s := inspect(t, options)
		sample.Drain(t, s.Server, s.Host)
		for _, task := range []string{s.Asking, s.Running} {
			s.A2A(t, s.Main.Token, servertest.V1).OnTask("CancelTask", task).Must()
		}
		s.RPC("/a2a/"+s.Main.ID, s.Main.Token, "CancelTask", `{"id":"`+s.Watch+`"}`).Must()
		s.Do(http.MethodPost, "/v1/runtime/callback/remove", s.Friend.Token, "").Must()
		registrationHook := s.Admin(http.MethodGet, "/admin/v1/webhooks", "").Get(`webhooks.#(profile=="registration").id`).String()

		var approved, registrations []string
		for _, agent := range []servertest.Agent{s.Main, s.Friend, s.Stranger} {
			approved, registrations = append(approved, agent.ID), append(registrations, agent.RegistrationID)
		}
		agent := "(" + strings.Join(approved, "|") + ")"
		// An approved agent with its place in the lists, its registration task with the counters of
		// completed tasks, that task's webhook, contacts, and the daily check of a proof.
		lasting := regexp.MustCompile(strings.Join([]string{
			`^` + agent + ` (agent|inbox|runtime|revoked|proofs|peers|stored)$`,
			`^shared\.\d+ agents:(approved)?:(.*` + agent + `)?$`,
			strings.Join(registrations, "|"), `^` + agent + ` (tasks:|context::\w+):4:$`,
			`webhook:` + registrationHook + `$`, ` peer:(contact:.*)?` + s.Contact + `$`, `recheck`,
		}, "|"))
		s.passUntil(db.DefaultRetention/2, func(key string) bool { return !lasting.MatchString(key) })

		if contexts := strings.Count(strings.Join(s.keys(), "\n")+"\n", ":4:\n"); contexts != 2*len(approved) {
			t.Errorf("%d counters of tasks are left, want two for each registration", contexts)
		}
		client := s.A2A(t, s.Main.Token, servertest.V1)
		if tasks := client.Call("ListTasks", "{}").Must(); tasks.Get("result.totalSize").Int() != 1 {
			t.Errorf("only the registration should be left: %s", tasks.Body)
		}
		client.Call("GetTaskPushNotificationConfig", `{"taskId":"`+s.Main.RegistrationID+`","id":"default"}`).Must()
	})
}

func TestUndeliveredEventsOutliveTheirTask(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		options.PushEvents = "each" // The test counts events by their pushes.
		s := inspect(t, options)
		client, agent := s.A2A(t, s.Main.Token, servertest.V1), "/admin/v1/agents/"+s.Main.ID
		s.Admin(http.MethodPost, agent+"/pause", "").Must()
		for range 3 {
			s.passUntil(db.DefaultRetention+time.Hour, func(key string) bool {
				retired, ok := db.ParseStamp(strings.TrimPrefix(key, s.Main.ID+" retired:"))
				return ok && s.Clock.Now().Sub(retired) > db.DefaultRetention
			})
		}
		if code := client.OnTask("GetTask", s.Finished).Code(); code != -32001 {
			t.Errorf("a task past its retention: got code %d", code)
		}
		s.Host.Revive()
		s.Admin(http.MethodPost, agent+"/resume", "").Must()
		servertest.Eventually(t, "the task's events arrive", func() bool { return len(s.Host.Accepted()["finished"]) == s.Options.Limits.WaitingEvents })
		s.passUntil(db.DefaultRetention/2, func(key string) bool { return strings.Contains(key, s.Finished) })
	})
}

func TestDeletingAgentsLeavesNothing(t *testing.T) {
	t.Parallel()
	servertest.BothStores(t, func(t *testing.T, options a2apush.Options) {
		s := inspect(t, options)
		for _, agent := range []servertest.Agent{s.Main, s.Friend, s.Stranger, s.Pending, s.Declined} {
			s.Admin(http.MethodDelete, "/admin/v1/agents/"+agent.ID, "").Must()
			for _, key := range s.keys() {
				// What it sent to another agent is that agent's. The scheduler drops an entry that has
				// no job once it falls due.
				owner, name, _ := strings.Cut(key, " ")
				if owner == agent.ID || owner == db.Shared(agent.ID) && strings.Contains(name, bare(agent)) && !strings.HasPrefix(name, "due:") {
					t.Errorf("the store still holds %s", key)
				}
			}
		}
		s.Clock.Advance(25 * time.Hour)
		s.passUntil(0, func(string) bool { return true })
	})
}
