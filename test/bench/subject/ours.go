package subject

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/bench/child"
)

// requestsPerSecond keeps the limiter at work, but out of the way of one token that sends the whole load.
const requestsPerSecond = 10_000_000

// Ours configures a2apush.
type Ours struct {
	Identity                child.Identity
	Data, Redis             string
	AdminToken, MasterKey   string
	Upstream, UpstreamToken string
	Retention               time.Duration
	PushEvents              string
}

// StartOurs serves a2apush with its defaults, except that webhooks may be on loopback.
func (s *Service) StartOurs(config Ours, addresses *Addresses) error {
	l, err := listen(config.Identity)
	if err != nil {
		return err
	}
	options := a2apush.Options{
		PushEvents: config.PushEvents,
		ListenURL:  l.public.URL, Data: config.Data, Redis: config.Redis, AdminToken: config.AdminToken, MasterKey: config.MasterKey,
		AllowPrivate: []string{child.Network}, RootCAs: l.tls.RootCAs, Limits: a2apush.Limits{RequestsPerSecond: requestsPerSecond},
		Retention: config.Retention, Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if config.Upstream == "" {
		options.Executor, options.Card = &s.executor, card()
	} else {
		options.Upstream, options.UpstreamHeader = config.Upstream, http.Header{"Authorization": {"Bearer " + config.UpstreamToken}}
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	if s.ours, err = a2apush.New(ctx, options); err != nil {
		return err
	}
	s.stopped = make(chan struct{})
	go func() {
		defer close(s.stopped)
		s.ours.Run(ctx)
	}()
	l.public.Serve(httpServer(s.ours.Handler()))
	l.side.Serve(httpServer(s.ours.AdminHandler()))
	*addresses = Addresses{Public: l.public.URL, Admin: l.side.URL}
	return nil
}

// httpServer has the default limits of "a2apush serve".
func httpServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
}

// StopOurs stops a2apush gracefully and closes its store.
func (s *Service) StopOurs(child.None, *child.None) error {
	s.stop()
	<-s.stopped
	return s.ours.Close()
}
