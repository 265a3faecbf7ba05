package a2apush

import (
	"cmp"
	"context"
	"net/http"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/agentcard"
	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/api/console"
	"github.com/a2apush/a2apush/internal/api/endpoints"
	"github.com/a2apush/a2apush/internal/api/health"
	"github.com/a2apush/a2apush/internal/api/metrics"
	"github.com/a2apush/a2apush/internal/api/openapi"
	"github.com/a2apush/a2apush/internal/api/runtime"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/backup"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/egress"
	"github.com/a2apush/a2apush/internal/hosted"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/keyring"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/platform/inbox"
	"github.com/a2apush/a2apush/internal/platform/peer"
	"github.com/a2apush/a2apush/internal/platform/proof"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/internal/platform/registry/tools"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/internal/upstreams"
	"github.com/a2apush/a2apush/jsonrpc"
	"github.com/a2apush/a2apush/push"
	"github.com/a2apush/a2apush/store"
)

// parts are what a server is made of, from the bottom up.
type parts struct {
	metrics *metrics.Metrics
	tracer  tracing.Tracer
	backend store.Backend // nil if it is the caller's
	db      *db.DB
	jobs    *jobs.Scheduler
	keys    *keyring.Keyring
	limiter *limits.Limiter

	egress    *egress.Client
	pusher    *push.Pusher
	tasks     *a2a.Service
	endpoints *endpoints.Service

	registry *registry.Registry
	callers  auth.Chain
	oidc     *auth.OIDC
	inbox    *inbox.Inbox
	proofs   *proof.Verifier
	tools    *tools.Box
	runtime  *runtime.API

	upstreams *upstreams.Set
	adopt     hosted.Adopt
	cards     *agentcard.Cards
}

// wire makes the parts, each from those before it. Kinds of task claim messages in this order too.
func (s *Server) wire(ctx context.Context) error {
	s.metrics, s.limiter = metrics.New(Version()), limits.NewLimiter(limits.Config(s.options.Limits))
	s.tracer = tracing.New(s.options.TracerProvider)
	if err := s.wireStore(ctx); err != nil {
		return err
	}
	for _, step := range []func() error{s.wireTasks, s.wirePlatform, s.wireUpstreams, s.wireHosted, s.wireListeners} {
		if err := step(); err != nil {
			return err
		}
	}
	if err := s.pusher.Upgrade(ctx); err != nil {
		return err
	}
	return tasklog.Backfill(ctx, s.db, s.jobs, s.registry.IDs, hosted.ExpireNow)
}

func (s *Server) wireStore(ctx context.Context) (err error) {
	o, backend := s.options, s.options.Backend
	if backend == nil {
		if s.backend, err = OpenStore(ctx, o); err != nil {
			return err
		}
		backend = s.backend
	}
	s.db, err = db.Open(ctx, backend, db.Options{Now: o.Now, Poll: o.Poll, Retention: o.Retention, Logger: o.Logger, ObserveBatch: s.metrics.Batch})
	if err != nil {
		return err
	}
	s.jobs = jobs.NewScheduler(s.db)
	limits.ExpireWindows(s.db, s.jobs)
	return s.openKeyring(ctx)
}

func (s *Server) wireTasks() (err error) {
	o := s.options
	s.egress, err = egress.New(s.egressOptions())
	if err != nil {
		return err
	}
	s.pusher = push.New(push.Options{
		DB: s.db, Jobs: s.jobs, Keys: s.keys, Egress: s.egress, RetryScale: o.RetryScale, MaxWaiting: s.limiter.WaitingEvents, Observe: s.metrics.Attempt,
		ObserveDeadLetter: s.metrics.DeadLetter, Deleted: func(tx *db.Tx) bool { return !registry.Exists(tx) }, Tracer: s.tracer,
		Limits: registry.LimitsOf, Limiter: s.limiter,
	})
	s.tasks = a2a.New(a2a.Options{DB: s.db, Jobs: s.jobs, Pusher: s.pusher, Limiter: s.limiter, Greeting: greeting})
	return nil
}

func (s *Server) wirePlatform() error {
	o := s.options
	s.registry = registry.New(registry.Options{
		DB: s.db, Jobs: s.jobs, Tasks: s.tasks, Pusher: s.pusher, Limiter: s.limiter, AutoApprove: o.AutoApprove, Closed: o.Callers.closed(),
	})
	proxies, err := httpapi.ParseProxies(o.TrustedProxies)
	if err != nil {
		return err
	}
	s.callers.Proxies = proxies
	if err := s.wireCallers(); err != nil {
		return err
	}
	s.proofs = proof.NewVerifier(s.db, s.jobs, s.registry, s.keys, proof.NewChecker(s.egress))
	s.tools = tools.New(s.tokenCallers(), s.registry, s.proofs)
	s.registry.Offer(s.tools)

	s.inbox = inbox.New(inbox.Options{DB: s.db, Jobs: s.jobs, Pusher: s.pusher, Limiter: s.limiter, Tasks: s.tasks, Registry: s.registry})
	exchange := peer.NewExchange(s.db, s.jobs, s.registry, s.inbox)
	s.registry.Hooks = registry.Hooks{Registering: inbox.Registering, TokenRevoked: inbox.TokenRevoked, Active: s.inbox.Reach.Touch, Deleting: exchange.Forget}
	s.registry.Hooks.Dropping = func(tx *db.Tx) { hosted.SetQuiet(tx, 0) }
	s.runtime = &runtime.API{DB: s.db, Registry: s.registry, Pusher: s.pusher, Inbox: s.inbox, Exchange: exchange}
	return nil
}

