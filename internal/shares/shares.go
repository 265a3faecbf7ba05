// Package shares divides something scarce so that nobody can take all of it.
//
// There is one rule: a holder may have at most so many times what it leaves free. A lone holder gets
// most, each further one gets most of the rest, and a newcomer finds room while any is left.
package shares

import "sync"

// Room returns how much more a holder may take, if it may hold times as much as it leaves of free.
// It is zero or less if the holder has its share.
func Room(free, held, times int) int { return (times*free - held + times) / (times + 1) }

// agentTimes lets a lone agent have three quarters.
const agentTimes = 3

// Agents counts what each agent holds of one thing. The zero value is ready for use.
type Agents struct {
	mu    sync.Mutex
	total int
	held  map[string]int
}

// Take counts one more for an agent, unless it has its share of limit. It returns what the agent held before.
func (a *Agents) Take(agentID string, limit int) (held int, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	held = a.held[agentID]
	if Room(limit-a.total, held, agentTimes) <= 0 {
		return held, false
	}
	if a.held == nil {
		a.held = map[string]int{}
	}
	a.held[agentID]++
	a.total++
	return held, true
}

// Total returns what all agents hold together.
func (a *Agents) Total() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total
}

// Release gives back one that [Agents.Take] has counted.
func (a *Agents) Release(agentID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total--
	a.held[agentID]--
	if a.held[agentID] == 0 {
		delete(a.held, agentID)
	}
}
