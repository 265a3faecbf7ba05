package embedded

import "github.com/a2apush/a2apush/internal/shares"

const (
	generationBytes = 6 << 20
	largestCached   = 32 << 10
	// cellOverhead is about what a map slot costs.
	cellOverhead = 112
)

// cache holds recently used cells, absent ones too. When the young generation is full it
// becomes the old one, and the old one is forgotten.
type cache struct {
	young, old map[address]cell
	youngBytes int
}

func (c *cache) get(at address) (cell, bool) {
	if found, ok := c.young[at]; ok {
		return found, true
	}
	found, ok := c.old[at]
	return found, ok
}

func (c *cache) put(at address, content cell) {
	if len(content.value) > largestCached {
		delete(c.young, at)
		delete(c.old, at)
		return
	}
	if c.young == nil || int64(c.youngBytes) > shares.Scaled(generationBytes) {
		c.young, c.old, c.youngBytes = make(map[address]cell, len(c.young)), c.young, 0
	}
	if previous, ok := c.young[at]; ok {
		c.youngBytes -= len(previous.value)
	} else {
		c.youngBytes += cellOverhead + len(at.Owner) + len(at.Name)
	}
	c.youngBytes += len(content.value)
	c.young[at] = content
}
