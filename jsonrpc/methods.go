package jsonrpc

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

// UnknownMethod is what [Options.Observe] is told of a request that named no method of its version.
const UnknownMethod = "unknown"

// method has either a unary or a stream function.
type method struct {
	names [2]string // by dialect
	// anonymous leaves it to the service to say whether the call needs a token.
	anonymous bool
	unary     unaryFunc
	stream    streamFunc
}

type (
	// unaryFunc appends a call's result to dst.
	unaryFunc  func(x *exchange, dst, params []byte) ([]byte, error)
	streamFunc func(ctx context.Context, x *exchange, params []byte) (iter.Seq2[tasklog.Reply, error], error)
)

var methods = []method{
	{
		names: [2]string{"SendMessage", "message/send"}, anonymous: true,
		unary: unary(wire.Dialect.DecodeSendRequest, Service.SendMessage, tasklog.Reply.AppendJSON),
	},
	{
		names: [2]string{"GetTask", "tasks/get"},
		unary: unary(wire.Dialect.DecodeGetTaskRequest, Service.GetTask, (*tasklog.Snapshot).AppendJSON),
	},
	{
		names: [2]string{"ListTasks", "tasks/list"},
		unary: unary(wire.Dialect.DecodeListTasksRequest, Service.ListTasks, appendTaskPage),
	},
	{
		names: [2]string{"CancelTask", "tasks/cancel"},
		unary: unary(wire.Dialect.DecodeCancelTaskRequest, Service.CancelTask, (*tasklog.Snapshot).AppendJSON),
	},
	{
		names: [2]string{"SendStreamingMessage", "message/stream"}, anonymous: true,
		stream: streaming(wire.Dialect.DecodeSendRequest, Service.SendStreamingMessage),
	},
	{
		names:  [2]string{"SubscribeToTask", "tasks/resubscribe"},
		stream: streaming(wire.Dialect.DecodeSubscribeRequest, Service.SubscribeToTask),
	},
	{
		names: [2]string{"CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"},
		unary: unary(wire.Dialect.DecodeCreateConfigRequest, Service.CreateConfig, appendConfig),
	},
	{
		names: [2]string{"GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"},
		unary: unary(wire.Dialect.DecodeGetConfigRequest, Service.GetConfig, appendConfig),
	},
	{names: [2]string{"ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"}, unary: listConfigs},
	{names: [2]string{"DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"}, unary: deleteConfig},
	{names: [2]string{"GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"}, unary: extendedCard},
}

// resolve finds the method that a call names.
func (c *call) resolve(dialect wire.Dialect) (*method, error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	for i := range methods {
		for d, name := range methods[i].names {
			if name != string(c.method) {
				continue
			}
			if of := wire.Dialect(d); of != dialect {
				return nil, sdk.NewError(sdk.ErrMethodNotFound, fmt.Sprintf(
					"%s is a method of A2A %s, but this request is in %s: send the header A2A-Version: %[2]s", name, of, dialect))
			}
			return &methods[i], nil
		}
	}
	return nil, sdk.NewError(sdk.ErrMethodNotFound, "A2A "+dialect.String()+" has no such method")
}

func unary[Request, Result any](
	decode func(wire.Dialect, []byte) (Request, error),
	do func(Service, context.Context, *auth.Caller, Request) (Result, error),
	encode func(Result, []byte, wire.Dialect) ([]byte, error),
) unaryFunc {
	return func(x *exchange, dst, params []byte) ([]byte, error) {
		req, err := decode(x.dialect, params)
		if err != nil {
			return nil, err
		}
		result, err := do(x.service, x.ctx, x.caller, req)
		if err != nil {
			return nil, err
		}
		return encode(result, dst, x.dialect)
	}
}

func streaming[Request any](
	decode func(wire.Dialect, []byte) (Request, error),
	open func(Service, context.Context, *auth.Caller, Request) iter.Seq2[tasklog.Reply, error],
) streamFunc {
	return func(ctx context.Context, x *exchange, params []byte) (iter.Seq2[tasklog.Reply, error], error) {
		req, err := decode(x.dialect, params)
		if err != nil {
			return nil, err
		}
		return open(x.service, ctx, x.caller, req), nil
	}
}

func listConfigs(x *exchange, dst, params []byte) ([]byte, error) {
	req, err := x.dialect.DecodeListConfigsRequest(params)
	if err != nil {
		return nil, err
	}
	if x.dialect == wire.V03 {
		req.PageSize = 0 // its answer has nowhere to put a page token
	}
	configs, next, err := x.service.ListConfigs(x.ctx, x.caller, req)
	if err != nil {
		return nil, err
	}
	if x.dialect == wire.V03 {
		return appendArray(configs, dst, x.dialect, appendConfig)
	}
	dst, err = appendArray(configs, append(dst, `{"configs":`...), x.dialect, appendConfig)
	if next != "" {
		dst = wire.AppendString(append(dst, `,"nextPageToken":`...), next)
	}
	return append(dst, '}'), err
}

func deleteConfig(x *exchange, dst, params []byte) ([]byte, error) {
	req, err := x.dialect.DecodeDeleteConfigRequest(params)
	if err != nil {
		return nil, err
	}
	nothing := [...]string{wire.V1: "{}", wire.V03: "null"}[x.dialect]
	return append(dst, nothing...), x.service.DeleteConfig(x.ctx, x.caller, req)
}

func extendedCard(x *exchange, dst, params []byte) ([]byte, error) {
	if _, err := x.dialect.DecodeExtendedCardRequest(params); err != nil {
		return nil, err
	}
	if x.options.Card == nil {
		return nil, sdk.ErrExtendedCardNotConfigured
	}
	agentID := ""
	if AgentID(x.r) != "" {
		agentID = x.caller.AgentID
	} else if _, hosted := auth.UpstreamOf(x.caller.Scope); hosted {
		agentID = x.caller.Scope
	}
	card, err := x.options.Card(x.ctx, agentID, x.dialect)
	return append(dst, card...), err
}

func appendTaskPage(page *tasklog.Page, dst []byte, dialect wire.Dialect) ([]byte, error) {
	dst, err := appendArray(page.Tasks, append(dst, `{"tasks":`...), dialect, (*tasklog.Snapshot).AppendListed)
	paging := func(token, size, total string) {
		dst = wire.AppendString(append(dst, token...), page.NextPageToken)
		dst = strconv.AppendInt(append(dst, size...), int64(page.PageSize), 10)
		dst = strconv.AppendInt(append(dst, total...), int64(page.TotalSize), 10)
	}
	paging(`,"nextPageToken":`, `,"pageSize":`, `,"totalSize":`)
	if dialect == wire.V03 {
		// 0.3 does not specify this method, and its Go client reads only these spellings.
		paging(`,"next_page_token":`, `,"page_size":`, `,"total_size":`)
	}
	return append(dst, '}'), err
}

func appendConfig(config *a2a.Config, dst []byte, dialect wire.Dialect) ([]byte, error) {
	extensions := map[string]any{}
	if config.Verified != nil {
		extensions["verified"] = *config.Verified
	}
	if config.Verification != "" {
		extensions["verification"] = string(config.Verification)
	}
	if config.Delivery != nil {
		extensions["delivery"] = config.Delivery
	}
	return dialect.AppendPushConfig(dst, config.PushConfig, extensions)
}

func appendArray[T any](items []T, dst []byte, dialect wire.Dialect, encode func(T, []byte, wire.Dialect) ([]byte, error)) ([]byte, error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = encode(item, dst, dialect); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}
