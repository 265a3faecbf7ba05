package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/a2apush/a2apush/internal/shares"
)

const connectTimeout = 10 * time.Second

// upstream makes HTTP requests, and keeps the credential to the origin that the operator named.
type upstream struct {
	address    *url.URL
	origin     string
	id         string
	name       string
	credential http.Header
	// refreshed gives the rest of the credential for each request. It may be nil.
	refreshed      func(context.Context) (http.Header, error)
	callersOwnAuth bool
	override       override
	client         *http.Client
	redactor       *redactor
	log            *slog.Logger
	bindings       [3]binding // by protocol
	deviations     sync.Map   // Its keys are the wire.Deviation values seen so far.
	// multiplexes is set if the last answer came over HTTP/2, where calls share their connections.
	multiplexes atomic.Bool
}

func newUpstream(options Options) (*upstream, error) {
	address, err := parseAddress(options.URL)
	if err != nil {
		return nil, err
	}
	header, err := credential(options.Header, address.User)
	if err != nil {
		return nil, err
	}
	hide := newRedactor(header, address.Query())
	if options.Credential != nil {
		header, _ = credential(nil, address.User) // It has passed the same checks above.
	}
	address.User = nil
	override, err := parseOverride(options.Binding, options.Version)
	if err != nil {
		return nil, err
	}

	transport := newTransport()
	transport.TLSClientConfig = options.TLS.Clone()
	client := &http.Client{Transport: transport}
	if options.HTTPClient != nil {
		*client = *options.HTTPClient
	}
	client.CheckRedirect = stayOnOrigin
	u := &upstream{
		address: address, origin: origin(address), id: upstreamID(address), credential: header, client: client,
		name: options.Name, refreshed: options.Credential, callersOwnAuth: options.CallersOwnAuth, override: override,
		redactor: hide, log: cmp.Or(options.Logger, slog.Default()).With("upstream", origin(address)),
	}
	u.bindings = [...]binding{
		overJSONRPC: jsonRPCBinding{u}, overREST: restBinding{u}, overGRPC: &grpcBinding{upstream: u, conns: map[string]*grpc.ClientConn{}},
	}
	for i, plain := range u.bindings {
		u.bindings[i] = presenting{traced{plain, u}, u}
	}
	return u, nil
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: min(256, shares.Descriptors()/16),
		// Each quiet task holds a connection. Larger reads and writes go around the buffers.
		ReadBufferSize: 2 << 10, WriteBufferSize: 2 << 10,
		// Node and Uvicorn close an idle connection after five seconds. A message written at
		// that moment would have an unknown outcome.
		IdleConnTimeout: 4 * time.Second,
	}
}

// stayOnOrigin follows a redirect only within its origin, and only if it keeps the method.
func stayOnOrigin(next *http.Request, earlier []*http.Request) error {
	const most = 5
	if first := earlier[0]; len(earlier) > most || origin(next.URL) != origin(first.URL) || next.Method != first.Method {
		return http.ErrUseLastResponse
	}
	return nil
}

// request fails with errUnreachable only if no byte of it can have reached the upstream.
// net/http repeats a POST only when it wrote none of it, and then asks for a connection anew.
func (u *upstream) request(ctx context.Context, method string, target *url.URL, header, credential http.Header, body []byte) (*http.Response, error) {
	var connecting atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connecting.Store(false) },
	})
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, withoutURL(err))
	}
	request.Header = header
	if origin(target) == u.origin {
		present(request, credential)
	}
	response, err := u.client.Do(request)
	switch {
	case err == nil:
		u.multiplexes.Store(response.ProtoMajor == 2)
		return response, nil
	case connecting.Load():
		return nil, fmt.Errorf("%w: %w", errUnreachable, withoutURL(err))
	default:
		return nil, fmt.Errorf("%w: %w", errBroken, withoutURL(err))
	}
}

// withoutURL drops the URL from an error of net/http, since its path or query may be secret.
func withoutURL(err error) error {
	if located, ok := errors.AsType[*url.Error](err); ok {
		return located.Err
	}
	return err
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(body) > limit {
		return nil, errTooLarge
	}
	return body, err
}

// quote makes the upstream's own words safe to pass on: short, and without the credential.
func (u *upstream) quote(text string) string {
	const longest = 1000
	text = u.redactor.Replace(text)
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

func (u *upstream) warn(message string, err error, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("error", u.quote(err.Error())))
	u.log.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
}
