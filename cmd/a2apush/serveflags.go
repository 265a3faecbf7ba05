package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/cmd/internal/node"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

type serveCommand struct {
	Config string `placeholder:"FILE" help:"YAML with any of these flags, and upstreams. SIGHUP reloads those and the certificates."`

	Listeners listenerFlags `embed:"" group:"Listeners"`
	Store     storeFlags    `embed:"" group:"Store and secrets"`
	Agents    agentFlags    `embed:"" group:"Agents"`
	Callers   callerFlags   `embed:"" group:"Callers"`
	Webhooks  webhookFlags  `embed:"" group:"Webhooks"`
	Limits    limitFlags    `embed:"" group:"Limits"`
	Log       logFlags      `embed:"" group:"Log"`
}

type listenerFlags struct {
	Listen       string   `default:"127.0.0.1:8080" help:"Agents' listener. Port 0 takes a free one."`
	TLSCert      string   `placeholder:"FILE" help:"PEM certificate; turns on HTTPS for agents."`
	TLSKey       string   `placeholder:"FILE" help:"Its PEM key."`
	GRPCListen   string   `name:"grpc-listen" placeholder:"HOST:PORT" help:"Agents' gRPC listener, which has their certificate too."`
	GRPCAddress  string   `name:"grpc-address" placeholder:"HOST:PORT" help:"Where agents reach it, for cards. Defaults to its port on the host of --public-url."`
	AdminListen  string   `default:"${admin}" help:"Listener of the admin API, the console and metrics."`
	AdminTLSCert string   `placeholder:"FILE" help:"PEM certificate; turns on HTTPS for the admin listener."`
	AdminTLSKey  string   `placeholder:"FILE" help:"Its PEM key."`
	PublicURL    string   `placeholder:"URL" help:"Where agents reach the server: the base of card URLs and the JWTs' issuer. Defaults to --listen."`
	TrustedProxy []string `placeholder:"CIDR" help:"A proxy whose X-Forwarded-For counts. Repeatable."`
	Grace        span     `default:"${grace}" help:"How long a stopping server waits for work under way."`
}

type redisFlags struct {
	Redis         string   `placeholder:"URL" help:"Use this Redis in place of the embedded store: standalone, Sentinel or Cluster."`
	RedisVolatile bool     `help:"Accept a Redis that has no append-only file or may evict keys."`
	RedisAccept   []string `placeholder:"CHECK" help:"Waive one check of the Redis: unsynced, or no-aof, which needs a replica."`
	RedisReplicas *int     `placeholder:"N" help:"Replicas that must have a commit before it is acknowledged. Defaults to what the store remembers, and at least 1 if there is a replica."`
	MasterKey     string   `placeholder:"HEX" help:"64 hex digits that encrypt stored secrets. Required with --redis, and otherwise generated."`
}

type storeFlags struct {
	Data       string     `default:"${data}" help:"Folder of the embedded store and of generated secrets."`
	Redis      redisFlags `embed:""`
	AdminToken string     `placeholder:"TOKEN" help:"Bearer token of the admin API. Defaults to one generated in --data."`
	Retention  span       `default:"${retention}" help:"How long finished tasks, changes, attempts and dead letters are kept."`
}

type agentFlags struct {
	AutoApprove    bool     `help:"Approve registrations at once."`
	Upstream       []string `sep:"none" placeholder:"[NAME=]URL" help:"An A2A agent to front: at /agents/NAME, or without a name at /a2a. Repeatable."`
	UpstreamHeader []string `sep:"none" placeholder:"'NAME: VALUE'" help:"A header for the upstream, such as its credential. Repeatable."`
}

type webhookFlags struct {
	AllowPrivate    []string `placeholder:"HOST[:PORT]" help:"A host name, address or CIDR that webhooks may use although it is private, plain HTTP or on another port. With a port, only that port. Repeatable."`
	DenyHost        []string `placeholder:"HOST" help:"A host that webhooks may not use. Repeatable."`
	DNSServer       string   `placeholder:"HOST:PORT" help:"Resolver for webhooks and proofs, or the https:// URL of a DNS-over-HTTPS server. Defaults to the system's."`
	EgressProxy     string   `placeholder:"URL" help:"A forward proxy for webhooks and proofs. The address rules still hold."`
	ClientCert      string   `placeholder:"FILE" help:"A PEM certificate to show to a receiver that asks for one."`
	ClientKey       string   `placeholder:"FILE" help:"Its PEM key."`
	CAFile          string   `name:"ca-file" placeholder:"FILE" help:"PEM certificate authorities to trust for webhooks and proofs, besides the system's."`
	RetryScale      float64  `default:"1" help:"Multiplies every retry delay."`
	ChallengeHosted bool     `help:"Make hosted tasks' webhooks answer the handshake too."`
	PushContentType string   `placeholder:"TYPE" help:"Content-Type of hosted tasks' A2A 1.0 pushes. Defaults to application/a2a+json."`
	PushEvents      string   `default:"merged" placeholder:"CHOICE" help:"What hosted tasks' webhooks get unless an endpoint says otherwise: merged, each, states or final."`
}

