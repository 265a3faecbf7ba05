package shares

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// ErrNoSocket refuses a connection for which only the store's reserve is left.
var ErrNoSocket = errors.New("this server has no file descriptor to spare (ulimit -n)")

// Descriptors returns how many files the process may have open. Go has raised it to the hard limit.
var Descriptors = sync.OnceValue(func() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return int(min(limit.Cur, 1<<30))
})

// reserve returns how many descriptors no socket of a caller, a webhook or an upstream may take.
func reserve() int { return min(Descriptors()/5, 1280) }

// StoreFiles returns how many files the store may keep open. The rest of the reserve is for the
// listeners themselves, and for files and connections that are open briefly.
func StoreFiles() int { return reserve() / 5 * 4 }

// Process returns the sockets of this process, which all servers in it share.
var Process = sync.OnceValue(func() *Sockets { return NewSockets(Descriptors() - reserve()) })

// Sockets is a number of file descriptors, which several uses share.
type Sockets struct {
	mu   sync.Mutex // It orders takers. A reader may see a count that is a moment old.
	free atomic.Int64
}

// NewSockets returns so many sockets, none of them taken.
func NewSockets(total int) *Sockets {
	s := new(Sockets)
	s.free.Store(int64(total))
	return s
}

// Use is one purpose for sockets, such as a listener's connections. It may take all that are free,
// so it has to hold each of its own holders to a share of [Use.Limit]. A share for the whole use
// would not do: one agent could fill it, and shut the others out of it.
type Use struct {
	sockets *Sockets
	held    atomic.Int64
}

// NewUse returns a use that holds nothing.
func (s *Sockets) NewUse() *Use { return &Use{sockets: s} }

// Limit returns how many sockets the use may hold, given what the others hold now.
func (u *Use) Limit() int { return int(u.held.Load() + u.sockets.free.Load()) }

// Take counts n more sockets, unless fewer are free.
func (u *Use) Take(n int) bool {
	u.sockets.mu.Lock()
	defer u.sockets.mu.Unlock()
	if u.sockets.free.Load() < int64(n) {
		return false
	}
	u.add(n)
	return true
}

// Release gives back n sockets.
func (u *Use) Release(n int) { u.add(-n) }

func (u *Use) add(n int) {
	u.held.Add(int64(n))
	u.sockets.free.Add(int64(-n))
}

// Conn is a connection that gives its socket back when it is closed.
type Conn struct {
	net.Conn
	use    *Use
	closed atomic.Bool
}

// Open makes a connection on a socket that the caller has taken. If dial fails, the socket goes back.
func (u *Use) Open(dial func() (net.Conn, error)) (*Conn, error) {
	dialed, err := dial()
	if err != nil {
		u.Release(1)
		return nil, err
	}
	return &Conn{Conn: dialed, use: u}, nil
}

// Close implements [net.Conn].
func (c *Conn) Close() error {
	if !c.closed.Swap(true) {
		defer c.use.Release(1)
	}
	return c.Conn.Close()
}
