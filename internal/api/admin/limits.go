package admin

import (
	"context"
	"maps"
	"net/http"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// fullestAgents bounds the agents that metrics name.
const fullestAgents = 10

// AgentLimits is an agent's limits, and what it uses of them.
type AgentLimits struct {
	AgentID string  `json:"agent_id"`
	Limits  []Limit `json:"limits"`
}

// Limit is one of an agent's limits.
type Limit struct {
	Name limits.Name `json:"name"`
	// Flag sets Default, which is this node's value for all agents.
	Flag    string `json:"flag"`
	Default int64  `json:"default"`
	// Limit is what holds for this agent. Overridden is set if the operator has chosen it.
	Limit      int64 `json:"limit"`
	Overridden bool  `json:"overridden"`
	// Used is nil for a limit that counts for each token or webhook. For streams it is this node's count.
	Used *int64 `json:"used,omitempty"`
}

// LimitChanges gives limits, by name, a value for one agent. Nil takes one back to its default.
type LimitChanges map[string]*int64

// Limits returns an agent's limits and usage.
func (s *Service) Limits(ctx context.Context, id string) (AgentLimits, error) {
	agent, err := s.options.Registry.Get(ctx, id)
	if err != nil {
		return AgentLimits{}, err
	}
	usage, err := s.options.DB.Usage(ctx, agent.ID)
	if err != nil {
		return AgentLimits{}, err
	}
	open, err := tasklog.CountOpen(ctx, s.options.DB, agent.ID, "")
	if err != nil {
		return AgentLimits{}, err
	}
	limiter := s.options.Limiter
	open += limiter.StartingTasks(agent.ID)
	used := map[limits.Name]*int64{limits.StoredBytes: &usage.Stored, limits.OpenTasks: &open, limits.Streams: new(limiter.OpenStreams(agent.ID))}
	return AgentLimits{agent.ID, viewsOf(limits.Names, func(name limits.Name) Limit {
		limit := Limit{Name: name, Flag: name.Flag(), Default: limiter.Of(name, nil), Limit: limiter.Of(name, agent.Limits), Used: used[name]}
		_, limit.Overridden = agent.Limits[name]
		if name == limits.StoredBytes {
			limit.Default, limit.Limit = limiter.StoredLimit(nil, usage.Free), limiter.StoredLimit(agent.Limits, usage.Free)
		}
		if limit.Used != nil {
			limiter.NoteUse(agent.ID, name, *limit.Used, limit.Limit)
		}
		return limit
	})}, nil
}

// SetLimits changes some of an agent's limits, on every node at once. It removes nothing that is past them.
func (s *Service) SetLimits(ctx context.Context, id string, changes LimitChanges) (AgentLimits, error) {
	set := limits.Overrides{}
	for given, value := range changes {
		name, err := limits.ParseName(given)
		if err == nil && value != nil {
			set[name], err = *value, name.Check(*value)
		} else {
			set[name] = 0
		}
		if err != nil {
			return AgentLimits{}, apierr.Invalid(given, "%s", err)
		}
	}
	err := s.options.Registry.Update(ctx, id, func(tx *db.Tx, agent *registry.Agent) error {
		tx.AllowWhenFull() // A full store is when the operator most needs to restrain an agent.
		all := limits.Overrides{}
		maps.Copy(all, agent.Limits)
		maps.Copy(all, set)
		maps.DeleteFunc(all, func(_ limits.Name, value int64) bool { return value == 0 })
		agent.Limits = all
		agent.Save(tx)
		return nil
	})
	if err != nil {
		return AgentLimits{}, err
	}
	return s.Limits(ctx, id)
}

// Fullest returns the limits of the few agents that this node has seen use half of one or more.
func (s *Service) Fullest(ctx context.Context) (all []AgentLimits, err error) {
	for _, id := range s.options.Limiter.Fullest(fullestAgents) {
		one, err := s.Limits(ctx, id)
		switch {
		case err == nil:
			all = append(all, one)
		case apierr.Classify(err).Status == http.StatusNotFound:
			s.options.Limiter.Forget(id)
		default:
			return nil, err
		}
	}
	return all, nil
}

func (s *Service) setLimits(w http.ResponseWriter, r *http.Request) (AgentLimits, error) {
	changes, err := httpapi.Read[LimitChanges](w, r)
	if err != nil {
		return AgentLimits{}, err
	}
	return s.SetLimits(r.Context(), r.PathValue("id"), changes)
}
