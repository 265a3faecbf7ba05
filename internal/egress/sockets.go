package egress

import (
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/a2apush/a2apush/internal/shares"
)

// socketsPerLookup is one for each IP version.
const socketsPerLookup = 2

// shortages are the errors by which the system says that this machine has run out of something.
var shortages = []error{shares.ErrNoSocket, syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}

// Capacity returns how many connections the client may have open now.
func (c *Client) Capacity() int { return c.sockets.Limit() }

// takeSockets counts n sockets, and closes idle connections to make room for them.
func (c *Client) takeSockets(n int) error {
	for !c.sockets.Take(n) {
		idle := c.pool.takeOldest()
		if idle == nil {
			return shares.ErrNoSocket
		}
		idle.Close()
	}
	return nil
}

// keep passes a connection on, or pools it. Idle ones get half the capacity, since no other use can close them.
func (c *Client) keep(link *conn) {
	if !c.handshakes.offer(link) {
		c.pool.release(link, min(maxIdle, c.Capacity()/2))
	}
}

// overloaded returns an Error if err says that this machine ran out of something, and otherwise nil.
func overloaded(err error, step string) *Error {
	lookup, _ := errors.AsType[*net.DNSError](err)
	// A DNSError keeps only the text of its cause.
	i := slices.IndexFunc(shortages, func(shortage error) bool {
		return errors.Is(err, shortage) || lookup != nil && strings.HasSuffix(lookup.Err, shortage.Error())
	})
	switch {
	case i >= 0:
		return &Error{Reason: Overloaded, Detail: shortages[i].Error() + " while " + step}
	case outOfPorts(err):
		return &Error{Reason: Overloaded, Detail: "this machine has no local port to spare while " + step}
	}
	return nil
}

// outOfPorts holds only for IPv4, because a machine without IPv6 gives the same error for any IPv6 address.
func outOfPorts(err error) bool {
	dial, ok := errors.AsType[*net.OpError](err)
	if !ok || !errors.Is(err, syscall.EADDRNOTAVAIL) {
		return false
	}
	to, ok := dial.Addr.(*net.TCPAddr)
	return ok && to.IP.To4() != nil
}
