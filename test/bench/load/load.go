// Package load makes the benchmark's requests, over kept-alive HTTP/1.1 connections with TLS,
// and checks every answer.
package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

const (
	// Callers is how many requests are under way at once, unless a row says otherwise.
	Callers = 64

	timeout = time.Minute
)

// Request is one HTTP request and what its answer must hold.
type Request struct {
	// Method defaults to POST.
	Method, URL, Token, Body string
	// Version is the A2A version.
	Version string
	// Want is text that only a right answer has.
	Want string
	// Read, if set, is given a right answer, which it must not keep.
	Read func(answer []byte) error
}

// RPC returns a JSON-RPC request. The method's name picks the A2A version.
func RPC(url, token, method, params, want string) Request {
	version := "1.0"
	if strings.Contains(method, "/") {
		version = "0.3"
	}
	body := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
	return Request{URL: url, Token: token, Version: version, Body: body, Want: want}
}

// Client sends requests. It is safe for concurrent use.
type Client struct {
	http    fasthttp.Client
	streams http.Client
}

// NewClient returns a client that never repeats a request.
func NewClient(secure *tls.Config) *Client {
	return &Client{streams: http.Client{Transport: &http.Transport{TLSClientConfig: secure}}, http: fasthttp.Client{
		TLSConfig: secure, MaxIdleConnDuration: time.Minute, MaxIdemponentCallAttempts: 1, ReadTimeout: timeout, WriteTimeout: timeout,
	}}
}

// Close closes the connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Do sends a request, and fails unless the answer is 2xx, no JSON-RPC error, and as wanted.
func (c *Client) Do(r Request) error {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI(r.URL)
	request.Header.SetMethod(cmp.Or(r.Method, http.MethodPost))
	request.Header.Set("Authorization", "Bearer "+r.Token)
	request.Header.Set("Accept", "application/json, text/event-stream")
	if r.Version != "" {
		request.Header.Set("A2A-Version", r.Version)
	}
	if r.Body != "" {
		request.Header.SetContentType("application/json")
		request.SetBodyString(r.Body)
	}
	if err := c.http.Do(request, response); err != nil {
		return fmt.Errorf("%s: %w", request.URI().Path(), err)
	}
	answer := response.Body()
	if response.StatusCode()/100 != 2 || bytes.Contains(answer, []byte(`"error":{`)) || !bytes.Contains(answer, []byte(r.Want)) {
		return fmt.Errorf("%s: wanted an answer with %s, got %d %.400q", request.URI().Path(), cmp.Or(r.Want, "no error"), response.StatusCode(), answer)
	}
	if r.Read != nil {
		return r.Read(answer)
	}
	return nil
}

// Plan says how many operations to run, and how.
type Plan struct {
	Count int
	// Callers defaults to [Callers].
	Callers int
	// Every is the time between the starts of operations. Zero is as fast as they end.
	Every time.Duration
}

// Run sends request(0) to request(Count-1), and returns how long each took. It stops at the first failure.
func (c *Client) Run(ctx context.Context, plan Plan, request func(i int) Request) ([]time.Duration, error) {
	return plan.Run(ctx, func(i int) error { return c.Do(request(i)) })
}

// Run is [Client.Run] for operations of any kind.
func (plan Plan) Run(ctx context.Context, operate func(i int) error) ([]time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx)
	took, start := make([]time.Duration, plan.Count), time.Now()
	var taken atomic.Int64
	for range min(cmp.Or(plan.Callers, Callers), plan.Count) {
		group.Go(func() error {
			for ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= plan.Count {
					return nil
				}
				if plan.Every > 0 {
					time.Sleep(time.Until(start.Add(plan.Every * time.Duration(i))))
				}
				began := time.Now()
				if err := operate(i); err != nil {
					return err
				}
				took[i] = time.Since(began)
			}
			return context.Cause(ctx)
		})
	}
	return took, group.Wait()
}
