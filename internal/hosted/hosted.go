// Package hosted is the kind of task that an a2asrv.AgentExecutor runs, be it the library user's
// or the relay.
//
// One call of the executor is a run. send.go starts one for a message and takeover.go for a task
// whose node is gone; run.go drives it, and state.go has its states. Each batch of its events is
// one commit (commit.go), which also queues the pushes (push.go).
package hosted

import (
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/push"
)

const (
	// MaxConfigs is how many push configs a hosted task can have.
	MaxConfigs = 16

	// runJob is the kind of a run's job. A relayed run has a variant of it for its upstream, so
	// that only nodes with that upstream take it over.
	runJob = "run"
)

// Options say how hosted tasks run.
type Options struct {
	DB      *db.DB
	Jobs    *jobs.Scheduler
	Pusher  *push.Pusher
	Tasks   *a2a.Service
	Limiter *limits.Limiter
	Tracer  tracing.Tracer
	// Executor is the agent. With none, the node starts no hosted task, but still delivers
	// the events of stored ones, and fails those that no other node resumes in time.
	Executor a2asrv.AgentExecutor
	// Upstreams returns the executor of an upstream, or nil. It may be nil itself.
	Upstreams func(name string) a2asrv.AgentExecutor
	// Profile is [push.HostedProfile], as the operator has changed it.
	Profile *push.Profile
	// Grace is how long a stopping node waits for an execution that cannot be resumed.
	Grace time.Duration
	// Timeout fails a working task that has had no event for so long. Zero is never.
	Timeout time.Duration
	// Relays is set for the relay, which needs only the ids of referenced tasks and of the history,
	// and no Go values of data.
	Relays bool
}

// host is the [a2a.Kind] of hosted tasks.
type host struct {
	Options
	// root is the host that was registered. [host.at] makes one from it for the tasks of a scope, whose
	// runs have the kind of job.
	root       *host
	scope, job string
}

// Register adds hosted tasks to the task service. They claim every message that reaches them,
// so call it after the other kinds are registered.
func Register(options Options) Adopt {
	h := &host{Options: options, job: runJob}
	h.root = h
	options.Profile.Render, options.Profile.Shorten = h.render, shorten
	h.Tasks.Register(h)
	h.Jobs.OnRetired(string(conversations), removeIdleConversation)
	h.Jobs.Handle(expiryJob, h.expire)
	h.Jobs.HandleWhile(runJob, h.runs, h.takeOver)
	h.Jobs.HandleAbandoned(runJob, h.takeOver)
	return h.adopt
}

func (h *host) Profile() *push.Profile { return h.Options.Profile }

func (h *host) Claims(caller *auth.Caller, _ *sdk.Message) bool {
	_, hosted := auth.UpstreamOf(caller.Scope)
	return hosted && h.at(caller.Scope).Executor != nil
}
