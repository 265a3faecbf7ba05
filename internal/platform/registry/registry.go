// Package registry keeps agents, their tokens and their registration tasks. A change to an
// agent and the push that tells of it are one commit.
package registry

import (
	"context"
	"encoding/json"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/push"
)

// Options are what a [Registry] works with.
type Options struct {
	DB      *db.DB
	Jobs    *jobs.Scheduler
	Tasks   *a2a.Service
	Pusher  *push.Pusher
	Limiter *limits.Limiter
	// AutoApprove approves open registrations at once.
	AutoApprove bool
	// Closed takes no open registration, and offers no skill over A2A.
	Closed bool
}

// Hooks let other subjects follow what happens to agents. Set them before serving.
type Hooks struct {
	// Registering runs in the commit that makes an agent. declaration may be empty.
	Registering func(tx *db.Tx, agent *Agent, declaration json.RawMessage) error
	// TokenRevoked runs in the commit that revokes a token.
	TokenRevoked func(tx *db.Tx, agent *Agent, tokenID string)
	// Active is told of every authenticated request, and must be quick.
	Active func(ctx context.Context, agent *Agent)
	// Deleting runs before an agent's data is dropped, perhaps more than once.
	Deleting func(ctx context.Context, agentID string) error
	// Dropping runs in the commit that drops an agent's data.
	Dropping func(tx *db.Tx)
}

// Registry is the agents of an installation.
type Registry struct {
	Hooks Hooks

	db      *db.DB
	pusher  *push.Pusher
	options Options
	kind    *registrationKind
}

// New returns a registry, and registers the registration kind of task.
func New(options Options) *Registry {
	r := &Registry{db: options.DB, pusher: options.Pusher, options: options}
	r.kind = &registrationKind{Registry: r, profile: push.RegistrationProfile()}
	r.kind.profile.Gate = ownershipGate
	r.kind.profile.Approved = func(ctx context.Context, agentID string) bool {
		agent, err := r.Get(ctx, agentID)
		if err != nil {
			return options.AutoApprove // The agent is registering now, with an inline config.
		}
		return agent.Status == Approved
	}
	options.Tasks.Register(r.kind)
	options.Jobs.Handle(expiryJob, r.expire)
	options.Jobs.Handle(deletionJob, r.erase)
	options.Jobs.OnRetired(string(agents), func(tx *db.Tx, _ string) {
		if agent := Load(tx); agent != nil {
			agent.markDeleted(tx)
		}
	})
	return r
}

// PauseGate holds an agent's deliveries while the operator has paused it.
func PauseGate(tx *db.Tx, _ *push.Webhook) push.Verdict {
	agent := current.Get(tx)
	return push.Verdict{Hold: agent != nil && (agent.Paused || agent.Deleted)}
}
