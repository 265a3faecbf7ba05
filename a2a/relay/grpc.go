package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	security "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/a2apush/a2apush/internal/credentials"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// grpcBinding writes requests with a2a-go's converters. It turns answers into JSON for the same
// lenient reader as the other bindings have, because those converters give up on an odd member.
type grpcBinding struct {
	*upstream
	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // by origin
}

func (b *grpcBinding) call(ctx context.Context, to *endpoint, req request) iter.Seq[answer] {
	return func(yield func(answer) bool) {
		b.readAnswers(&intake{ctx: ctx}, to, b.frames(ctx, to, req), errEmptyStream, yield)
	}
}

func (b *grpcBinding) frames(ctx context.Context, to *endpoint, req request) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, b.metadata(to, req)))
		defer cancel()
		rpc, err := newGRPCCall(ctx, to, req)
		if err != nil {
			yield(nil, unsendable(err))
			return
		}
		stream, err := b.open(ctx, to.url, rpc.method)
		if err != nil {
			yield(nil, fmt.Errorf("%w: %w", errUnreachable, err))
			return
		}
		_ = stream.SendMsg(rpc.request) // RecvMsg tells of any failure.
		for {
			if err := stream.RecvMsg(rpc.response); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, fromGRPCError(err, req.op, limits.MaxEvent(ctx)))
				}
				return
			}
			if header, err := stream.Header(); err == nil {
				noteActivated(ctx, header.Get)
			}
			frame, _ := protojson.Marshal(rpc.response) // A failure leaves a frame that cannot be read.
			proto.Reset(rpc.response)                   // A quiet stream must not keep a large event.
			if !yield(frame, nil) {
				return
			}
		}
	}
}

// metadata holds the credential only for the operator's host. gRPC seldom shares a port with
// the card, so another port gets it too, but never with less protection.
func (b *grpcBinding) metadata(to *endpoint, req request) metadata.MD {
	md := metadata.MD{}
	for name, values := range req.serviceParams(to) {
		md.Append(name, values...)
	}
	if hostname(to.url) == hostname(b.address) && (to.url.Scheme == "https" || b.address.Scheme == "http") {
		for name, values := range req.credential {
			if !strings.HasPrefix(name, credentials.QueryMark) {
				md.Append(name, values...)
			}
		}
		md.Delete("host")
	}
	return md
}

// open starts a call. If it fails, nothing has been sent. grpc-go repeats a call only if no
// server can have begun it.
func (b *grpcBinding) open(ctx context.Context, target *url.URL, method string) (grpc.ClientStream, error) {
	conn, err := b.connection(target)
	if err != nil {
		return nil, err
	}
	return conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method, grpc.MaxCallRecvMsgSize(limits.MaxEvent(ctx)))
}

func (b *grpcBinding) connection(target *url.URL) (conn *grpc.ClientConn, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := origin(target)
	if b.conns[key] == nil {
		conn, err = grpc.NewClient("passthrough:///"+strings.TrimPrefix(key, target.Scheme+"://"), b.dialOptions(target)...)
		b.conns[key] = conn
	}
	return b.conns[key], err
}

// dialOptions take the TLS settings and the dialer from the operator's HTTP client.
func (b *grpcBinding) dialOptions(target *url.URL) []grpc.DialOption {
	// A call fails at once between two attempts to connect, so the default of two minutes is too long.
	pauses := backoff.DefaultConfig
	pauses.BaseDelay, pauses.MaxDelay = 100*time.Millisecond, time.Second
	options := []grpc.DialOption{
		grpc.WithDisableServiceConfig(), grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: connectTimeout}),
	}
	var settings *tls.Config
	if transport, ok := b.client.Transport.(*http.Transport); ok {
		settings = transport.TLSClientConfig
		if transport.DialContext != nil && transport.Proxy == nil {
			options = append(options, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return transport.DialContext(ctx, "tcp", address)
			}))
		}
	}
	if target.Scheme == "https" {
		return append(options, grpc.WithTransportCredentials(security.NewTLS(settings)))
	}
	return append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// fromGRPCError gives a status the meaning that it has in the other bindings. The 0.3 SDKs send
// no ErrorInfo, so there the code alone must do.
func fromGRPCError(err error, op operation, limit int) error {
	failed := status.Convert(err)
	name := "gRPC status " + failed.Code().String()
	said := wire.AgentError{Message: failed.Message()}
	for _, detail := range failed.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			said.Reason = info.GetReason()
		}
	}
	like := &statusError{code: http.StatusInternalServerError, name: name}
	assumed := 0
	switch failed.Code() {
	case codes.Unauthenticated, codes.PermissionDenied:
		return &statusError{code: http.StatusUnauthorized, name: name}
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
		return fmt.Errorf("%w: %w", errBroken, err)
	case codes.ResourceExhausted:
		if strings.Contains(said.Message, fmt.Sprint(limit)) {
			return tooLarge(limit)
		}
	case codes.NotFound:
		assumed = codeTaskNotFound
	case codes.InvalidArgument:
		assumed = codeInvalidParams
	case codes.Unimplemented:
		like.code = http.StatusNotImplemented // A gateway with no route says so too.
	case codes.FailedPrecondition:
		assumed = codeUnsupported
		if op == opCancel {
			assumed = codeNotCancelable
		}
	}
	return newAgentError(said, like, assumed)
}
