package bench

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestUsersLinkNoPartOfTheBenchmark(t *testing.T) {
	t.Parallel()
	const module = "github.com/a2apush/a2apush"
	listed := assert.Must(exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"/...").Output())
	parts := []string{"github.com/hibiken/asynq", "github.com/valyala/fasthttp", module + "/test/bench"}
	seen := 0
	for line := range strings.Lines(string(listed)) {
		pkg, links := strings.Fields(line)[0], strings.Fields(line)[1:]
		isBenchmark := pkg == module+"/cmd/a2apush-bench"
		if isBenchmark || pkg == module || pkg == module+"/cmd/a2apush" {
			seen++
		}
		for _, part := range parts {
			linked := slices.ContainsFunc(links, func(link string) bool { return strings.HasPrefix(link, part) })
			if !strings.HasPrefix(pkg, module+"/test/") && linked != isBenchmark {
				t.Errorf("whether %s links %s is %t", pkg, part, linked)
			}
		}
	}
	if seen != 3 {
		t.Errorf("the library or a command is not among the packages:\n%.2000s", listed)
	}
}
