package egress

import (
	"bytes"
	"container/list"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/a2apush/a2apush/internal/shares"
)

// origin is a URL's scheme, host and port.
type origin struct {
	host   string
	port   uint16
	secure bool
}

// route is what a connection is good for. It holds the address, so a connection is reused
// only while DNS still gives that address and the guard still passes it.
type route struct {
	origin
	address netip.Addr
}

// conn is a connection to a receiver. It carries one request at a time.
type conn struct {
	// Conn is socket with the layers of TLS that the proxy and the receiver need.
	net.Conn
	socket *socket
	route  route
	// http2 is set if the receiver speaks HTTP/2 on it.
	http2 *http.ClientConn
	// reused says that it has carried a request before.
	reused bool
	// certificateAsked says that the receiver asked for a client certificate.
	certificateAsked bool
	// forget undoes the arrangement that closes socket with the client.
	forget func() bool

	idleSince time.Time
	place     *list.Element
}

// Close sends TLS's close alert, which can take five seconds if the receiver has stopped reading.
func (c *conn) Close() error {
	defer c.forget()
	if c.http2 != nil {
		_ = c.http2.Close()
	}
	return c.Conn.Close()
}

// longAgo is a deadline that has passed.
var longAgo = time.Unix(1, 0)

// interrupt makes the reads and writes under way fail.
func (c *conn) interrupt() { _ = c.socket.SetDeadline(longAgo) }

// idleState is what became of a connection while it was idle.
type idleState int

const (
	quiet idleState = iota
	closed
	// surplus means that the receiver sent bytes that no request had asked for.
	surplus
)

// inspect looks, without waiting, at what has arrived since the last answer. Anything left
// there would be read as the answer to the next request (RFC 9112, section 9.2).
func (c *conn) inspect(buffer []byte) idleState {
	if c.http2 != nil {
		if c.http2.Available() == 0 {
			return closed
		}
		return quiet
	}
	c.socket.polling = true
	defer func() { c.socket.polling = false }()
	for range maxBlankBytes {
		n, err := c.Read(buffer)
		switch {
		case bytes.HasPrefix(buffer[:n], []byte("HTTP/1.1 408")): // Some servers announce a close so.
			return closed
		case !isBlank(buffer[:n]):
			return surplus
		case errors.Is(err, os.ErrDeadlineExceeded):
			return quiet
		case err != nil:
			return closed
		}
	}
	return surplus
}

func isBlank(data []byte) bool { return len(bytes.TrimLeft(data, "\r\n")) == 0 }

// socket is the bottom layer of a connection. While it is polling, a read that would wait fails
// with [os.ErrDeadlineExceeded], which TLS survives. A real deadline in the past would not do,
// because it fails a read without looking at what has arrived.
type socket struct {
	*shares.Conn
	polling bool
}

func (s *socket) Read(buffer []byte) (int, error) {
	if s.polling {
		return readArrived(s.Conn.Conn, buffer)
	}
	return s.Conn.Read(buffer)
}
