package backup

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
	"github.com/a2apush/a2apush/test/kit/storekit"
)

var allStores = flag.Bool("all-stores", false, "back up from and restore into Sentinel and Cluster too")

// stores returns a way to make each kind of store. The embedded one has no URL.
func stores() map[string]func(*testing.T) string {
	kinds := map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return "" },
		"redis":    func(t *testing.T) string { return redistest.New(t).URL() },
	}
	if *allStores {
		kinds["sentinel"] = func(t *testing.T) string { return redistest.NewSentinel(t).URL() }
		kinds["cluster"] = func(t *testing.T) string { return redistest.NewCluster(t).URL() }
	}
	return kinds
}

func backUp(t *testing.T, s *servertest.Server) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "backup")
	binarytest.Run(t, "backup", file, "--admin-url", s.AdminURL, "--admin-token", servertest.AdminToken).Must()
	return file
}

// restore fills a new store, and serves it with the options of the server that was backed up.
func restore(t *testing.T, file string, options a2apush.Options, redis string) *servertest.Server {
	t.Helper()
	options.Data, options.Redis = t.TempDir(), redis
	result := binarytest.Run(t, "restore", file, "--data", options.Data, "--redis", redis, "--master-key", servertest.MasterKey).Must()
	assert.Contains(t, "the output", result.Stdout, "Restored and verified")
	assert.Contains(t, "the progress", result.Stderr, "Verifying: ", "Restoring: ")
	backend := assert.Must(a2apush.OpenStore(t.Context(), options))
	storekit.ExpectCounted(t, backend)
	assert.NoError(t, backend.Close())
	return servertest.Start(t, options)
}

func fails(t *testing.T, result binarytest.Result, because string) {
	t.Helper()
	assert.Equal(t, "the exit code", result.Code, 1)
	assert.Contains(t, "the error", result.Stderr, because)
}

func drain(t *testing.T, s *servertest.Server) {
	t.Helper()
	servertest.Eventually(t, "no push waits", func() bool {
		return s.Admin(http.MethodGet, "/admin/v1/overview", "").Must().Get("waiting").Int() == 0
	})
}

type task struct{ token, id string }

