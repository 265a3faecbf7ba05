package limits

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// SmallWork is the size of a body, an event or an answer that needs no grant. Connections and
// attempts bound how many of those there are at once.
const SmallWork = 64 << 10

// Memory is one node's budget for large work in flight. An agent's share is three quarters of it,
// and freed room goes first to the agent that holds least, so one agent cannot starve another.
//
// Work often needs more while it holds some, so all holders can end up waiting for each other.
// One of them then goes ahead beyond the limit, and no other does until it has given that back or
// waits again.
type Memory struct {
	total int64

	mu      sync.Mutex
	used    int64
	agents  map[string]*account
	grants  map[*Grant]struct{}
	waiting []*claim // in the order of [claim.before]
	holders uint64   // how often work has begun to hold memory
	shared  map[Key]*shared
}

// account is what an agent holds. It exists while that is more than nothing.
type account struct {
	held int64
	// moved is when the agent last gave something back.
	moved time.Time
}

// block is bytes of the budget, which several grants may share.
type block struct {
	agentID string
	bytes   int64
	grants  int
	// lasting is set for bytes that stay in use until a task ends, so that waiting for them is futile.
	lasting bool
	// key is set if the bytes are in [Memory.shared].
	key *Key
}

// claim is a wait for a grant.
type claim struct {
	work    *Activity
	bytes   int64
	rank    rank
	granted chan *Grant
	// forBody is set for a request that is still being received, and futile while running tasks leave
	// that no room.
	forBody, futile bool
}

// before orders claims by rank, and otherwise as they came. Of those who hold memory the first to have
// done so goes first: if they took turns, all of them would grow to their full size together.
func (c *claim) before(other *claim) bool {
	return c.rank < other.rank || c.rank == holding && other.rank == holding && c.work.since < other.work.since
}

// rank orders one agent's claims: what frees memory goes before what brings more in.
type rank uint8

const (
	holding rank = iota
	leaving
	arriving
)

// NewMemory returns a budget of so many bytes.
func NewMemory(total int64) *Memory {
	return &Memory{total: total, agents: map[string]*account{}, grants: map[*Grant]struct{}{}, shared: map[Key]*shared{}}
}

// Share returns the most that one agent can hold.
func (m *Memory) Share() int64 { return m.total / 4 * 3 }

// Used returns how many bytes are granted.
func (m *Memory) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

func (m *Memory) heldBy(agentID string) int64 {
	if a := m.agents[agentID]; a != nil {
		return a.held
	}
	return 0
}

func (m *Memory) enqueue(c *claim) {
	at := len(m.waiting)
	for at > 0 && c.before(m.waiting[at-1]) {
		at--
	}
	m.waiting = slices.Insert(m.waiting, at, c)
	c.work.waits++
	m.serve()
}

// dequeue reports whether the claim was still waiting.
func (m *Memory) dequeue(c *claim) bool {
	i := slices.Index(m.waiting, c)
	if i >= 0 {
		m.waiting = slices.Delete(m.waiting, i, i+1)
		c.work.waits--
	}
	return i >= 0
}

// serve grants claims for as long as there is a next one.
func (m *Memory) serve() {
	for len(m.waiting) > 0 {
		next := m.nextClaim()
		if next == nil {
			return
		}
		m.dequeue(next)
		next.work.granted = time.Now()
		next.granted <- m.newGrant(next.work, m.newBlock(next.work.agentID, next.bytes))
	}
}

// nextClaim takes each agent's first claim if its share allows it, and of those the one whose agent
// holds least. Nothing overtakes that, or large work would wait for ever behind small. Bytes are
// returning if they will come back without their work getting more first.
func (m *Memory) nextClaim() *claim {
	returning, allReturning := m.sum(func(g *Grant) bool { return g.work.waits == 0 && !g.block.lasting })
	lasting, allLasting := m.sum(func(g *Grant) bool { return g.block.lasting })
	var first, fairest *claim
	passed := map[string]bool{}
	for _, c := range m.waiting {
		id := c.work.agentID
		c.futile = false
		if passed[id] {
			continue
		}
		own, all := c.fit(m.heldBy(id), returning[id], m.Share()), c.fit(m.used, allReturning, m.total)
		// A body that passes the limit stays for as long as its task runs, so not every one may.
		c.futile = c.forBody && (own == overdrawn && lasting[id] > m.Share()/2 || all == overdrawn && allLasting > m.Share())
		if own == never || all == never || c.futile {
			continue
		}
		passed[id] = true
		if own == later {
			continue
		}
		first = cmp.Or(first, c)
		if fairest == nil || m.heldBy(id) < m.heldBy(fairest.work.agentID) {
			fairest = c
		}
	}
	if fairest == nil {
		return nil
	}
	switch fairest.fit(m.used, allReturning, m.total) {
	case now:
		return fairest
	case overdrawn:
		return first
	default:
		return nil
	}
}

// sum adds up the bytes of the grants that match.
func (m *Memory) sum(matches func(*Grant) bool) (byAgent map[string]int64, all int64) {
	byAgent, counted := map[string]int64{}, map[*block]bool{}
	for g := range m.grants {
		if b := g.block; matches(g) && !counted[b] {
			byAgent[b.agentID] += b.bytes
			all, counted[b] = all+b.bytes, true
		}
	}
	return byAgent, all
}

// fit is how a claim stands against a limit.
type fit uint8

const (
	now       fit = iota
	later         // memory is on its way back
	overdrawn     // hardly any is, so the claim may pass the limit
	never         // hardly any is, and the work can still be refused
)

func (c *claim) fit(held, returning, limit int64) fit {
	switch {
	case held+c.bytes <= limit:
		return now
	case returning > limit/8:
		return later
	case c.work.accepted || held <= limit/3:
		return overdrawn
	}
	return never
}

func (m *Memory) newBlock(agentID string, bytes int64) *block {
	b := &block{agentID: agentID}
	m.resize(b, bytes)
	return b
}

func (m *Memory) newGrant(w *Activity, b *block) *Grant {
	g := &Grant{work: w, block: b, holders: 1}
	m.grants[g], w.accepted = struct{}{}, true
	if w.grants == 0 {
		m.holders++
		w.since = m.holders
	}
	b.grants++
	w.grants++
	return g
}

func (m *Memory) resize(b *block, bytes int64) {
	a := m.agents[b.agentID]
	if a == nil {
		a = &account{}
		m.agents[b.agentID] = a
	}
	if bytes < b.bytes {
		a.moved = time.Now()
	}
	a.held += bytes - b.bytes
	m.used += bytes - b.bytes
	b.bytes = bytes
	if a.held == 0 {
		delete(m.agents, b.agentID)
	}
}
