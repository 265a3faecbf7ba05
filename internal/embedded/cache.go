package embedded

import "github.com/a2apush/a2apush/internal/shares"

const (
	writtenBytes  = 6 << 20
	largestCached = 32 << 10
	// A generation of fetched cells takes one part in so many of the memory, and at most mostFetchedBytes.
	fetchedParts, mostFetchedBytes = 128, 128 << 20
	// mostReserved bounds the slots that a new generation starts with, since all reads wait for them.
	mostReserved = 1 << 15
	// cellOverhead is about what a map slot costs.
	cellOverhead = 112
)

// cache holds recently used cells, absent ones too. Most of what is written is never read, so it
// gets little room, and cannot push out what readers come back for, such as quiet agents' records.
type cache struct {
	// A cell is in fetched if a read had to go to Pebble, and found it. Commits keep it up to date.
	fetched, written generations
}

func newCache() cache {
	return cache{
		fetched: generations{limit: min(shares.Memory()/fetchedParts, mostFetchedBytes)},
		written: generations{limit: shares.Scaled(writtenBytes)},
	}
}

func (c *cache) get(at address) (cell, bool) {
	if found, ok := c.fetched.get(at); ok {
		return found, true
	}
	return c.written.get(at)
}

// put notes what a commit has left in a cell.
func (c *cache) put(at address, content cell) {
	if _, ok := c.fetched.get(at); ok {
		c.fetched.put(at, content)
	} else {
		c.written.put(at, content)
	}
}

// keep notes what a read has found in a cell. An absent one gets no room in fetched, since anyone
// can make up ids. No cell may be in both parts: the value in written would fall behind, and show
// again once fetched had let go of the cell.
func (c *cache) keep(at address, content cell) {
	if _, ok := c.written.get(at); ok || content.number == 0 {
		c.put(at, content)
	} else {
		c.fetched.put(at, content)
	}
}

// generations holds cells. When the young generation has limit bytes it becomes the old one, and
// the old one is forgotten.
type generations struct {
	young, old        map[address]cell
	youngBytes, limit int64
}

func (g *generations) get(at address) (cell, bool) {
	if found, ok := g.young[at]; ok {
		return found, true
	}
	found, ok := g.old[at]
	return found, ok
}

func (g *generations) put(at address, content cell) {
	if len(content.value) > largestCached {
		delete(g.young, at)
		delete(g.old, at)
		return
	}
	if g.young == nil || g.youngBytes > g.limit {
		g.young, g.old, g.youngBytes = make(map[address]cell, min(len(g.young), mostReserved)), g.young, 0
	}
	growth := len(content.value)
	if previous, ok := g.young[at]; ok {
		growth -= len(previous.value)
	} else {
		growth += cellOverhead + len(at.Owner) + len(at.Name)
	}
	g.young[at], g.youngBytes = content, g.youngBytes+int64(growth)
}
