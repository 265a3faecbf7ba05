package a2apush

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/tracing"
)

// Server is one node.
type Server struct {
	options Options
	url     string
	parts

	handler, grpcHandler, adminHandler http.Handler
	close                              func() error
}

// New opens the store and returns a server that is ready for requests. Deliveries that are
// due from before, and all other timed work, begin with [Server.Run].
func New(ctx context.Context, options Options) (*Server, error) {
	base, err := options.prepare()
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, url: base}
	s.close = sync.OnceValue(s.release)
	if err := s.wire(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Handler serves agents: JSON-RPC, HTTP+JSON, cards, keys, MCP and the /v1 routes.
func (s *Server) Handler() http.Handler { return s.handler }

// AdminHandler serves the admin API, the console and metrics. Keep it off the public network.
func (s *Server) AdminHandler() http.Handler { return s.adminHandler }

// RequestHandler returns the task service as a2a-go's interface, for its REST and gRPC
// transports. One of the interceptors has to set the call's User: [Options.Authenticate] is not
// asked. A user reaches the same tasks as one of that name does through [Server.Handler].
func (s *Server) RequestHandler(interceptors ...a2asrv.CallInterceptor) a2asrv.RequestHandler {
	interceptors = append([]a2asrv.CallInterceptor{tracing.Interceptor{}}, interceptors...)
	return &a2asrv.InterceptedHandler{Handler: s.tasks.RequestHandler(s.admitUser, s.decodedCard), Interceptors: interceptors, Logger: s.options.Logger}
}

// URL returns the base of the URLs on the server's cards.
func (s *Server) URL() string { return s.url }

// Issuer returns the issuer of the JWTs of all nodes on this store.
func (s *Server) Issuer() string { return s.keys.Issuer() }

// Run delivers pushes and does all timed work until ctx ends. It then ends open streams, and
// returns once the work under way is done or handed to other nodes, which takes about
// [Options.Grace] at most. Other requests are answered until [Server.Close].
func (s *Server) Run(ctx context.Context) {
	s.db.Go(s.keys.Run)
	done := make(chan struct{})
	defer close(done)
	go func() {
		<-s.db.Stopping()
		select {
		case <-done:
		case <-time.After(s.options.Grace):
			s.egress.Close() // cuts off attempts that hang
		}
	}()
	s.jobs.Run(ctx)
}

// Close stops the server and closes its store.
func (s *Server) Close() error { return s.close() }

func (s *Server) release() error {
	if s.db != nil {
		s.db.Close()
	}
	if s.egress != nil {
		s.egress.Close()
	}
	if s.backend != nil {
		return s.backend.Close()
	}
	return nil
}
