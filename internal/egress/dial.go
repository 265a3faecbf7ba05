package egress

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"
)

const (
	// dialStagger is how long an address has before the next is tried beside it (RFC 8305).
	dialStagger = 250 * time.Millisecond
	// maxDials bounds the connections that one request can cause.
	maxDials = 6
)

// connect opens a connection to the first of addresses that accepts, with TLS if t asks for it.
func (c *Client) connect(ctx context.Context, t *Target, addresses []netip.Addr, deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := c.refuseOwn(t, addresses, systemLookup(ctx)); err != nil {
		return nil, err
	}
	to := t.origin()
	for withHTTP2 := c.quirks.has(to, offerHTTP2); ; withHTTP2 = true {
		link, err := c.dialFirst(ctx, to, dialOrder(addresses))
		if err != nil {
			return nil, c.failure(ctx, "connecting", err)
		}
		err = c.setUp(ctx, link, withHTTP2)
		if err == nil {
			return link, nil
		}
		go link.Close()
		if !errors.Is(err, errHTTP1NotAgreed) {
			return nil, c.failure(ctx, "setting up TLS", err)
		}
		c.quirks.note(to, offerHTTP2)
	}
}

// setUp adds TLS and HTTP/2 to a connection, as far as the receiver wants them.
func (c *Client) setUp(ctx context.Context, link *conn, withHTTP2 bool) (err error) {
	if link.route.secure {
		if withHTTP2, err = c.secure(ctx, link, withHTTP2); err != nil {
			return err
		}
	}
	if withHTTP2 {
		link.http2, err = link.standardClient(ctx, true)
	}
	return c.blameCertificate(link, err)
}

// open connects to one address, directly or through the proxy.
func (c *Client) open(ctx context.Context, r route) (*conn, error) {
	host := r.address.String()
	if r.address == resolvedByProxy {
		host = r.host
	}
	destination := net.JoinHostPort(host, strconv.Itoa(int(r.port)))
	if !c.proxy.carries(r.address) {
		return c.dialSocket(ctx, r, destination)
	}
	link, err := c.dialSocket(ctx, r, c.proxy.address)
	if err != nil {
		return nil, &proxyError{err}
	}
	if err := cmp.Or(c.tunnel(ctx, link, destination), ctx.Err()); err != nil {
		go link.Close()
		return nil, &proxyError{err}
	}
	return link, nil
}

func (c *Client) dialSocket(ctx context.Context, r route, address string) (*conn, error) {
	if err := c.takeSockets(1); err != nil {
		return nil, err
	}
	dialed, err := c.sockets.Open(func() (net.Conn, error) { return c.dial(ctx, "tcp", address) })
	if err != nil {
		return nil, err
	}
	bottom := &socket{Conn: dialed}
	return &conn{Conn: bottom, socket: bottom, route: r, forget: context.AfterFunc(c.life, func() { dialed.Close() })}, nil
}

// dialOrder alternates IP versions, so that a network broken for one costs a single stagger.
func dialOrder(addresses []netip.Addr) []netip.Addr {
	var preferred, other, order []netip.Addr
	for _, address := range addresses {
		if address.Is4() == addresses[0].Is4() {
			preferred = append(preferred, address)
		} else {
			other = append(other, address)
		}
	}
	for i := range max(len(preferred), len(other)) {
		if i < len(preferred) {
			order = append(order, preferred[i])
		}
		if i < len(other) {
			order = append(order, other[i])
		}
	}
	return order[:min(len(order), maxDials)]
}

func (c *Client) dialFirst(ctx context.Context, to origin, addresses []netip.Addr) (*conn, error) {
	type result struct {
		link *conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result)
	attempt := func(address netip.Addr) {
		link, err := c.open(ctx, route{to, address})
		select {
		case results <- result{link, err}:
		case <-ctx.Done():
			if err == nil {
				link.Close()
			}
		}
	}
	var cause error
	for started, failed := 0, 0; failed < len(addresses); {
		var stagger <-chan time.Time
		if started < len(addresses) {
			go attempt(addresses[started])
			started++
			stagger = time.After(dialStagger)
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.link, nil
			}
			failed++
			cause = moreTelling(cause, r.err)
		case <-stagger:
		case <-ctx.Done():
			if overloaded(cause, "") != nil {
				return nil, cause
			}
			if c.proxy.carries(addresses[0]) {
				return nil, &proxyError{ctx.Err()}
			}
			return nil, ctx.Err()
		}
	}
	return nil, cause
}

// moreTelling picks the failure to report of two addresses'. An address that this machine had no
// socket for might have answered, and that it lacks an IP version is rarely the reason.
func moreTelling(first, next error) error {
	switch {
	case overloaded(first, "") != nil:
		return first
	case first == nil, overloaded(next, "") != nil, errors.Is(first, syscall.ENETUNREACH), errors.Is(first, syscall.EADDRNOTAVAIL):
		return next
	}
	return first
}
