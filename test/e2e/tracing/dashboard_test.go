package tracing

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/needs"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// query is one of the dashboard's, with its variables filled in.
type query struct{ panel, expr, legend string }

// dashboardQueries returns the queries as they are sent when the Node variable holds instance.
func dashboardQueries(t *testing.T, instance string) (queries []query) {
	text := assert.Must(os.ReadFile("../../../deploy/grafana.json"))
	assert.Equal(t, "valid JSON", gjson.ValidBytes(text), true)
	variables := strings.NewReplacer("$job", "a2apush", "$instance", instance, "$__rate_interval", "1m")
	for _, panel := range gjson.GetBytes(text, "panels").Array() {
		for _, target := range panel.Get("targets").Array() {
			queries = append(queries, query{panel.Get("title").Str, variables.Replace(target.Get("expr").Str), target.Get("legendFormat").Str})
		}
	}
	for _, variable := range gjson.GetBytes(text, `templating.list.#(type=="query")#.query`).Array() {
		parts := regexp.MustCompile(`^label_values\((\w+)(\{.*\})?, (\w+)\)$`).FindStringSubmatch(variables.Replace(variable.Str))
		queries = append(queries, query{"", parts[1] + "{" + strings.Trim(parts[2], "{}") + "}", "{{" + parts[3] + "}}"})
	}
	assert.Equal(t, "queries read", len(queries), strings.Count(string(text), `"expr"`)+strings.Count(string(text), "label_values"))
	return queries
}

