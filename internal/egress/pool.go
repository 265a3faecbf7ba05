package egress

import (
	"container/list"
	"slices"
	"sync"
	"time"
)

const (
	maxIdlePerRoute = 1024
	maxIdle         = 4096
	// idleLifetime is below the minute after which many load balancers forget a connection.
	idleLifetime = 45 * time.Second
)

// pool keeps idle connections. It never makes a request wait.
type pool struct {
	mu sync.Mutex
	// byRoute has each route's connections, and byAge all of them, oldest first.
	byRoute map[route][]*conn
	byAge   list.List
}

// take returns a route's most recently used connection, or nil.
func (p *pool) take(r route) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.byRoute[r]
	if len(idle) == 0 {
		return nil
	}
	return p.remove(r, len(idle)-1)
}

// takeOldest returns the connection that has been idle longest, or nil.
func (p *pool) takeOldest() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byAge.Len() == 0 {
		return nil
	}
	return p.remove(p.oldest().route, 0)
}

// release keeps a connection for later, at the cost of the oldest if there are more than limit.
func (p *pool) release(c *conn, limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.idleSince, c.place = time.Now(), p.byAge.PushBack(c)
	p.byRoute[c.route] = append(p.byRoute[c.route], c)
	switch {
	case len(p.byRoute[c.route]) > maxIdlePerRoute:
		go p.remove(c.route, 0).Close()
	case p.byAge.Len() > limit:
		go p.remove(p.oldest().route, 0).Close()
	}
}

// expire closes the connections that have been idle for at least age.
func (p *pool) expire(age time.Duration) {
	var closing sync.WaitGroup
	defer closing.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.byAge.Len() > 0 && time.Since(p.oldest().idleSince) >= age {
		c := p.remove(p.oldest().route, 0)
		closing.Go(func() { c.Close() })
	}
}

func (p *pool) expireUntil(done <-chan struct{}) {
	for tick := time.Tick(idleLifetime / 9); ; {
		select {
		case <-tick:
			p.expire(idleLifetime)
		case <-done:
			return
		}
	}
}

func (p *pool) oldest() *conn { return p.byAge.Front().Value.(*conn) }

func (p *pool) remove(r route, i int) *conn {
	c := p.byRoute[r][i]
	p.byAge.Remove(c.place)
	p.byRoute[r] = slices.Delete(p.byRoute[r], i, i+1)
	if len(p.byRoute[r]) == 0 {
		delete(p.byRoute, r)
	}
	return c
}
