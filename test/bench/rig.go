package bench

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"time"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/bench/child"
	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/sink"
	"github.com/a2apush/a2apush/test/bench/subject"
	"github.com/a2apush/a2apush/test/kit/redistest"
)

// role is what a side of a row runs.
type role string

const (
	ours role = "a2apush"
	peer role = "a2a-go"
	// queue is the peer with its pushes in asynq, on a Redis.
	queue role = "a2a-go with asynq"
	floor role = "the floor"
)

// form is how a2apush runs.
type form int

const (
	// library runs the executor itself.
	library form = iota
	// libraryRelay fronts the SDK's server.
	libraryRelay
	// binary is "a2apush serve", in front of the SDK's server.
	binary
)

// side is a role on a store.
type side struct {
	role  role
	store Store
}

func (s side) isPeer() bool { return s.role != ours }

func (s side) String() string { return string(s.role) + ", " + string(s.store) }

// server is the process whose CPU time counts.
type server interface {
	PID() int
	CPU(ctx context.Context) (time.Duration, error)
	Profile(ctx context.Context, path string) (stop func() error, err error)
	Kill()
}

// rig is one side's processes for one scenario. This process is its load generator.
type rig struct {
	side
	subject.Addresses
	identity child.Identity
	tls      *tls.Config
	client   *load.Client

	tuning subject.Tuning

	server server
	// agent runs the executor. It is the server too, unless a2apush fronts it.
	agent, receiver *child.Process
	// hog puts a load on the server, in the rows that have one.
	hog   *child.Process
	redis *redistest.Server
	data  string
	// receiverURLs has one entry for each host.
	receiverURLs []string

	// secret serves as master key, admin token, the peer's token and every webhook's secret.
	secret string
	// token is that of the agent that makes the A2A calls.
	token string
	// endpoint is the path of those calls, if not /a2a.
	endpoint string
	// relayed is the agent that a2apush fronts, if any.
	relayed subject.Addresses
	// webhooks and published count those that have been reserved, and the changes so far.
	webhooks, published int
	// pushEvents is what a2apush's webhooks get.
	pushEvents string
	// profile is where the next window's CPU profile goes, if anywhere.
	profile string
	// closers are what a workload has opened.
	closers []io.Closer
}

type agent struct{ id, token string }

// start leaves what it has started to close, even if it fails.
func (r *rig) start(ctx context.Context, s scenario, options Options) (err error) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	r.secret = hex.EncodeToString(secret)
	if r.identity, err = child.NewIdentity(max(s.hosts, 1)); err != nil {
		return err
	}
	if r.tls, err = r.identity.TLS(); err != nil {
		return err
	}
	r.client = load.NewClient(r.tls)
	if r.receiver, err = child.Start(sink.Role); err != nil {
		return err
	}
	if r.receiverURLs, err = child.Call[[]string](ctx, r.receiver, "Start", r.identity); err != nil {
		return err
	}
	if r.data, err = os.MkdirTemp("", "a2apush-bench"); err != nil {
		return err
	}
	if r.store == Redis {
		if r.redis, err = redistest.Start(); err != nil {
			return err
		}
	}
	if r.isPeer() {
		return r.startRival(ctx)
	}
	if s.form != library {
		if r.relayed, err = r.startSDK(ctx, subject.Peer{Tasks: s.upstreamStore}); err != nil {
			return err
		}
	}
	if s.form == binary {
		path := options.Binary
		if s.launch != nil {
			if path, err = s.launch(ctx, r, path); err != nil {
				return err
			}
		}
		err = r.startBinary(ctx, path, s.flags)
	} else {
		err = r.startOurs(ctx, 0)
	}
	if err != nil {
		return err
	}
	agents, err := r.newAgents(ctx, 1)
	r.token = agents[0].token
	return err
}

// startRival starts a side that is not a2apush. The floor does nothing until it is given webhooks.
func (r *rig) startRival(ctx context.Context) (err error) {
	switch r.role {
	case floor:
		r.agent, err = child.Start(subject.Role)
	case queue:
		r.Addresses, err = r.startSDK(ctx, subject.Peer{Queue: r.redis.Addr()})
	default:
		r.Addresses, err = r.startSDK(ctx, subject.Peer{})
	}
	if err == nil {
		r.server, r.token = r.agent, r.secret
	}
	return err
}

func (r *rig) startSDK(ctx context.Context, config subject.Peer) (none subject.Addresses, err error) {
	if r.agent, err = child.Start(subject.Role); err != nil {
		return none, err
	}
	// Unless it is tuned, it uses HTTP/2: over HTTP/1.1, each push that finds no idle connection opens one.
	config.Identity, config.Token, config.Tuning = r.identity, r.secret, subject.Tuning{Transport: subject.HTTP2, GCPercent: defaultGC}
	return child.Call[subject.Addresses](ctx, r.agent, "StartPeer", config)
}

// startOurs starts the library. It takes a retention of zero for the default.
func (r *rig) startOurs(ctx context.Context, retention time.Duration) error {
	config := subject.Ours{
		Identity: r.identity, Data: r.data, AdminToken: r.secret, MasterKey: r.secret, Retention: retention,
		Upstream: r.relayed.Plain, UpstreamToken: r.secret, PushEvents: r.pushEvents,
	}
	if r.redis != nil {
		config.Redis = r.redis.URL()
	}
	process, err := child.Start(subject.Role)
	if err != nil {
		return err
	}
	r.server = process
	if config.Upstream == "" {
		r.agent = process
	}
	r.Addresses, err = child.Call[subject.Addresses](ctx, process, "StartOurs", config)
	return err
}

// stopOurs ends the library's server gracefully. Its store stays.
func (r *rig) stopOurs(ctx context.Context) error {
	_, err := child.Call[child.None](ctx, r.server.(*child.Process), "StopOurs", child.None{})
	r.server.Kill()
	r.server = nil
	return err
}

func (r *rig) close() (err error) {
	if r.server != nil {
		r.server.Kill()
	}
	for _, process := range []*child.Process{r.agent, r.receiver, r.hog} {
		if process != nil {
			process.Kill()
		}
	}
	if r.client != nil {
		r.client.Close()
	}
	if r.redis != nil {
		err = r.redis.Close()
	}
	for _, closer := range r.closers {
		err = errors.Join(err, closer.Close())
	}
	return errors.Join(err, os.RemoveAll(r.data))
}

// newAgents registers approved agents that can be woken by a watch task.
func (r *rig) newAgents(ctx context.Context, count int) ([]agent, error) {
	const body = `{"name":"Benchmark","runtimeCapabilities":{"deliveryModes":["pull","a2a_push"],"preferredDelivery":"a2a_push","activity":"background","calls":"none","apps":[]}}`
	agents := make([]agent, count)
	_, err := r.client.Run(ctx, load.Plan{Count: count}, func(i int) load.Request {
		return load.Request{URL: r.Admin + "/admin/v1/agents", Token: r.secret, Body: body, Want: `"approved"`, Read: func(answer []byte) error {
			agents[i] = agent{gjson.GetBytes(answer, "agent_id").Str, gjson.GetBytes(answer, "token").Str}
			return nil
		}}
	})
	return agents, err
}

// newWebhooks reserves count webhooks at the receiver, and returns the URL of each.
func (r *rig) newWebhooks(kind sink.Kind, count int) func(i int) string {
	first := r.webhooks
	r.webhooks += count
	return func(i int) string { return r.receiverURLs[(first+i)%len(r.receiverURLs)] + sink.Path(kind, first+i) }
}
