package limits

// Grant is one [Activity]'s hold on bytes of the budget. A nil Grant is valid and holds nothing.
type Grant struct {
	work    *Activity
	block   *block
	holders int
}

// Keep adds a holder, for work that outlives its request. Each holder calls [Grant.Release] once.
func (g *Grant) Keep() *Grant {
	g.change(func(*Memory) { g.holders++ })
	return g
}

// KeepToEnd adds a holder that [Activity.End] releases.
func (g *Grant) KeepToEnd() {
	g.change(func(*Memory) {
		g.holders++
		g.work.kept = append(g.work.kept, g)
	})
}

// Shrink gives back all that the grant holds beyond so many bytes.
func (g *Grant) Shrink(bytes int64) {
	g.change(func(m *Memory) { m.resize(g.block, min(g.block.bytes, bytes)) })
}

// Settle is [Grant.Shrink] to the bytes that a task needs for as long as it runs.
func (g *Grant) Settle(bytes int64) {
	g.change(func(m *Memory) {
		m.resize(g.block, min(g.block.bytes, bytes))
		g.block.lasting = true
	})
}

// Release gives the bytes back once the last holder is done.
func (g *Grant) Release() {
	g.change(func(m *Memory) {
		g.holders--
		if g.holders > 0 {
			return
		}
		delete(m.grants, g)
		g.work.grants--
		g.block.grants--
		if g.block.grants > 0 {
			return
		}
		m.resize(g.block, 0)
		if key := g.block.key; key != nil {
			delete(m.shared, *key)
		}
	})
}

func (g *Grant) change(change func(*Memory)) {
	if g == nil {
		return
	}
	m := g.work.limiter.Memory
	m.mu.Lock()
	defer m.mu.Unlock()
	change(m)
	m.serve()
}
