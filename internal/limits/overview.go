package limits

import (
	"cmp"
	"slices"
)

// use names one agent's use of one limit.
type use struct {
	agentID string
	name    Name
}

// NoteUse records how much of a limit an agent was last seen to use.
func (l *Limiter) NoteUse(agentID string, name Name, used, limit int64) {
	l.uses.Add(use{agentID, name}, float64(used)/float64(max(limit, 1)))
}

// Fullest returns up to count agents that this node has seen use half of a limit or more, fullest
// first. It spares reading every agent's counters.
func (l *Limiter) Fullest(count int) (agentIDs []string) {
	shares := map[string]float64{}
	for _, key := range l.uses.Keys() {
		if share, _ := l.uses.Peek(key); share >= 0.5 && share > shares[key.agentID] {
			shares[key.agentID] = share
		}
	}
	for agentID := range shares {
		agentIDs = append(agentIDs, agentID)
	}
	slices.SortFunc(agentIDs, func(a, b string) int { return cmp.Compare(shares[b], shares[a]) })
	return agentIDs[:min(count, len(agentIDs))]
}

// Forget leaves a deleted agent out of [Limiter.Fullest].
func (l *Limiter) Forget(agentID string) {
	for _, name := range Names {
		l.uses.Remove(use{agentID, name})
	}
}