func TestEveryQueryOfTheDashboardParses(t *testing.T) {
	t.Parallel()
	var rules []map[string]string
	for _, q := range dashboardQueries(t, ".*") {
		rules = append(rules, map[string]string{"record": "panel", "expr": q.expr})
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	assert.NoError(t, os.WriteFile(file, []byte(`{"groups":[{"name":"dashboard","rules":`+string(assert.Must(json.Marshal(rules)))+`}]}`), 0o600))
	if output, err := exec.CommandContext(t.Context(), needs.Program(t, "promtool"), "check", "rules", "--lint=none", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// These are the parts of a file for promtool test rules.
type (
	ruleTest struct {
		Name     string        `json:"name"`
		Interval string        `json:"interval"`
		Input    []inputSeries `json:"input_series"`
		Checks   []exprCheck   `json:"promql_expr_test"`
	}
	inputSeries struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	exprCheck struct {
		Expr    string   `json:"expr"`
		At      string   `json:"eval_time"`
		Samples []sample `json:"exp_samples"`
	}
	sample struct {
		Labels string  `json:"labels"`
		Value  float64 `json:"value"`
	}
)

func TestWhatThePanelsRead(t *testing.T) {
	t.Parallel()
	// Nodes a and b share a store, front no agent and have had no call. Node c is down.
	idle := map[string]string{`up{job="a2apush",instance="c"}`: "0x5"}
	for _, node := range []string{"a", "b"} {
		for name, value := range map[string]string{
			"up": "1", "a2apush_build_info": "1", "a2apush_waiting_events": "22", "a2apush_dead_letters": "36",
			"a2apush_troubled_webhooks": "18", "a2apush_oldest_waiting_event_seconds": "85",
		} {
			idle[name+`{job="a2apush",instance="`+node+`"}`] = value + "x5"
		}
	}
	busy := maps.Clone(idle)
	busy[`a2apush_upstream_up{job="a2apush",instance="a"}`] = "0x5"
	busy[`a2apush_rpc_requests_total{job="a2apush",instance="a",method="GetTask",code="-32001"}`] = "0+30x5"
	busy[`a2apush_rpc_requests_total{job="a2apush",instance="b",method="GetTask",code="0"}`] = "0+60x5"

	const noData = -1
	var tests []ruleTest
	for _, c := range []struct {
		series      map[string]string
		node, panel string
		want        float64
	}{
		{idle, ".*", "Nodes down", 1},
		{idle, "a", "Nodes down", 0},
		{idle, ".*", "Waiting events", 22},
		{idle, ".*", "Dead letters", 36},
		{idle, ".*", "Troubled webhooks", 18},
		{idle, ".*", "Oldest stuck event", 85},
		{idle, "c", "Waiting events", 22},
		{idle, "c", "Dead letters", 36},
		{idle, ".*", "Upstreams", 2}, // shown as None
		{busy, ".*", "Upstreams", 0},
		{idle, "c", "Upstreams", noData},
		{idle, ".*", "A2A calls", 0},
		{busy, ".*", "A2A calls", 3},
		{idle, ".*", "Errors", 0},
		{busy, "b", "Errors", 0},
		{busy, ".*", "Errors", 1},
		{idle, "c", "Errors", noData},
	} {
		var input []inputSeries
		var samples []sample
		for series, values := range c.series {
			input = append(input, inputSeries{series, values})
		}
		var lines []string
		for _, q := range dashboardQueries(t, c.node) {
			if q.panel == c.panel {
				lines = append(lines, "("+q.expr+")")
			}
		}
		if c.want != noData {
			samples = append(samples, sample{"{}", c.want})
		}
		// With min, a line at zero beside the real ones fails the case.
		check := exprCheck{"min(" + strings.Join(lines, " or ") + ")", "2m", samples}
		tests = append(tests, ruleTest{c.panel + " of " + c.node, "30s", input, []exprCheck{check}})
	}
	file := filepath.Join(t.TempDir(), "tests.yml")
	assert.NoError(t, os.WriteFile(file, assert.Must(json.Marshal(map[string][]ruleTest{"tests": tests})), 0o600))
	if output, err := exec.CommandContext(t.Context(), needs.Program(t, "promtool"), "test", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func scrape(t *testing.T) string {
	server := servertest.Start(t, a2apush.Options{Upstream: agents.Start(t, agents.Options{}).URL})
	server.RPC("/a2a", server.NewAgent("one").Token, "ListTasks", "{}").Must()
	return server.Admin(http.MethodGet, "/metrics", "").Must().Body
}

func TestTheDashboardNamesOnlyWhatTheServerExports(t *testing.T) {
	t.Parallel()
	metrics := scrape(t)
	selectors, word := regexp.MustCompile(`(\w+)\{([^}]*)\}`), regexp.MustCompile(`\w+`)
	labelUses := regexp.MustCompile(`(\w+)(?:=~?|!=|!~)"|by \(([^)]*)\)|\{\{(\w+)\}\}`)
	for _, q := range dashboardQueries(t, ".*") {
		found := selectors.FindAllStringSubmatch(q.expr, -1)
		if len(found) == 0 || len(found) != len(regexp.MustCompile(`\b(a2apush_|go_|process_|up\b)`).FindAllString(q.expr, -1)) {
			t.Errorf("not every series has a selector in %s", q.expr)
		}
		for _, selector := range found {
			if selector[1] == "up" { // Prometheus's own
				continue
			}
			series := regexp.MustCompile(`\n` + selector[1] + `[{ ].*`).FindString(metrics)
			if series == "" {
				t.Errorf("there is no series %s", selector[1])
			}
			for _, use := range labelUses.FindAllStringSubmatch(selector[2]+selectors.ReplaceAllString(q.expr, "")+q.legend, -1) {
				for _, label := range word.FindAllString(use[1]+use[2]+use[3], -1) {
					// Prometheus adds job and instance when it scrapes.
					if label != "job" && label != "instance" && !regexp.MustCompile(`[{,]`+label+`="`).MatchString(series) {
						t.Errorf("%s has no label %s", selector[1], label)
					}
				}
			}
		}
	}
}

func TestTheRuntimesMetricsHaveTheStandardAndTheReleasedNames(t *testing.T) {
	t.Parallel()
	metrics := scrape(t)
	for _, name := range []string{"go_goroutines ", "go_memstats_heap_alloc_bytes ", `go_info{version="` + runtime.Version(), "process_cpu_seconds_total "} {
		assert.Contains(t, "the metrics", metrics, "\n"+name, "\na2apush_"+name)
	}
}
