package admin

import (
	"bufio"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

var (
	ourFamily      = regexp.MustCompile(`^(a2apush|go|process)_`)
	standardFamily = regexp.MustCompile(`^(a2apush_)?(go|process)_`)
)

func (f fixture) metrics() string { return f.Admin(http.MethodGet, "/metrics", "").Must().Body }

func (f fixture) awaitMetric(line string) {
	f.t.Helper()
	servertest.Eventually(f.t, line, func() bool { return strings.Contains(f.metrics(), "\na2apush_"+line+"\n") })
}

func TestMetricsCountWhatHappened(t *testing.T) {
	onBothStores(t, func(t *testing.T, f fixture) {
		agent, _, _ := f.buried(servertest.NewWebhook(t))
		f.watch(agent.ID, agent.Token, "m", servertest.NewWebhook(t))
		f.post("/agents/"+agent.ID+"/changes/", `{"type":"t"}`).Must()
		f.awaitMetric(`delivery_lag_seconds_count{profile="watch"} 1`)
		f.RPC("/a2a", agent.Token, "GetTask", `{"id":"none"}`)
		f.RPC("/a2a", agent.Token, "Invented"+agent.ID, `{}`)
		f.Do(http.MethodGet, "/a2a/rest/tasks/none", agent.Token, "")
		f.Do("INVENTED", "/"+agent.ID, "", "")
		f.post("/agents/"+agent.ID+"/pause", "").Must()
		f.post("/agents/"+agent.ID+"/changes", `{"type":"t"}`).Must()
		for _, line := range []string{
			`attempts_total{profile="registration",reason="http_5xx"} 6`, `attempts_total{profile="watch",reason="delivered"} 1`,
			`rpc_requests_total{code="-32001",method="GetTask"} 2`, `rpc_requests_total{code="-32601",method="unknown"} 1`,
			`rpc_requests_total{code="0",method="SendMessage"} 1`, `http_requests_total{code="404",route="unknown"} 1`,
			`http_requests_total{code="200",route="POST /admin/v1/agents/{id}/changes"} 2`,
			`dead_letters 1`, `waiting_events 1`, `troubled_webhooks 2`, `agents{status="approved"} 1`, `store_up 1`,
		} {
			f.awaitMetric(line)
		}
		f.Clock.Advance(1000 * time.Second)
		metrics := f.metrics()
		if !regexp.MustCompile(`\na2apush_oldest_waiting_event_seconds 10\d\d`).MatchString(metrics) {
			t.Error("the waiting event has not aged")
		}
		for line := range strings.Lines(metrics) {
			if line[0] != '#' && (!ourFamily.MatchString(line) || strings.Contains(line, agent.ID) || strings.Contains(line, "/a2a")) {
				t.Errorf("unexpected series %s", line)
			}
		}
	})
}

func TestMetricsSayWhenTheStoreIsAway(t *testing.T) {
	t.Parallel()
	redis := redistest.New(t)
	f := fixture{servertest.Start(t, a2apush.Options{Redis: redis.URL()}), t}
	redis.Kill()
	f.awaitMetric("store_up 0")
	if strings.Contains(f.metrics(), "a2apush_waiting_events") {
		t.Error("a backlog is reported that could not be read")
	}
	refused(t, f.get("/agents"), http.StatusServiceUnavailable, "store")
}

func TestAnObservedStreamStillFlushes(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{})
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/v1/events", nil)
	request.Header.Set("Authorization", "Bearer "+s.NewAgent("one").Token)
	response, err := (&http.Client{Timeout: servertest.Patience}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); !strings.Contains(lines.Text(), "ready"); {
		if !lines.Scan() {
			t.Fatalf("no ready event: %v", lines.Err())
		}
	}
}

func TestAlertsAndTheManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	f := fixture{servertest.Start(t, a2apush.Options{Upstream: agents.Start(t, agents.Options{}).URL}), t}
	agent := f.NewAgent("one")
	f.RPC("/a2a", agent.Token, "ListTasks", "{}").Must()
	f.Admin(http.MethodPost, "/admin/v1/agents/"+agent.ID+"/limits", `{"stored_bytes":1}`).Must() // Only an agent near a limit has series.
	metrics := f.metrics()
	rules, manual := read(t, "deploy/alerts.yml"), read(t, "docs/operations.md")
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal([]byte(rules), &file); err != nil || len(file.Groups) == 0 || len(file.Groups[0].Rules) == 0 {
		t.Fatalf("reading the rules: %v", err)
	}
	used := manual
	for _, rule := range file.Groups[0].Rules {
		used += "\n" + rule.Expr
		if rule.Expr == "" || !strings.Contains(manual, rule.Alert) {
			t.Errorf("%s has no expression, or no line in the manual", rule.Alert)
		}
	}
	for _, selector := range regexp.MustCompile(`(a2apush_\w*[a-z])\b(?:\{(\w+))?`).FindAllStringSubmatch(used, -1) {
		if !regexp.MustCompile(`\n` + selector[1] + `(_bucket)?\b.*` + selector[2]).MatchString(metrics) {
			t.Errorf("there is no series %s", selector[0])
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(metrics, -1) {
		if name := family[1]; !strings.Contains(manual, name) && !standardFamily.MatchString(name) {
			t.Errorf("the manual leaves out %s", name)
		}
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
