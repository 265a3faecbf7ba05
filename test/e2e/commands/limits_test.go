package commands

import (
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
)

func TestTheLimitsCommand(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, "--max-stored-per-agent", "1 KiB")
	agent := newAgent(t, s)
	limits := func(args ...string) binarytest.Result {
		return s.Manage(append([]string{"agents", "limits", agent.ID}, args...)...)
	}
	fails(t, s.Manage("publish", agent.ID, "news"), 1, "1024 stored bytes", "--max-stored-per-agent")
	assert.Contains(t, "the output", limits("stored-bytes=2GiB", "OpenTasks=1,000").Must().Stdout, "2.0 GiB", "the operator, in place of 1 KiB", "1000")
	s.Manage("publish", agent.ID, "news").Must()

	limits("stored_bytes=Default").Must()
	assert.Equal(t, "the overrides", jsonOf(t, limits("--json")).Get("limits.#(overridden==true)#.limit").Raw, "[1000]")
	fails(t, limits("tasks=1"), 1, `"tasks" is not one of the limits`, "open_tasks")
	fails(t, limits("streams"), 1, "streams takes =VALUE or =default")
}
