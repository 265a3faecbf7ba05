package a2apush

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/store"
)

// Defaults of [Options].
const (
	DefaultData  = "./a2apush-data"
	DefaultURL   = "http://127.0.0.1:8080"
	DefaultGrace = 10 * time.Second
)

const (
	minAdminToken      = 32
	defaultTaskTimeout = 7 * 24 * time.Hour
)

// Options configure a [Server]. The zero value serves the registry from an embedded store.
type Options struct {
	// PublicURL is where clients reach the server: the base of card URLs and the issuer of
	// JWTs on all nodes. Its host is refused as a webhook host.
	PublicURL string
	// ListenURL stands in for an empty PublicURL, but becomes the issuer only if the store
	// has none yet. It defaults to [DefaultURL].
	ListenURL string
	// GRPCAddress is the HOST:PORT at which clients reach [Server.GRPCHandler]. Without it, cards list no gRPC.
	GRPCAddress string

	// Executor runs hosted tasks, and Card gives its name and skills.
	Executor a2asrv.AgentExecutor
	Card     *sdk.AgentCard
	// Upstream is the URL of an A2A agent to front, in place of an Executor, and
	// UpstreamHeader its credential.
	Upstream       string
	UpstreamHeader http.Header
	// Upstreams are agents to front, each with settings of its own.
	Upstreams []Upstream

	// Authenticate, if set, replaces the registry and its tokens: the server then serves only
	// hosted tasks and its card. Users with different names never see each other's tasks. An
	// error or a nil user is answered with 401.
	Authenticate func(*http.Request) (*a2asrv.User, error)
	// Security tells the card's readers what Authenticate wants. It defaults to a bearer token.
	Security sdk.NamedSecuritySchemes
	Callers  Callers

	// Data is the folder of the embedded store and of generated secrets. It defaults to [DefaultData].
	Data string
	// Redis is the URL of a Redis to use in place of the embedded store.
	Redis string
	// RedisVolatile accepts a Redis that may lose anything: it has no append-only file, evicts keys,
	// or comes back empty.
	RedisVolatile bool
	// RedisAccept waives single checks of a Redis: "unsynced" and "no-aof".
	RedisAccept []string
	// RedisReplicas must have a commit before it is acknowledged. Nil means what the store
	// remembers, and at least 1 if a primary has a replica.
	RedisReplicas *int
	// Backend is a store of the caller's own, in place of Data and Redis. The caller closes it.
	Backend store.Backend
	// MasterKey is 64 hex digits that encrypt stored secrets. It is generated for the embedded
	// store, and required for any other.
	MasterKey string
	// AdminToken guards [Server.AdminHandler], and has 32 characters or more. If empty, it is
	// generated and kept in Data.
	AdminToken string
	// Retention is how long finished tasks, changes, attempts and dead letters are kept. It
	// defaults to 30 days.
	Retention time.Duration

	// AllowPrivate lists host names, addresses and CIDR ranges that webhooks may use although
	// they are private, plain HTTP or on another port than 443. An entry that ends in :PORT
	// opens that port only. None opens ListenURL, ListenAddresses or the store.
	AllowPrivate []string
	// DenyHosts lists further hosts that webhooks may not use.
	DenyHosts []string
	// ListenAddresses are the HOST:PORT of the listeners that serve this server, besides ListenURL's.
	ListenAddresses []string
	// EgressProxy is the URL of a forward proxy for webhooks and proofs. The address rules still hold.
	EgressProxy string
	// ClientCertificate is shown to a webhook or a proof's host that asks for one.
	ClientCertificate *tls.Certificate
	// DNSServer is the HOST:PORT of the resolver for webhooks and proofs, or the URL of a
	// DNS-over-HTTPS server.
	DNSServer string
	// RootCAs replaces the system's certificate authorities for webhooks and proofs.
	RootCAs *x509.CertPool
	// RetryScale multiplies every retry delay.
	RetryScale float64
	// ChallengeHosted makes hosted tasks' webhooks answer the handshake too.
	ChallengeHosted bool
	// PushContentType is that of hosted tasks' A2A 1.0 pushes. It defaults to application/a2a+json.
	PushContentType string
	// PushEvents is what a hosted task's webhook gets unless an endpoint says otherwise: "merged",
	// which is the default, "each", "states" or "final".
	PushEvents string

	// AutoApprove approves registrations at once.
	AutoApprove bool
	// TrustedProxies are the addresses and CIDR ranges whose X-Forwarded-For counts.
	TrustedProxies []string
	Limits         Limits

	// TaskTimeout fails a working task that has had no event for so long, and cancels it at its
	// agent. It defaults to 7 days, and a negative one is never.
	TaskTimeout time.Duration
	// Grace is how long a stopping server waits for work under way. It defaults to [DefaultGrace].
	Grace time.Duration
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// TracerProvider records spans of requests, upstream calls and pushes. It defaults to
	// OpenTelemetry's global one. A caller's traceparent is passed on whatever it is.
	TracerProvider trace.TracerProvider
	// Now is the clock, and Poll how often to look for other nodes' work. They default to
	// time.Now and one second.
	Now  func() time.Time
	Poll time.Duration
}

