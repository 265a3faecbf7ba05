// Package node runs a server behind its listeners, and stops them and it in the right order.
package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/internal/limits"
)

const (
	maxHeaderBytes = 64 << 10
	// maxFrameBytes is the least that HTTP/2 allows. A frame's buffer is allocated for its declared length.
	maxFrameBytes = 16 << 10
)

// Endpoint is where to listen, and with which certificate if any.
type Endpoint struct{ Address, CertFile, KeyFile string }

// Timeouts limit slow clients. None limits an answer, so streams and blocking sends run on.
type Timeouts struct{ Header, Read, Idle time.Duration }

// Config is what a [Node] is made from. Options.Logger is required.
type Config struct {
	Options       a2apush.Options
	Public, Admin Endpoint
	// GRPC is where to listen for gRPC, if at all. It has Public's certificate.
	GRPC     string
	Timeouts Timeouts
}

// Node is a server whose listeners are bound.
type Node struct {
	Server        *a2apush.Server
	Public, Admin *Listener
	// GRPC is nil unless it was asked for.
	GRPC *Listener

	config              Config
	publicTLS, adminTLS *tls.Config
	certificates        certificates
}

// Open binds the listeners and opens the store. Call [Node.Run] or [Node.Close] next.
func Open(ctx context.Context, config Config) (*Node, error) {
	limitMemory()
	config.Options.Logger = limits.SampleLogs(config.Options.Logger)
	n := &Node{config: config}
	if err := n.open(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open(ctx context.Context) (err error) {
	public, admin, err := n.config.loadCertificates()
	if err != nil {
		return err
	}
	n.publicTLS, n.adminTLS = serveWith(&n.certificates.public, public), serveWith(&n.certificates.admin, admin)
	if n.Public, err = Listen("--listen", n.config.Public.Address, n.publicTLS != nil); err != nil {
		return err
	}
	if n.Admin, err = Listen("--admin-listen", n.config.Admin.Address, n.adminTLS != nil); err != nil {
		return err
	}
	options := n.config.Options
	options.ListenURL = n.Public.URL
	options.ListenAddresses = []string{n.Public.Addr().String(), n.Admin.Addr().String()}
	if n.config.GRPC != "" {
		if n.GRPC, err = Listen("--grpc-listen", n.config.GRPC, n.publicTLS != nil); err != nil {
			return err
		}
		options.ListenAddresses = append(options.ListenAddresses, n.GRPC.Addr().String())
		options.GRPCAddress = cmp.Or(options.GRPCAddress, n.GRPC.reachedAs(options.PublicURL))
	}
	n.Server, err = a2apush.New(ctx, options)
	return err
}

// LoadCertificate reads the files of the flags FLAGS-cert and FLAGS-key. With neither it returns nil.
func LoadCertificate(flags, certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, fmt.Errorf("TLS needs both %[1]s-cert and %[1]s-key", flags)
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%[1]s-cert and %[1]s-key must be a PEM certificate and its key: %w", flags, err)
	}
	return &certificate, nil
}

// Run serves until ctx ends or a listener fails. The server then finishes its work and ends
// its streams, the requests under way are answered, and the store is closed.
func (n *Node) Run(ctx context.Context) error {
	public, admin := n.httpServer(n.Server.Handler(), n.publicTLS), n.httpServer(n.Server.AdminHandler(), n.adminTLS)
	serving, ctx := errgroup.WithContext(ctx)
	serving.Go(func() error { return serveLimited(public, n.Public, 3) })
	serving.Go(func() error { return serveLimited(admin, n.Admin, 16) })
	servers := []*http.Server{public, admin}
	if n.GRPC != nil {
		grpc := n.httpServer(n.Server.GRPCHandler(), n.publicTLS.Clone())
		grpc.Protocols = new(http.Protocols)
		grpc.Protocols.SetHTTP2(true)
		grpc.Protocols.SetUnencryptedHTTP2(true)
		servers = append(servers, grpc)
		serving.Go(func() error { return serveLimited(grpc, n.GRPC, 8) })
	}
	go shrinkWhenQuiet(ctx)
	n.Server.Run(ctx)

	var draining sync.WaitGroup
	for _, server := range servers {
		draining.Go(func() { Drain(server, cmp.Or(n.config.Options.Grace, a2apush.DefaultGrace)) })
	}
	draining.Wait()
	return errors.Join(serving.Wait(), n.Close())
}

func (n *Node) httpServer(handler http.Handler, secure *tls.Config) *http.Server {
	timeouts := n.config.Timeouts
	return &http.Server{
		Handler: handler, TLSConfig: secure, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: timeouts.Header, ReadTimeout: timeouts.Read, IdleTimeout: timeouts.Idle,
		HTTP2:    &http.HTTP2Config{MaxReadFrameSize: maxFrameBytes},
		ErrorLog: slog.NewLogLogger(n.config.Options.Logger.Handler(), slog.LevelWarn),
	}
}

func serve(server *http.Server, listener *Listener) (err error) {
	if server.TLSConfig != nil {
		err = server.ServeTLS(listener, "", "")
	} else {
		err = server.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Drain stops an HTTP server, and gives the requests under way so long to finish.
func Drain(server *http.Server, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // it fails only for listeners, which Shutdown has closed
	}
}

// Close releases the listeners and the store.
func (n *Node) Close() error {
	for _, listener := range []*Listener{n.Public, n.Admin, n.GRPC} {
		if listener != nil {
			_ = listener.Close() // Run has closed it already
		}
	}
	if n.Server == nil {
		return nil
	}
	return n.Server.Close()
}
