package registry

import (
	"context"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

const agents = db.Table[Agent]("agent")

// Status is where an agent's registration stands.
type Status string

// The statuses.
const (
	Pending  Status = "pending"
	Approved Status = "approved"
	Declined Status = "declined"
	Expired  Status = "expired"
)

// Statuses lists every status.
var Statuses = []Status{Pending, Approved, Declined, Expired}

// Agent is a registered agent. Every request reads it, so it holds only what authentication
// and the gates need. Times are Unix milliseconds.
type Agent struct {
	ID      string `cbor:"1,keyasint"`
	Name    string `cbor:"2,keyasint"`
	Address string `cbor:"3,keyasint"`
	CardURL string `cbor:"4,keyasint,omitempty"`
	MCPURL  string `cbor:"5,keyasint,omitempty"`

	Status    Status `cbor:"6,keyasint"`
	CreatedAt int64  `cbor:"7,keyasint"`
	DecidedAt int64  `cbor:"8,keyasint,omitempty"`
	// Paused is the operator's pause.
	Paused bool `cbor:"9,keyasint,omitempty"`
	// Deleted is set while the agent's data is being removed.
	Deleted bool `cbor:"10,keyasint,omitempty"`

	// Tokens are those that work.
	Tokens []Token `cbor:"11,keyasint,omitempty"`
	// Grants are the hosts that verified proofs cover.
	Grants []Grant `cbor:"12,keyasint,omitempty"`
	// Limits are those that the operator has set for this agent.
	Limits limits.Overrides `cbor:"13,keyasint,omitempty"`
}

// Grant is a host that a verified proof covers.
type Grant struct {
	ProofID    string `cbor:"1,keyasint"`
	Host       string `cbor:"2,keyasint"`
	Subdomains bool   `cbor:"3,keyasint,omitempty"`
}

// Load returns the transaction's agent, or nil if it is no agent or has been deleted.
func Load(tx *db.Tx) *Agent { return present(agents.Get(tx, "")) }

// current is for the checks that every request and every push make.
var current = agents.Memo()

// Exists reports whether [Load] would return an agent.
func Exists(tx *db.Tx) bool { return present(current.Get(tx)) != nil }

// LimitsOf returns the limits that the operator has set for the transaction's agent.
func LimitsOf(tx *db.Tx) limits.Overrides { return agents.GetOrZero(tx, "").Limits }

// Save stores a changed agent.
func (a *Agent) Save(tx *db.Tx) { agents.Put(tx, "", a) }

func present(agent *Agent) *Agent {
	if agent == nil || agent.Deleted {
		return nil
	}
	return agent
}

// RegistrationID returns the id of the agent's registration task.
func (a *Agent) RegistrationID() string { return registrationID(a.ID) }

func registrationID(agentID string) string { return db.IDPrefix("reg", agentID) }

// ExpiresAt returns when the registration expires if it is still pending then.
func (a *Agent) ExpiresAt() time.Time { return time.UnixMilli(a.CreatedAt).Add(PendingFor).UTC() }

// Standing returns what the agent's tokens may do.
func (a *Agent) Standing() auth.Standing {
	switch a.Status {
	case Approved:
		return auth.Approved
	case Pending:
		return auth.Pending
	}
	return auth.ReadOnly
}

// Topic is notified when an agent's status, pause or tokens change, and when it is deleted.
func Topic(agentID string) string { return "agent:" + agentID }

// AgentID returns the agent id that an id or an address stands for, or "". An address is the
// agent's name made into a word, a dot, and the id without its prefix.
func AgentID(idOrAddress string) string {
	text := strings.Trim(strings.ToLower(strings.TrimSpace(idOrAddress)), "@./")
	if dot := strings.LastIndexByte(text, '.'); dot >= 0 {
		text = "dgt_" + text[dot+1:]
	}
	if id := db.AgentOf(text); id == text {
		return id // It is a copy, so a cache that keeps it does not keep the request.
	}
	return ""
}

// Get returns the agent that an id or an address names.
func (r *Registry) Get(ctx context.Context, idOrAddress string) (*Agent, error) {
	id := AgentID(idOrAddress)
	if id == "" {
		return nil, errNoAgent()
	}
	agent, err := agents.Read(ctx, r.db, id, "")
	if err == nil && present(agent) == nil {
		return nil, errNoAgent()
	}
	return agent, err
}

// Update runs change in a transaction on the agent that an id or an address names. The records named
// in reads are fetched together with the agent's.
func (r *Registry) Update(ctx context.Context, idOrAddress string, change func(*db.Tx, *Agent) error, reads ...string) error {
	id := AgentID(idOrAddress)
	if id == "" {
		return errNoAgent()
	}
	reads = append([]string{agents.Name("")}, reads...)
	return r.db.Update(ctx, id, func(tx *db.Tx) error {
		tx.Prefetch(reads...)
		agent := Load(tx)
		if agent == nil {
			return errNoAgent()
		}
		return change(tx, agent)
	})
}

func errNoAgent() error { return apierr.NotFound("agent") }