// Limits are the limits that an operator can change. Zero keeps a limit's default.
type Limits struct {
	// BodyBytes limits an A2A request on any binding: 32 MiB.
	BodyBytes int64
	// EventBytes limits one event of a task as JSON: 64 MiB, or BodyBytes if that is more.
	EventBytes int64
	// MemoryBytes is the budget for large requests, answers, events and pushes in flight on one node:
	// half of the memory of the cgroup, or else of the machine.
	MemoryBytes int64
	// RequestsPerSecond limits one token on one node: 50,000.
	RequestsPerSecond int
	// RegistrationsPerHour limits open registration from one address: 60.
	RegistrationsPerHour int
	// OpenTasks limits one agent's unfinished tasks: 100,000.
	OpenTasks int
	// Streams limits one agent's open streams on one node: 4,096.
	Streams int
	// WaitingEvents limits one webhook's queue: 100,000.
	WaitingEvents int
	// StoredBytes limits what one agent has in the store: as much as the store still has free.
	StoredBytes int64
}

// prepare fills in the defaults, refuses what makes no sense, and returns the server's base URL.
func (o *Options) prepare() (string, error) {
	o.Data, o.Grace, o.Logger = cmp.Or(o.Data, DefaultData), cmp.Or(o.Grace, DefaultGrace), limits.SampleLogs(cmp.Or(o.Logger, slog.Default()))
	o.MasterKey, o.AdminToken, o.Redis = strings.TrimSpace(o.MasterKey), strings.TrimSpace(o.AdminToken), strings.TrimSpace(o.Redis)
	o.PublicURL = strings.TrimSpace(o.PublicURL)
	base, err := url.Parse(strings.TrimRight(cmp.Or(o.PublicURL, o.ListenURL, DefaultURL), "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return "", errors.New("the public URL must be like https://push.example.com, with no credentials, query or fragment")
	}
	base.Host = strings.ToLower(base.Host)
	return base.String(), cmp.Or(o.prepareCallers(), o.check())
}

func (o *Options) check() error {
	if _, ok := delivery.ParseEvents(o.PushEvents); !ok {
		return fmt.Errorf("the push events must be merged, each, states or final, not %q", o.PushEvents)
	}
	switch _, _, badType := mime.ParseMediaType(o.PushContentType); {
	case o.MasterKey == "" && (o.Redis != "" || o.Backend != nil):
		return errNoMasterKey
	case o.AdminToken != "" && len(o.AdminToken) < minAdminToken:
		return fmt.Errorf("the admin token must have %d characters or more: make one with `openssl rand -hex 32`", minAdminToken)
	case o.Executor != nil && o.Upstream != "":
		return errors.New("give an executor or an upstream, not both")
	case o.Upstream == "" && len(o.UpstreamHeader) > 0:
		return errors.New("an upstream header needs an upstream")
	case o.RetryScale < 0 || o.RetryScale > 1000 || math.IsNaN(o.RetryScale):
		return errors.New("the retry scale must be above 0 and at most 1000")
	case o.Retention < 0:
		return errors.New("the retention must not be negative")
	case o.RedisReplicas != nil && *o.RedisReplicas < 0:
		return errors.New("the number of Redis replicas must not be negative")
	case o.PushContentType != "" && badType != nil:
		return fmt.Errorf("the push content type %q is not a media type", o.PushContentType)
	}
	return limits.Config(o.Limits).Check()
}
