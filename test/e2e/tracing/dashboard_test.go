package tracing

import (
	"encoding/json"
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
type query struct{ expr, legend string }

func dashboardQueries(t *testing.T) (queries []query) {
	text := assert.Must(os.ReadFile("../../../deploy/grafana.json"))
	assert.Equal(t, "valid JSON", gjson.ValidBytes(text), true)
	variables := strings.NewReplacer("$job", "a2apush", "$instance", ".*", "$__rate_interval", "1m")
	for _, target := range gjson.GetBytes(text, "panels.#.targets|@flatten").Array() {
		queries = append(queries, query{variables.Replace(target.Get("expr").Str), target.Get("legendFormat").Str})
	}
	for _, variable := range gjson.GetBytes(text, `templating.list.#(type=="query")#.query`).Array() {
		parts := regexp.MustCompile(`^label_values\((\w+)(\{.*\})?, (\w+)\)$`).FindStringSubmatch(variables.Replace(variable.Str))
		queries = append(queries, query{parts[1] + "{" + strings.Trim(parts[2], "{}") + "}", "{{" + parts[3] + "}}"})
	}
	assert.Equal(t, "queries read", len(queries), strings.Count(string(text), `"expr"`)+strings.Count(string(text), "label_values"))
	return queries
}

func TestEveryQueryOfTheDashboardParses(t *testing.T) {
	t.Parallel()
	var rules []map[string]string
	for _, q := range dashboardQueries(t) {
		rules = append(rules, map[string]string{"record": "panel", "expr": q.expr})
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	assert.NoError(t, os.WriteFile(file, []byte(`{"groups":[{"name":"dashboard","rules":`+string(assert.Must(json.Marshal(rules)))+`}]}`), 0o600))
	if output, err := exec.CommandContext(t.Context(), needs.Program(t, "promtool"), "check", "rules", "--lint=none", file).CombinedOutput(); err != nil {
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
	for _, q := range dashboardQueries(t) {
		found := selectors.FindAllStringSubmatch(q.expr, -1)
		if len(found) == 0 || len(found) != len(regexp.MustCompile(`\b(a2apush|go|process)_`).FindAllString(q.expr, -1)) {
			t.Errorf("not every series has a selector in %s", q.expr)
		}
		for _, selector := range found {
			series := regexp.MustCompile(`\n` + selector[1] + `[{ ].*`).FindString(metrics)
			if series == "" {
				t.Errorf("there is no series %s", selector[1])
			}
			for _, use := range labelUses.FindAllStringSubmatch(q.expr+q.legend, -1) {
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
