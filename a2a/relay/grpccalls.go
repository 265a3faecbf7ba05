package relay

import (
	"context"

	pb03 "github.com/a2aproject/a2a-go/a2apb"
	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	conv03 "github.com/a2aproject/a2a-go/v2/a2apb/v0/pbconv"
	pb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	conv "github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/protobuf/proto"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// grpcCall is a request in protobuf, and room for each of its responses.
type grpcCall struct {
	method            string
	request, response proto.Message
}

func newGRPCCall(ctx context.Context, to *endpoint, req request) (grpcCall, error) {
	req, err := req.expanded(ctx)
	if err != nil {
		return grpcCall{}, err
	}
	get := &sdk.GetTaskRequest{Tenant: to.tenant, ID: req.task}
	if req.op == opGet {
		get.HistoryLength = new(historyAsked)
	}
	cancel := &sdk.CancelTaskRequest{Tenant: to.tenant, ID: req.task, Metadata: req.metadata}
	subscribe := &sdk.SubscribeToTaskRequest{Tenant: to.tenant, ID: req.task}
	if to.dialect == wire.V03 {
		switch req.op {
		case opSend:
			return convert(pb03.A2AService_SendMessage_FullMethodName, conv03.ToProtoSendMessageRequest, req.sendRequest(to), &pb03.SendMessageResponse{})
		case opStream:
			return convert(pb03.A2AService_SendStreamingMessage_FullMethodName, conv03.ToProtoSendMessageRequest, req.sendRequest(to), &pb03.StreamResponse{})
		case opCancel:
			return convert(pb03.A2AService_CancelTask_FullMethodName, conv03.ToProtoCancelTaskRequest, cancel, &pb03.Task{})
		case opSubscribe:
			return convert(pb03.A2AService_TaskSubscription_FullMethodName, conv03.ToProtoTaskSubscriptionRequest, subscribe, &pb03.StreamResponse{})
		default:
			return convert(pb03.A2AService_GetTask_FullMethodName, conv03.ToProtoGetTaskRequest, get, &pb03.Task{})
		}
	}
	switch req.op {
	case opSend:
		return convert(pb.A2AService_SendMessage_FullMethodName, conv.ToProtoSendMessageRequest, req.sendRequest(to), &pb.SendMessageResponse{})
	case opStream:
		return convert(pb.A2AService_SendStreamingMessage_FullMethodName, conv.ToProtoSendMessageRequest, req.sendRequest(to), &pb.StreamResponse{})
	case opCancel:
		return convert(pb.A2AService_CancelTask_FullMethodName, conv.ToProtoCancelTaskRequest, cancel, &pb.Task{})
	case opSubscribe:
		return convert(pb.A2AService_SubscribeToTask_FullMethodName, conv.ToProtoSubscribeToTaskRequest, subscribe, &pb.StreamResponse{})
	default:
		return convert(pb.A2AService_GetTask_FullMethodName, conv.ToProtoGetTaskRequest, get, &pb.Task{})
	}
}

func convert[R any, M proto.Message](method string, toProto func(R) (M, error), req R, response proto.Message) (grpcCall, error) {
	message, err := toProto(req)
	return grpcCall{method: method, request: message, response: response}, err
}

// expanded returns the request with the Go values in data and metadata that a2a-go's converters need.
func (r request) expanded(ctx context.Context) (request, error) {
	const copies = 2 // as Go values, and as protobuf's
	if err := limits.CheckValues(ctx, copies*(wire.ExpandedBytes(r.message)+wire.ExpandedBytes(&sdk.Task{Metadata: r.metadata}))); err != nil {
		return r, err
	}
	r.message, r.metadata = wire.Expanded(r.message), wire.ExpandedMetadata(r.metadata)
	return r, nil
}
