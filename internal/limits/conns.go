package limits

import (
	"container/list"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2apush/a2apush/internal/shares"
)

const (
	// maxUnproven bounds the memory of connections on which no credential has been accepted.
	maxUnproven = 384
	// A connection is safe for this long, which is enough to send a request over most networks.
	unprovenGrace = 500 * time.Millisecond
)

// Conns keeps a listener's connections within its share of the file descriptors, and those of
// strangers few. Past either limit it closes a stranger's that has had its answer, then the oldest
// stranger's, and then the connection that has been idle longest. With none to close, new ones wait
// in the listen queue. No agent's requests can occupy all connections; see [Occupy].
type Conns struct {
	net.Listener
	limit    int
	sockets  *shares.Use
	occupied shares.Agents

	mu       sync.Mutex
	open     int
	unproven list.List // of *conn, oldest first
	answered list.List // of *conn that are not proven, and have no request under way
	idle     list.List // of *conn that are proven
}

type conn struct {
	net.Conn
	conns  *Conns
	since  time.Time
	proven atomic.Bool
	// queue is the list that holds place, or nil.
	queue  *list.List
	place  *list.Element
	closed bool
	// occupant is the agent that it counts for until it is idle again, or "".
	occupant string
}

// LimitConns returns the listener with at most limit connections open. Serve it with an
// [http.Server] that was given to [Conns.Watch].
func LimitConns(listener net.Listener, limit int) *Conns {
	return &Conns{Listener: listener, limit: limit, sockets: shares.Process().NewUse()}
}

// Accept implements [net.Listener].
func (c *Conns) Accept() (net.Conn, error) {
	accepted, err := c.Listener.Accept()
	for err == nil && !c.makeRoom(accepted) {
		_ = accepted.Close() // Its client may have closed it first.
		accepted, err = c.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	added := &conn{Conn: accepted, conns: c, since: time.Now()}
	strangers.add(added)
	c.mu.Lock()
	defer c.mu.Unlock()
	added.moveTo(&c.unproven)
	return added, nil
}

// makeRoom waits until a new connection is counted. It gives up on one that has spent its grace in
// silence, so that thousands of those in the listen queue do not each get it again.
func (c *Conns) makeRoom(accepted net.Conn) bool {
	for {
		victim, admitted := c.admit()
		switch {
		case admitted:
			return true
		case silence(accepted) > unprovenGrace:
			return false
		case victim != nil:
			_ = victim.Close() // Its client may have closed it first.
		default:
			time.Sleep(unprovenGrace / 50)
		}
	}
}

// admit counts a new connection if there is room. If not, it may name a connection to close.
func (c *Conns) admit() (victim *conn, admitted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tooManyStrangers := c.unproven.Len()+c.answered.Len() >= maxUnproven
	// Connections that no agent occupies may hold as many sockets as they leave free.
	room := shares.Room(c.sockets.Limit()-c.open, c.open-c.occupied.Total(), 1)
	if !tooManyStrangers && c.open < c.limit && room > 0 && c.sockets.Take(1) {
		c.open++
		return nil, true
	}
	if oldest := c.answered.Front(); oldest != nil {
		return oldest.Value.(*conn), false
	}
	if oldest := c.unproven.Front(); oldest != nil && time.Since(oldest.Value.(*conn).since) > unprovenGrace {
		return oldest.Value.(*conn), false
	}
	// Strangers that fill the listener make way in a moment, and must not cost agents their connections.
	if oldest := c.idle.Front(); oldest != nil && !tooManyStrangers && c.idle.Len() > c.unproven.Len() {
		return oldest.Value.(*conn), false
	}
	return nil, false
}

func (c *conn) vacate() {
	if c.occupant != "" {
		c.conns.occupied.Release(c.occupant)
		c.occupant = ""
	}
}

func (c *conn) moveTo(queue *list.List) {
	if c.queue != nil {
		c.queue.Remove(c.place)
		c.queue = nil
	}
	if queue != nil && !c.closed {
		c.queue, c.place = queue, queue.PushBack(c)
	}
}

func (c *conn) Close() error {
	strangers.remove(c)
	c.conns.mu.Lock()
	if !c.closed {
		c.closed = true
		c.conns.open--
		defer c.conns.sockets.Release(1)
		c.vacate()
		c.moveTo(nil)
	}
	c.conns.mu.Unlock()
	return c.Conn.Close()
}

// CloseWrite lets net/http end its side first, so that a client which is still sending reads a refusal.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

type connKey struct{}

// Watch has a server tell which connections are idle, and lets its requests call [Prove].
func (c *Conns) Watch(server *http.Server) {
	ours := func(served net.Conn) *conn {
		if secure, ok := served.(*tls.Conn); ok {
			served = secure.NetConn()
		}
		return served.(*conn)
	}
	server.Handler = weighRequests(server.Handler)
	server.ConnContext = func(ctx context.Context, served net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, ours(served))
	}
	server.ConnState = func(served net.Conn, state http.ConnState) {
		known := ours(served)
		if state == http.StateIdle && !known.proven.Load() {
			strangers.idle(known)
		}
		answered := state == http.StateIdle && !known.proven.Load() && !mayBeHTTP2(server, served)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch proven := known.proven.Load(); {
		case proven && state == http.StateIdle:
			known.vacate()
			known.moveTo(&c.idle)
		case proven:
			known.moveTo(nil)
		case answered:
			known.moveTo(&c.answered)
		case known.queue == &c.answered:
			known.since = time.Now()
			known.moveTo(&c.unproven)
		}
	}
}

// mayBeHTTP2 matters because such a connection is reported idle before its first request.
func mayBeHTTP2(server *http.Server, served net.Conn) bool {
	if secure, ok := served.(*tls.Conn); ok {
		return secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	return server.Protocols != nil && server.Protocols.UnencryptedHTTP2()
}

// Prove notes that a credential was accepted on the connection of a request's context.
func Prove(ctx context.Context) {
	if known, ok := ctx.Value(connKey{}).(*conn); ok && !known.proven.Swap(true) {
		strangers.remove(known)
		known.conns.mu.Lock()
		defer known.conns.mu.Unlock()
		known.moveTo(nil)
	}
}

// Occupy is [Prove] for an approved agent. It also counts the connection as the agent's until it is
// idle again, and refuses the request if the agent has its share of the listener's connections.
func Occupy(ctx context.Context, agentID string) error {
	known, ok := ctx.Value(connKey{}).(*conn)
	if !ok {
		return nil
	}
	Prove(ctx)
	c := known.conns
	c.mu.Lock()
	defer c.mu.Unlock()
	if known.occupant != "" || known.closed {
		return nil
	}
	held, ok := c.occupied.Take(agentID, min(c.limit, c.sockets.Limit()))
	if !ok {
		return &Error{What: fmt.Sprintf("%d connections in use by one agent, its share of the server's file descriptors (ulimit -n)", held), RetryAfter: time.Second}
	}
	known.occupant = agentID
	return nil
}
