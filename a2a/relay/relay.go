// Package relay fronts an A2A agent of either generation, over JSON-RPC, HTTP+JSON or gRPC. A Relay
// is an executor that passes each message to the agent at most once, and follows the task there by
// stream or by polling until it ends, across broken connections and restarts.
//
// Unless a caller's credential is passed on, the agent sees one client. Callers are then kept apart
// because no id of theirs is passed on as given: each is looked up in the notes of the task service,
// which knows whose it is.
package relay

import (
	"context"
	"crypto/tls"
	"iter"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
)

// Options say which agent to front.
type Options struct {
	// URL is the agent's base URL, its endpoint or its card. Without a scheme it is
	// https, or http for a local or private host. A user and password are sent as Basic authentication.
	URL string
	// Header goes with every request to URL's origin, and nowhere else.
	Header http.Header
	// HTTPClient replaces the default client, for instance to trust a private CA. Its Timeout
	// would cut streams short and is best left zero. Its redirect policy is not used. gRPC takes
	// the TLS settings of its *http.Transport.
	HTTPClient *http.Client
	// TLS is for the default client.
	TLS *tls.Config
	// Credential, if set, is asked for each request's headers in place of Header, so that they can change.
	Credential func(context.Context) (http.Header, error)
	// CallersOwnAuth says that only callers have credentials, so an agent that refuses a health check is up.
	CallersOwnAuth bool
	// Version is "1.0" or "0.3", and Binding "jsonrpc", "http+json" or "grpc". They outrank the card.
	Version, Binding string
	// Name tells the agent from a server's others in its [Health].
	Name string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Relay is the executor. It needs the notes that the a2a package's task service puts in each context.
type Relay struct {
	upstream  *upstream
	discovery *discovery
	// invocations counts those under way.
	invocations atomic.Int64
}

var (
	_ a2asrv.AgentExecutor = (*Relay)(nil)
	_ a2a.ResumeChecker    = (*Relay)(nil)
	_ a2a.Resumer          = (*Relay)(nil)
)

// New checks the options. It does not contact the agent.
func New(options Options) (*Relay, error) {
	upstream, err := newUpstream(options)
	if err != nil {
		return nil, err
	}
	health := &healthRecord{upstream: upstream, problem: errSilent, since: time.Now()}
	return &Relay{upstream: upstream, discovery: &discovery{upstream: upstream, health: health}}, nil
}

// Card returns the agent's card without its interfaces, security and signatures. The card is
// read again when it is a minute old, and the last good one is kept while the agent is down.
func (r *Relay) Card(ctx context.Context) (*sdk.AgentCard, error) {
	known, err := r.discovery.cached(ctx)
	if err != nil {
		return nil, sdk.NewError(sdk.ErrInternalError, describe(err))
	}
	return known.card.description(), nil
}

// UpstreamID is the same for relays with the same URL, and holds no secret. The task service
// leaves a task to the nodes whose executor has the id that the task began with.
func (r *Relay) UpstreamID() string { return r.upstream.id }

// Execute passes a message on and follows its task.
func (r *Relay) Execute(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return r.events(ctx, task, (*invocation).send)
}

// Resume follows a task again after its node has stopped. It sends no message.
func (r *Relay) Resume(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return r.events(ctx, task, (*invocation).resume)
}

// CanResume reports whether the agent has answered the last message. Until then, another node
// could not tell whether the message arrived.
func (*Relay) CanResume(stored []byte) bool {
	n, err := decodeNote(stored)
	return err == nil && n.Task != "" && !n.Unconfirmed
}

// Cancel asks the agent to cancel a task.
func (r *Relay) Cancel(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return r.events(ctx, task, (*invocation).cancel)
}

func (r *Relay) events(ctx context.Context, task *a2asrv.ExecutorContext, job func(*invocation) error) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		r.invocations.Add(1)
		defer r.invocations.Add(-1)
		in, err := newInvocation(ctx, r, task, yield)
		if err == nil {
			err = job(in)
		}
		if err != nil && ctx.Err() == nil && (in == nil || in.phase != ended) {
			yield(nil, err)
		}
	}
}
