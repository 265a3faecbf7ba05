package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	lookupLifetime = time.Second
	lookupTimeout  = 10 * time.Second
	// A name that the proxy may resolve gets a short lookup, and a long pause before the next,
	// since this network may have no DNS at all.
	byProxyTimeout, byProxyLifetime = 2 * time.Second, time.Minute
)

// resolvedByProxy stands for the address of a name that the proxy is asked for by name.
var resolvedByProxy netip.Addr

// lookups holds the lookups under way and those that passed within the last second.
type lookups struct {
	mu       sync.Mutex
	byOrigin map[origin]*lookup
}

type lookup struct {
	done    chan struct{}
	verdict verdict
	err     *Error
}

// Vet resolves a target and judges its addresses, without connecting. Allowed says that the
// target falls under AllowPrivate, by name or by what it resolves to. A URL that only an
// allowed address could excuse, such as a plain HTTP one, is refused if its name does not resolve.
func (c *Client) Vet(ctx context.Context, target Target) (allowed bool, err error) {
	if err := c.recheck(&target); err != nil {
		return false, err
	}
	v, err := c.resolve(ctx, &target, time.Now().Add(lookupTimeout))
	var failed *Error
	if errors.As(err, &failed) && target.unlessAllowed != nil && failed != target.unlessAllowed && failed.cause == nil && failed.Reason != Overloaded {
		return false, &Error{Reason: target.unlessAllowed.Reason, Detail: failed.Detail + ", so " + target.unlessAllowed.Detail}
	}
	if err == nil {
		if err := c.refuseOwn(&target, v.addresses, systemLookup(ctx)); err != nil {
			return false, err
		}
	}
	return v.allowed || target.Allowed, err
}

// resolve returns the addresses at which a target may be reached now.
func (c *Client) resolve(ctx context.Context, t *Target, deadline time.Time) (verdict, error) {
	if t.literal != nil {
		return verdict{addresses: t.literal, allowed: t.Allowed}, nil
	}
	l := c.sharedLookup(t.origin())
	select {
	case <-l.done:
	default:
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		select {
		case <-l.done:
		case <-ctx.Done():
			return verdict{}, c.failure(ctx, "looking up "+t.Host, ctx.Err())
		}
	}
	switch {
	case l.err != nil && (l.err.Reason == Network || l.err.Reason == Overloaded || t.unlessAllowed == nil):
		// After a failed lookup nobody knows whether the name is allowed, so nothing is refused.
		return verdict{}, l.err
	case t.unlessAllowed != nil && !l.verdict.allowed:
		return verdict{}, t.unlessAllowed
	}
	return l.verdict, nil
}

func (c *Client) sharedLookup(to origin) *lookup {
	c.lookups.mu.Lock()
	defer c.lookups.mu.Unlock()
	l := c.lookups.byOrigin[to]
	if l == nil {
		l = &lookup{done: make(chan struct{})}
		c.lookups.byOrigin[to] = l
		go c.runLookup(to, l)
	}
	return l
}

// runLookup belongs to no request, so one that gives up does not fail the others.
func (c *Client) runLookup(to origin, l *lookup) {
	defer close(l.done)
	// The operator vouches for a name under AllowPrivate, so the proxy may resolve that one.
	vouched := c.proxy != nil && slices.Contains(c.policy.allowedOn(to.port).names, to.host)
	timeout, lifetime := lookupTimeout, lookupLifetime
	if vouched {
		timeout = byProxyTimeout
	}
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	answer, err := c.lookUp(ctx, to.host)
	switch {
	case overloaded(err, "") != nil:
		l.err = c.lookupFailure(to.host, err)
	case vouched && !slices.ContainsFunc(answer, func(address netip.Addr) bool { return classify(address) != public }):
		l.verdict = verdict{addresses: []netip.Addr{resolvedByProxy}, allowed: true}
		if ctx.Err() != nil {
			lifetime = byProxyLifetime
		}
	case err != nil || len(answer) == 0:
		l.err = c.lookupFailure(to.host, err)
	default:
		l.verdict, l.err = c.policy.judgeAnswer(to, answer)
	}
	forget := func() {
		c.lookups.mu.Lock()
		defer c.lookups.mu.Unlock()
		delete(c.lookups.byOrigin, to)
	}
	if l.err != nil {
		forget()
	} else {
		time.AfterFunc(lifetime, forget)
	}
}

func (c *Client) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	if err := c.takeSockets(socketsPerLookup); err != nil {
		return nil, err
	}
	defer c.sockets.Release(socketsPerLookup)
	return c.resolver.LookupNetIP(ctx, "ip", name)
}

func (c *Client) lookupFailure(name string, err error) *Error {
	detail := "the DNS lookup of " + name + " failed"
	switch shortage := overloaded(err, "looking up "+name); {
	case c.life.Err() != nil, errors.Is(err, context.Canceled):
		return canceled()
	case shortage != nil:
		return shortage
	case err == nil, isNotFound(err):
		detail = "DNS has no address for " + name
	}
	if c.proxy != nil {
		detail += "; if only the egress proxy has DNS, the operator can give --dns-server an https:// URL"
	}
	return &Error{Reason: Network, Detail: detail}
}

func isNotFound(err error) bool {
	var dnsErr *net.DNSError
	return errors.As(err, &dnsErr) && dnsErr.IsNotFound
}

// LookupTXT returns the TXT records at a name, each with its strings joined. A name that has
// none, or does not exist, gives no records and no error.
func (c *Client) LookupTXT(ctx context.Context, name string) ([]string, error) {
	name, err := NormalizeHost(name)
	if err != nil {
		return nil, refused(err.Error())
	}
	ctx, stop := c.whileOpen(ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// The final dot keeps the system's search domains from answering for the name.
	records, err := c.resolver.LookupTXT(ctx, name+".")
	if err != nil && !isNotFound(err) {
		return nil, c.lookupFailure(name, err)
	}
	return records, nil
}
