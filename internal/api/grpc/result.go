package grpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	// A result is held as JSON, as a message and as protobuf, since gRPC can send it only whole.
	copiesOfResult = 3
	// bytesPerMessage is about what a nested message takes, with its place in the one around it.
	bytesPerMessage = 600
	// deepest is how deeply protobuf decodes. It refuses a message that nests deeper.
	deepest   = 10_000
	elsewhere = ": ask for it over JSON-RPC or HTTP+JSON"
)

// send gathers a result within the memory budget, and sends it after its last piece.
func (x *exchange) send(ctx context.Context, piece []byte, last bool) bool {
	x.size += int64(len(piece))
	if limit := limits.MaxEvent(ctx) + limits.SmallWork; x.size > int64(limit) {
		return x.refuse(&limits.TooLarge{Problem: limits.EventTooLarge(limits.MaxEvent(ctx)).Problem + " for one gRPC message"})
	}
	var err error
	if x.grant, err = limits.Grow(ctx, x.grant, copiesOfResult*x.size); err != nil {
		return x.refuse(err)
	}
	if !last {
		x.result = append(x.result, bytes.Clone(piece))
		return true
	}
	defer x.forgetResult()
	if x.result != nil {
		piece, x.result = slices.Concat(append(x.result, piece)...), nil
	}
	frame, err := x.frameOf(ctx, piece)
	if err != nil {
		return x.refuse(err)
	}
	x.grant.Shrink(int64(len(frame)))
	return httpapi.WriteSteadily(ctx, x.w, frame, stallTimeout) == nil
}

var errNotProtobuf = errors.New("the answer holds a value that protobuf cannot")

func (x *exchange) frameOf(ctx context.Context, result []byte) ([]byte, error) {
	values, err := limits.HoldValues(ctx, bytesPerMessage*wire.AllValues(result))
	if err != nil {
		return nil, err
	}
	defer values.Release()
	response := dynamicpb.NewMessage(x.method.Output())
	// The unknown fields are those of this server's extensions, which the protobuf has no place for.
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(result, response) != nil {
		return nil, errNotProtobuf
	}
	frame, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, prefixBytes), response)
	if err != nil {
		return nil, errNotProtobuf
	}
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-prefixBytes))
	return frame, nil
}

// refuse notes why a result cannot be sent, and returns false.
func (x *exchange) refuse(cause error) bool {
	switch _, tooLarge := errors.AsType[*limits.TooLarge](cause); {
	case errors.Is(cause, errNotProtobuf):
		x.unsendable = refusal(code.Code_INTERNAL, cause.Error()+elsewhere)
	case tooLarge:
		x.unsendable = refusal(code.Code_RESOURCE_EXHAUSTED, cause.Error()+elsewhere)
	default:
		x.unsendable = refusal(code.Code_RESOURCE_EXHAUSTED, cause.Error())
	}
	return false
}

func (x *exchange) forgetResult() {
	x.grant.Release()
	x.result, x.size, x.grant = nil, 0, nil
}

// countMessages counts the fields of an encoded message at every depth, each of which may become a message.
func countMessages(of protoreflect.MessageDescriptor, encoded []byte, depth int) (count int64) {
	for depth < deepest {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			break
		}
		count++
		if field := of.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			inner, _ := protowire.ConsumeBytes(encoded[tagSize:])
			count += countMessages(field.Message(), inner, depth+1)
		}
		encoded = encoded[size:]
	}
	return count
}