type limitFlags struct {
	MaxBody                 byteSize     `default:"${body}" help:"Largest A2A request, on any binding."`
	MaxEvent                byteSize     `placeholder:"SIZE" help:"Largest event of a task, as JSON. Defaults to 64MiB, or to --max-body if that is more."`
	MaxMemory               byteSize     `placeholder:"SIZE" help:"Budget for large requests, answers, events and pushes in flight. Defaults to half of the memory."`
	MaxRequestsPerSecond    count        `default:"${requests}" help:"For one token on one node."`
	MaxRegistrationsPerHour count        `default:"${registrations}" help:"Open registrations from one address."`
	MaxStoredPerAgent       byteSize     `placeholder:"SIZE" help:"What one agent may have in the store. Defaults to as much as the store still has free."`
	MaxOpenTasks            count        `default:"${tasks}" help:"Unfinished tasks of one agent."`
	MaxStreams              count        `default:"${streams}" help:"Open streams of one agent on one node."`
	MaxWaitingEvents        count        `default:"${waiting}" help:"Events waiting for one webhook; past it the oldest becomes a dead letter."`
	TaskTimeout             optionalSpan `default:"7d" help:"A working task with no event for so long fails. 0 is never."`
	HeaderTimeout           span         `default:"10s" help:"Time to send a request's header."`
	ReadTimeout             span         `default:"1m" help:"Time to send a whole request. Answers and streams are not limited."`
	IdleTimeout             span         `default:"2m" help:"How long an unused connection stays open."`
}

type logFlags struct {
	LogFormat string     `default:"text" help:"text or json."`
	LogLevel  slog.Level `default:"info" help:"debug, info, warn or error."`
}

// serveDefaults are the defaults that other packages decide.
func serveDefaults() kong.Vars {
	limit := limits.Config{}.OrDefaults()
	return kong.Vars{
		"admin":         defaultAdminAddress,
		"url":           a2apush.DefaultURL,
		"data":          a2apush.DefaultData,
		"grace":         a2apush.DefaultGrace.String(),
		"retention":     fmt.Sprintf("%gd", db.DefaultRetention.Hours()/24),
		"body":          fmt.Sprintf("%dMiB", limit.BodyBytes>>20),
		"requests":      strconv.Itoa(limit.RequestsPerSecond),
		"registrations": strconv.Itoa(limit.RegistrationsPerHour),
		"tasks":         strconv.Itoa(limit.OpenTasks),
		"streams":       strconv.Itoa(limit.Streams),
		"waiting":       strconv.Itoa(limit.WaitingEvents),
	}
}

func (f redisFlags) options() a2apush.Options {
	return a2apush.Options{
		Redis: strings.TrimSpace(f.Redis), RedisVolatile: f.RedisVolatile, RedisAccept: f.RedisAccept, RedisReplicas: f.RedisReplicas, MasterKey: f.MasterKey,
	}
}

func (c *serveCommand) config() (config node.Config, err error) {
	listeners, webhooks, limits := c.Listeners, c.Webhooks, c.Limits
	if webhooks.RetryScale == 0 {
		return config, errors.New("--retry-scale must be above 0")
	}
	o := c.Store.Redis.options()
	o.Data, o.AdminToken, o.Retention = c.Store.Data, strings.TrimSpace(c.Store.AdminToken), time.Duration(c.Store.Retention)
	o.PublicURL, o.TrustedProxies, o.Grace = listeners.PublicURL, listeners.TrustedProxy, time.Duration(listeners.Grace)
	o.Callers, o.GRPCAddress = c.Callers.options(), strings.TrimSpace(listeners.GRPCAddress)
	o.AutoApprove = c.Agents.AutoApprove
	o.AllowPrivate, o.DenyHosts, o.DNSServer = webhooks.AllowPrivate, webhooks.DenyHost, webhooks.DNSServer
	o.RetryScale, o.ChallengeHosted, o.PushContentType = webhooks.RetryScale, webhooks.ChallengeHosted, webhooks.PushContentType
	o.TaskTimeout = time.Duration(limits.TaskTimeout)
	o.PushEvents = webhooks.PushEvents
	o.Limits = a2apush.Limits{
		BodyBytes: int64(limits.MaxBody), EventBytes: int64(limits.MaxEvent), MemoryBytes: int64(limits.MaxMemory),
		RequestsPerSecond: int(limits.MaxRequestsPerSecond), RegistrationsPerHour: int(limits.MaxRegistrationsPerHour),
		OpenTasks: int(limits.MaxOpenTasks), Streams: int(limits.MaxStreams), WaitingEvents: int(limits.MaxWaitingEvents),
		StoredBytes: int64(limits.MaxStoredPerAgent),
	}
	o.EgressProxy = strings.TrimSpace(webhooks.EgressProxy)
	if o.ClientCertificate, err = node.LoadCertificate("--client", webhooks.ClientCert, webhooks.ClientKey); err != nil {
		return config, err
	}
	if o.RootCAs, err = trustedCAs(webhooks.CAFile); err != nil {
		return config, err
	}
	o.Logger, err = c.Log.logger()
	return node.Config{
		Options:  o,
		GRPC:     listeners.GRPCListen,
		Public:   node.Endpoint{Address: listeners.Listen, CertFile: listeners.TLSCert, KeyFile: listeners.TLSKey},
		Admin:    node.Endpoint{Address: listeners.AdminListen, CertFile: listeners.AdminTLSCert, KeyFile: listeners.AdminTLSKey},
		Timeouts: node.Timeouts{Header: time.Duration(limits.HeaderTimeout), Read: time.Duration(limits.ReadTimeout), Idle: time.Duration(limits.IdleTimeout)},
	}, err
}

func (f logFlags) logger() (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	switch strings.ToLower(strings.TrimSpace(f.LogFormat)) {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, errors.New("--log-format must be text or json")
}
