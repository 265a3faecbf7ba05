// Package egress makes every request whose address a user chose, and guarantees that none
// reaches a private network or a denied host.
//
// Each request resolves its host, is refused if an answer is not public, and travels to one of
// those very addresses, whether its connection is new or kept alive. Requests to one host share
// a lookup for a second. Redirects are never followed. A proxy is used only if [Options.Proxy]
// names one, and is then asked for the address that was judged.
package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"

	"github.com/a2apush/a2apush/internal/shares"
)

// tlsSessions is how many hosts can resume a TLS session.
const tlsSessions = 2048

// Options configure a [Client]. The zero value reaches public HTTPS hosts and nothing else.
type Options struct {
	// AllowPrivate lists exact host names, addresses and CIDR ranges that may be private,
	// plain HTTP, on any port, and among DenyHosts. A name that resolves into an allowed
	// address or range is allowed too, unless that name is denied. An entry that ends in
	// :PORT opens that port only.
	AllowPrivate []string
	// DenyHosts lists names, each with its subdomains, addresses and CIDR ranges to refuse.
	DenyHosts []string
	// Own, if set, returns the HOST:PORT of the server's own listeners and of its store. They
	// are refused whatever AllowPrivate says.
	Own func() []string
	// Proxy is the URL of a forward proxy.
	Proxy string
	// ClientCertificate is shown to a server that asks for one.
	ClientCertificate *tls.Certificate
	// DNSServer is the HOST:PORT to ask instead of the system's resolver, or the URL of a
	// DNS-over-HTTPS server. The port defaults to 53.
	DNSServer string
	// Resolver, if set, is used instead of DNSServer.
	Resolver Resolver
	// Dial opens a connection to the proxy, or to an address that has passed the guard.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// RootCAs replaces the system's certificate authorities.
	RootCAs *x509.CertPool
	// Sockets are those that the client takes its share of. The default is the process's.
	Sockets *shares.Sockets
}

// Client sends guarded requests. It is safe for concurrent use.
type Client struct {
	policy      *policy
	resolver    Resolver
	dial        func(ctx context.Context, network, address string) (net.Conn, error)
	roots       *x509.CertPool
	sessions    tls.ClientSessionCache
	lookups     lookups
	pool        pool
	handshakes  handshakes
	sockets     *shares.Use
	proxy       *proxy
	own         func() []string
	certificate *tls.Certificate
	quirks      quirks

	// life ends at Close.
	life context.Context
	end  context.CancelFunc
}

// New returns a client, which must be closed.
func New(options Options) (*Client, error) {
	rules, err := newPolicy(options.AllowPrivate, options.DenyHosts)
	if err != nil {
		return nil, err
	}
	c := &Client{
		policy:      rules,
		own:         options.Own,
		resolver:    options.Resolver,
		dial:        options.Dial,
		roots:       options.RootCAs,
		certificate: options.ClientCertificate,
		sessions:    tls.NewLRUClientSessionCache(tlsSessions),
		lookups:     lookups{byOrigin: map[origin]*lookup{}},
		pool:        pool{byRoute: map[route][]*conn{}},
		handshakes:  handshakes{bursts: map[origin]*burst{}},
		quirks:      newQuirks(),
		sockets:     cmp.Or(options.Sockets, shares.Process()).NewUse(),
	}
	if c.proxy, err = parseProxy(options.Proxy); err != nil {
		return nil, err
	}
	if c.dial == nil {
		c.dial = new(net.Dialer).DialContext
	}
	c.life, c.end = context.WithCancel(context.Background())
	if c.resolver == nil {
		dns, err := c.resolverAt(options.DNSServer)
		if err != nil {
			c.end()
			return nil, err
		}
		c.resolver = &dnsResolver{Resolver: dns, searchable: rules.mayAllow, quirks: c.quirks}
	}
	go c.pool.expireUntil(c.life.Done())
	return c, nil
}

// Close closes the idle connections in good order, and aborts the requests in flight.
func (c *Client) Close() {
	c.pool.expire(0)
	c.end()
}

// whileOpen returns a context that also ends when the client is closed.
func (c *Client) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.life, cancel)
	return ctx, func() { stop(); cancel() }
}
