package tasklog

import (
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
)

// A transaction that is given up would otherwise leave its changes in the cache.
func TestATasksCopySharesOnlyWhatIsNeverChanged(t *testing.T) {
	t.Parallel()
	assert.SharesOnly(t, &Task{Execution: Execution{Running: true}}, func(task *Task) *Task { return task.Copy().(*Task) },
		"Summary.Status", "Summary.Metadata", "Summary.History", "Summary.Artifacts", "Execution.Opening")
}
