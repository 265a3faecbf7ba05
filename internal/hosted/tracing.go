package hosted

import (
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/push"
)

// inTraceOf puts pushes in the trace of the request that last set their task to work.
func inTraceOf(task *tasklog.Task, events []push.Event) []push.Event {
	for i := range events {
		events[i].Trace = task.Execution.Trace
	}
	return events
}