// load has each caller complete one task after another. stop waits for them to finish.
func load(t *testing.T, s *servertest.Server, callers []servertest.Agent, webhook string) (acknowledged func() []task, stop func()) {
	var mu sync.Mutex
	var tasks []task
	var stopping atomic.Bool
	var running sync.WaitGroup
	for _, caller := range callers {
		running.Go(func() {
			for client := s.A2A(t, caller.Token, servertest.V1); !stopping.Load(); {
				id := client.Send(servertest.Saying{Text: "work", Webhook: webhook}).TaskID()
				mu.Lock()
				tasks = append(tasks, task{caller.Token, id})
				mu.Unlock()
				time.Sleep(5 * time.Millisecond) // or a slow machine would pile up work for every restore
			}
		})
	}
	stop = func() {
		stopping.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return func() []task {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(tasks)
	}, stop
}

func TestABackupUnderLoadRestoresIntoEachKindOfStore(t *testing.T) {
	t.Parallel()
	binarytest.Path(t) // so that the load does not run while it is built
	for from, source := range stores() {
		t.Run("from "+from, func(t *testing.T) {
			t.Parallel()
			s := servertest.Start(t, a2apush.Options{Redis: source(t), Executor: agents.NewExecutor(0)})
			hook, callers := servertest.NewWebhook(t), []servertest.Agent{s.NewAgent("a"), s.NewAgent("b"), s.NewAgent("c")}
			for _, caller := range callers {
				s.Admin(http.MethodPost, "/admin/v1/agents/"+caller.ID+"/pause", "").Must() // so that every push waits
			}
			acknowledged, stop := load(t, s, callers, hook.URL)
			servertest.Eventually(t, "the load runs", func() bool { return len(acknowledged()) >= 50 })
			before := acknowledged()
			file := backUp(t, s)
			stop()
			s.Stop()
			t.Logf("%d tasks were acknowledged before the backup, and %d during it", len(before), len(acknowledged())-len(before))

			for to, target := range stores() {
				t.Run("to "+to, func(t *testing.T) {
					earlier, restored := len(hook.Pushes()), restore(t, file, s.Options, target(t))
					for _, task := range before {
						got := restored.A2A(t, task.token, servertest.V1).OnTask("GetTask", task.id).Event()
						assert.Equal(t, "the task", servertest.Outline(got), "task completed [echo: work]")
					}
					restored.Clock.Advance(time.Minute) // past the leases that the backup holds
					for _, caller := range callers {
						restored.Admin(http.MethodPost, "/admin/v1/agents/"+caller.ID+"/resume", "").Must()
					}
					drain(t, restored)
					restored.Stop()
					completed := map[string]bool{}
					for _, push := range hook.Pushes()[earlier:] {
						assert.Equal(t, "the webhook's token", push.Header.Get("X-A2A-Notification-Token"), servertest.WebhookToken)
						if strings.Contains(push.Body, "TASK_STATE_COMPLETED") {
							completed[push.Get("statusUpdate.taskId").Str] = true
						}
					}
					if i := slices.IndexFunc(before, func(task task) bool { return !completed[task.id] }); i >= 0 {
						t.Errorf("the end of %s was not pushed", before[i].id)
					}
				})
			}
		})
	}
}

func TestWhatTheCommandsRefuse(t *testing.T) {
	t.Parallel()
	s := binarytest.Command{Env: []string{"A2APUSH_ADMIN_TOKEN=", "A2APUSH_MASTER_KEY="}}.Serve(t)
	dir := s.Command.Dir
	run := func(args ...string) binarytest.Result {
		return binarytest.Command{Dir: dir, Args: args}.Start(t).Wait()
	}
	agent := run("agents", "create", "kept").Must()
	assert.Contains(t, "the output", run("backup", "file").Must().Stdout, "from the server")
	assert.Equal(t, "the file's mode", assert.Must(os.Stat(filepath.Join(dir, "file"))).Mode().Perm(), 0o600)
	whole := assert.Must(os.ReadFile(filepath.Join(dir, "file")))

	fails(t, run("backup", "a2apush-data/master-key"), "is not a backup")
	fails(t, run("backup", "file", "--admin-token", "wrong"), "refused the admin token")
	fails(t, run("backup", "no/such/file"), "cannot write to the folder")
	fails(t, run("backup", "file", "--data", "typo"), "no admin token in typo")
	fails(t, run("backup", "file", "--redis", redistest.New(t).URL()), "holds no complete a2apush store")
	cutOff := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(whole[:len(whole)/2]) }))
	defer cutOff.Close()
	fails(t, run("backup", "file", "--admin-url", cutOff.URL), "cut short or altered")
	fails(t, run("backup", "file", "--admin-url", s.URL), "has no route for backups")
	fails(t, run("backup", "file", "--offline"), "leave out --offline")
	fails(t, run("backup", "file", "--offline", "--redis", "localhost:1"), "give only one")
	fails(t, run("restore", "file"), "in use")
	fails(t, run("restore", "file", "--data", "redis://localhost:1"), "as --redis")
	assert.Equal(t, "the earlier backup", assert.Must(os.ReadFile(filepath.Join(dir, "file"))), whole)

	altered := slices.Clone(whole)
	altered[len(altered)/2] ^= 1
	for _, spoiled := range [][]byte{whole[:len(whole)-1], altered} {
		assert.NoError(t, os.WriteFile(filepath.Join(dir, "spoiled"), spoiled, 0o600))
		fails(t, run("restore", "spoiled", "--data", "new"), "cut short or altered")
	}
	fails(t, run("restore", "a2apush-data/admin-token", "--data", "new"), "not a backup")
	fails(t, run("restore", "file", "--data", "new", "--master-key", servertest.MasterKey), "master key is not the one")
	assert.Equal(t, "what the refused commands left", assert.Must(filepath.Glob(dir+"/*")), []string{dir + "/a2apush-data", dir + "/file", dir + "/spoiled"})

	s.Stop().Must()
	// Nothing shows that the folder's store is still the one in use: it may have moved to Redis.
	fails(t, run("backup", "file"), "--offline if it is the one in")
	assert.Equal(t, "the earlier backup", assert.Must(os.ReadFile(filepath.Join(dir, "file"))), whole)
	assert.Contains(t, "the output", run("backup", "file", "--offline").Must().Stdout, "from the stopped store")
	fails(t, run("restore", "file"), "move a2apush-data/store away")
	assert.NoError(t, os.RemoveAll(filepath.Join(dir, "a2apush-data", "store")))
	assert.Contains(t, "the output", run("restore", "file").Must().Stdout, "Next: a2apush serve --data ./a2apush-data")
	assert.NoError(t, s.Restart())
	assert.Contains(t, "the agents", run("agents").Must().Stdout, regexp.MustCompile(`dgt_\w+`).FindString(agent.Stdout), "kept")
}