func (s *Server) wireHosted() error {
	o := s.options
	profile := push.HostedProfile()
	profile.Gate, profile.ContentType = registry.PauseGate, cmp.Or(o.PushContentType, profile.ContentType)
	events, _ := delivery.ParseEvents(o.PushEvents) // The options have been checked.
	profile.Events = cmp.Or(events, profile.Events)
	if o.ChallengeHosted {
		profile.Challenge = push.Handshake
	}
	s.adopt = hosted.Register(hosted.Options{
		Limiter: s.limiter, Timeout: max(cmp.Or(o.TaskTimeout, defaultTaskTimeout), 0), Upstreams: s.upstreams.Executor,
		DB: s.db, Jobs: s.jobs, Pusher: s.pusher, Tasks: s.tasks, Executor: o.Executor, Profile: profile, Grace: o.Grace, Tracer: s.tracer,
	})
	s.endpoints = &endpoints.Service{DB: s.db, Keys: s.keys, Pusher: s.pusher, Profile: profile}
	return nil
}

func (s *Server) wireListeners() error {
	public := s.publicRoutes()
	private, err := s.adminRoutes(public)
	if err != nil {
		return err
	}
	openapi.Routes(public, private, s.url)
	s.handler, s.adminHandler = httpapi.Serve(public), s.metrics.Requests(httpapi.Serve(private))
	s.handler = s.tracer.Requests(s.metrics.Requests(s.guardOrigins(s.handler)))
	s.adminHandler, s.grpcHandler = s.tracer.Requests(s.adminHandler), s.tracer.Requests(s.grpcHandler)
	return nil
}

func (s *Server) publicRoutes() *http.ServeMux {
	o := s.options
	router := httpapi.Router{Mux: http.NewServeMux(), Logger: o.Logger}
	health.Routes(router, s.db, s.keys)
	s.endpoints.AgentRoutes(router, s.endpointCaller)
	if o.Callers.takeTokens() {
		s.runtime.Routes(router)
		s.tools.Routes(router)
		router.Handle("POST /mcp", s.tools.MCP(Version(), o.Logger))
	}
	s.cards = s.newCards()
	s.cards.Routes(router.Mux)
	s.bindingRoutes(router.Mux, jsonrpc.New(s.tasks, jsonrpc.Options{
		Authenticate: s.authenticate, Card: s.cards.Card, Observe: s.metrics.Call, Logger: o.Logger, Limiter: s.limiter,
	}))
	return router.Mux
}

// adminRoutes also gives public the part of the admin API that agents have for their own deliveries.
func (s *Server) adminRoutes(public *http.ServeMux) (*http.ServeMux, error) {
	token, err := s.options.adminToken()
	if err != nil {
		return nil, err
	}
	router := httpapi.Router{Mux: http.NewServeMux(), Logger: s.options.Logger}
	health.Routes(router, s.db, s.keys)
	service := admin.New(admin.Options{
		Token: token, Version: Version(), Proxies: s.callers.Proxies, Attempts: s.metrics.Attempts, Upstreams: s.upstreams.Relays,
		DB: s.db, Inbox: s.inbox, Reach: s.inbox.Reach, Proofs: s.proofs, Registry: s.registry, Pusher: s.pusher, Tasks: s.tasks, Keys: s.keys, Limiter: s.limiter,
		Backup: backup.SourceOf(cmp.Or(s.options.Backend, s.backend)),
	})
	service.Routes(router)
	service.AgentRoutes(httpapi.Router{Mux: public, Logger: s.options.Logger}, s.endpointCaller)
	s.endpoints.AdminRoutes(router, service.Guard, s.registry)
	s.metrics.State(s.db.Ping, service.Overview)
	s.metrics.Limits(service.Fullest)
	s.metrics.Upstreams(service.Upstreams)
	scrape := s.metrics.Handler()
	router.Handle("GET /metrics", service.Guard(func(w http.ResponseWriter, r *http.Request) error {
		scrape.ServeHTTP(w, r)
		return nil
	}))
	pages := console.New(console.Options{Admin: service, Endpoints: s.endpoints, Registry: s.registry, Keys: s.keys, Token: token, DB: s.db, URL: s.url})
	pages.Routes(router.Mux)
	s.db.Go(pages.Run)
	return router.Mux, nil
}
