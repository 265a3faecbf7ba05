// Package grpc serves A2A 1.0's gRPC binding. It only translates: a protobuf request becomes the
// params of a method that the JSON-RPC handler runs, and each result becomes a protobuf message.
//
// It frames messages itself, on net/http's HTTP/2. grpc-go's server reads a whole message before any
// code of ours runs, and a large body must not be read until its caller is known and has room.
package grpc

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/jsonrpc"
)

const (
	contentType  = "application/grpc"
	prefixBytes  = 5 // a flag for compression, and the message's length
	stallTimeout = 30 * time.Second
)

var service = (*a2apb.Task)(nil).ProtoReflect().Descriptor().ParentFile().Services().ByName("A2AService")

// Handler returns the binding. The request's tenant becomes the path value "upstream".
func Handler(methods *jsonrpc.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind := r.Header.Get("Content-Type"); r.ProtoMajor != 2 || kind != contentType && kind != contentType+"+proto" {
			httpapi.Refuse(w, apierr.New(http.StatusUnsupportedMediaType, "unsupported", "this listener takes gRPC, over HTTP/2"))
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Grpc-Accept-Encoding", "identity")
		x := exchange{w: w}
		defer x.forgetResult()
		failure := x.serve(methods, r)
		setTrailers(w.Header(), cmp.Or(failure, x.unsendable))
	})
}

// exchange is one call and its answer.
type exchange struct {
	w      http.ResponseWriter
	method protoreflect.MethodDescriptor
	length int64
	// result gathers the pieces of a result, and unsendable is why one could not be sent.
	result     [][]byte
	size       int64
	grant      *limits.Grant
	unsendable *apierr.Status
}

func (x *exchange) serve(methods *jsonrpc.Handler, r *http.Request) *apierr.Status {
	name, ours := strings.CutPrefix(r.URL.Path, "/"+string(service.FullName())+"/")
	x.method = service.Methods().ByName(protoreflect.Name(name))
	if !ours || x.method == nil {
		return refusal(code.Code_UNIMPLEMENTED, "this server has the methods of "+string(service.FullName())+" only")
	}
	body := bufio.NewReader(r.Body)
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(body, prefix[:]); err != nil {
		return refusal(code.Code_INVALID_ARGUMENT, "the call has no message")
	}
	if prefix[0] != 0 {
		return refusal(code.Code_UNIMPLEMENTED, "send the message without compression")
	}
	x.length = int64(binary.BigEndian.Uint32(prefix[1:]))
	start, _ := body.Peek(int(min(x.length, int64(body.Size())))) // A short message is refused once it is read.
	call := r.Clone(r.Context())
	call.SetPathValue("upstream", x.tenant(start))
	call.Body, call.ContentLength = io.NopCloser(io.LimitReader(body, x.length)), x.length
	return methods.Call(x.w, call, name, x.params, x.send)
}

// tenant finds the tenant in the start of a message. It is the first field, and so written first.
// The task service refuses a request whose whole message names another.
func (x *exchange) tenant(start []byte) (tenant string) {
	wanted := x.method.Input().Fields().ByName("tenant").Number()
	for {
		number, kind, size := protowire.ConsumeField(start)
		if size < 0 {
			return tenant
		}
		if number == wanted && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(start)
			tenant, _ = protowire.ConsumeString(start[tagSize:])
		}
		start = start[size:]
	}
}

func (x *exchange) params(ctx context.Context, body []byte) ([]byte, error) {
	grant, err := limits.HoldValues(ctx, bytesPerMessage*countMessages(x.method.Input(), body, 0))
	if err != nil {
		return nil, err
	}
	defer grant.Release()
	request := dynamicpb.NewMessage(x.method.Input())
	if int64(len(body)) != x.length || proto.Unmarshal(body, request) != nil {
		return nil, sdk.NewError(sdk.ErrParseError, "the message is not a valid "+string(x.method.Input().Name()))
	}
	if size := x.method.Input().Fields().ByName("page_size"); size != nil && request.Get(size).Int() == 0 {
		request.Clear(size) // The Go SDK's client sends zero for no size.
	}
	params, err := protojson.Marshal(request)
	if err != nil {
		return nil, errors.Join(sdk.NewError(sdk.ErrInvalidParams, "the message holds a value that JSON cannot, such as NaN"), err)
	}
	return params, nil
}
