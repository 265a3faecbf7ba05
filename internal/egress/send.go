package egress

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"
)

// Do sends one request. It takes an idle connection or opens one, and waits for another request's
// only while many are being opened to its host.
//
// If a connection turns out to have been unfit only after the request went out on
// it, the request goes out once more on a new one; see [Request.Resend].
func (c *Client) Do(ctx context.Context, request Request) (Response, error) {
	deadline := time.Now().Add(cmp.Or(request.Timeout, defaultTimeout))
	request.Method = cmp.Or(request.Method, http.MethodPost)
	request.MaxBody = cmp.Or(max(request.MaxBody, 0), defaultMaxBody)
	target := &request.Target
	if err := c.recheck(target); err != nil {
		return Response{}, err
	}
	if err := request.checkHeaders(); err != nil {
		return Response{}, err
	}
	if err := cmp.Or(ctx.Err(), c.life.Err()); err != nil {
		return Response{}, c.failure(ctx, "starting", err)
	}
	v, err := c.resolve(ctx, target, deadline)
	if err != nil {
		return Response{}, err
	}
	w := wires.Get().(*wire)
	defer wires.Put(w)

	link := c.takeIdle(target.origin(), v.addresses, w)
	if link == nil {
		if link, err = c.obtain(ctx, &request, v.addresses, &deadline, w); err != nil {
			return Response{}, err
		}
	}
	response, unfit, err := c.exchange(ctx, link, w, &request, deadline)
	if !unfit {
		return response, err
	}
	if link, err = c.obtain(ctx, &request, v.addresses, &deadline, nil); err != nil {
		return Response{}, err
	}
	if err := request.renew(); err != nil {
		c.keep(link)
		return Response{}, err
	}
	response, _, err = c.exchange(ctx, link, w, &request, deadline)
	return response, err
}

// takeIdle returns an idle connection to one of addresses on which nothing has happened, or nil.
func (c *Client) takeIdle(to origin, addresses []netip.Addr, w *wire) *conn {
	for _, address := range addresses {
		for !c.quirks.has(to, sendsSurplus) {
			link := c.pool.take(route{to, address})
			if link == nil {
				break
			}
			if c.reuse(link, w) {
				return link
			}
		}
	}
	return nil
}

// reuse reports whether nothing has happened on a connection since its last answer, and closes it otherwise.
func (c *Client) reuse(link *conn, w *wire) bool {
	switch link.inspect(w.out[:cap(w.out)]) {
	case quiet:
		link.reused = true
		return true
	case surplus:
		c.quirks.note(link.route.origin, sendsSurplus)
	}
	go link.Close()
	return false
}

// obtain opens a connection when the host's other handshakes allow it. With a wire to inspect it on,
// it takes one that comes free before that. A wait behind requests that the host served is this
// machine's doing, so it moves the deadline on, or ends as [Overloaded].
func (c *Client) obtain(ctx context.Context, request *Request, addresses []netip.Addr, deadline *time.Time, w *wire) (*conn, error) {
	ctx, stop := c.whileOpen(ctx)
	defer stop()
	to, reusable, patience := request.Target.origin(), addresses, *deadline
	if w == nil {
		reusable = nil
	}
	for {
		began := time.Now()
		link, served, err := c.handshakes.await(ctx, to, request.AgentID, reusable, patience)
		if served {
			*deadline = deadline.Add(time.Since(began))
		}
		switch {
		case err != nil && served && ctx.Err() == nil:
			return nil, &Error{Reason: Overloaded, Detail: "too many connections to the host are being opened"}
		case err != nil:
			return nil, c.failure(ctx, "connecting", err)
		case link == nil:
			began = time.Now()
			link, err = c.connect(ctx, &request.Target, addresses, *deadline)
			c.handshakes.finish(to, time.Since(began), err == nil)
			return link, err
		case c.reuse(link, w):
			return link, nil
		}
	}
}

// exchange sends a request on a connection, which it then pools or closes. Unfit says that the
// outcome tells of the connection and not of the request, so a new connection may do better.
func (c *Client) exchange(ctx context.Context, link *conn, w *wire, request *Request, deadline time.Time) (response Response, unfit bool, err error) {
	var reusable bool
	if link.http2 != nil {
		response, reusable, err = link.exchangeHTTP2(ctx, request, deadline)
	} else {
		response, reusable, err = c.exchangeHTTP1(ctx, link, w, request, deadline)
	}
	reused, to := link.reused, link.route.origin
	if reusable && !c.quirks.has(to, sendsSurplus) {
		c.keep(link)
	} else {
		go link.Close()
	}
	switch {
	case err == nil:
		// Some servers announce the close of an idle connection with a 408.
		return response, reused && !reusable && response.Status == http.StatusRequestTimeout, nil
	case !time.Now().Before(deadline):
		err = context.DeadlineExceeded // The parser reports a head that was cut off as malformed.
	case errors.Is(err, errSpeaksHTTP2) && !reused && !to.secure:
		c.quirks.note(to, offerHTTP2)
		unfit = true
	}
	failed := c.failure(ctx, "waiting for the answer", c.blameCertificate(link, err))
	return Response{}, (unfit || reused) && failed.Reason == Network && failed.cause == nil, failed
}
