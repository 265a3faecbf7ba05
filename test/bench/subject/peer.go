package subject

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"

	"github.com/a2apush/a2apush/test/bench/child"
)

// Transport is how the peer sends its pushes.
type Transport string

// The transports.
const (
	HTTP2  Transport = "HTTP/2"
	Pooled Transport = "HTTP/1.1 pooled"
	// Stock keeps two idle connections to a host, and so reconnects for most pushes.
	Stock Transport = "HTTP/1.1 stock"
)

const idleConnections = 4096

// Peer configures the SDK's server.
type Peer struct {
	Identity child.Identity
	Token    string
	Tuning   Tuning
	Tasks    TaskStore
	// Queue is the address of a Redis, if pushes are to go through asynq.
	Queue string
}

// Tuning is the settings that the peer's cost depends on.
type Tuning struct {
	Transport Transport
	GCPercent int
}

// peerTransport sends with the transport in use. It keeps the others' connections for a later turn.
type peerTransport struct {
	all   map[Transport]http.RoundTripper
	inUse atomic.Pointer[Transport]
}

func (p *peerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.all[*p.inUse.Load()].RoundTrip(request)
	if err != nil {
		fmt.Fprintln(os.Stderr, "a push of a2a-go failed:", err) // its own log is off, and its row is about to fail
	}
	return response, err
}

// Tune changes the peer's settings, and collects the garbage that it made under the old ones.
func (s *Service) Tune(tuning Tuning, _ *child.None) error {
	s.pushes.inUse.Store(&tuning.Transport)
	debug.SetGCPercent(tuning.GCPercent)
	runtime.GC()
	return nil
}

// StartPeer serves a2asrv with its in-memory stores and no logging.
func (s *Service) StartPeer(config Peer, addresses *Addresses) error {
	l, err := listen(config.Identity)
	if err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	s.pushes.all = map[Transport]http.RoundTripper{HTTP2: HTTP2.roundTripper(l.tls), Pooled: Pooled.roundTripper(l.tls), Stock: Stock.roundTripper(l.tls)}
	http.DefaultTransport = &s.pushes // the only way to configure the SDK's sender
	var sender push.Sender = push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true})
	if config.Queue != "" {
		if sender, err = newQueueSender(config.Queue); err != nil {
			return err
		}
	}
	handler := a2asrv.NewHandler(&s.executor,
		a2asrv.WithTaskStore(config.Tasks.open()),
		a2asrv.WithPushNotifications(push.NewInMemoryStore(), sender),
		a2asrv.WithCallInterceptors(&bearerCheck{want: []byte("Bearer " + config.Token), user: a2asrv.NewAuthenticatedUser("benchmark", nil)}),
	)
	described := card()
	described.SupportedInterfaces = []*sdk.AgentInterface{sdk.NewAgentInterface(l.side.URL+"/a2a", sdk.TransportProtocolJSONRPC)}
	mux := http.NewServeMux()
	mux.Handle("/a2a", a2asrv.NewJSONRPCHandler(handler))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(described))
	l.public.Serve(&http.Server{Handler: mux})
	l.side.Serve(&http.Server{Handler: mux})
	*addresses = Addresses{Public: l.public.URL, Plain: l.side.URL}
	return s.Tune(config.Tuning, nil)
}

func (t Transport) roundTripper(secure *tls.Config) http.RoundTripper {
	transport := &http.Transport{TLSClientConfig: secure.Clone(), Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(t == HTTP2)
	transport.Protocols.SetHTTP1(t != HTTP2)
	if t != Stock {
		transport.MaxIdleConnsPerHost = idleConnections
	}
	return transport
}

// bearerCheck is the least that authentication can cost: one comparison.
type bearerCheck struct {
	a2asrv.PassthroughCallInterceptor
	want []byte
	user *a2asrv.User
}

func (b *bearerCheck) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	if got, _ := call.ServiceParams().Get("Authorization"); len(got) != 1 || subtle.ConstantTimeCompare([]byte(got[0]), b.want) != 1 {
		return ctx, nil, sdk.ErrUnauthenticated
	}
	call.User = b.user
	return ctx, nil, nil
}
