package a2a

import (
	"context"
	"iter"
	"net/http"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

// RequestHandler returns the service as the SDK's interface, for its REST or gRPC transports.
// The caller is the user of the request's a2asrv.CallContext, which an interceptor sets.
// enroll makes an agent of it, and card answers GetExtendedAgentCard. Those transports send an error's text, so only text
// that was written for callers is returned, and the rest is logged.
func (s *Service) RequestHandler(enroll func(context.Context, *auth.Caller) error, card func(context.Context) (*sdk.AgentCard, error)) a2asrv.RequestHandler {
	return requestHandler{s, enroll, card}
}

type requestHandler struct {
	service *Service
	enroll  func(context.Context, *auth.Caller) error
	card    func(context.Context) (*sdk.AgentCard, error)
}

func (h requestHandler) callerIn(ctx context.Context) (*auth.Caller, error) {
	call, ok := a2asrv.CallContextFrom(ctx)
	if !ok || call.User == nil || call.User.Name == "" {
		return nil, auth.ErrRefused()
	}
	caller := auth.CallerFor(call.User)
	caller.Header = http.Header{}
	for name, values := range call.ServiceParams().List() {
		caller.Header[http.CanonicalHeaderKey(name)] = values
	}
	if dialect, err := wire.ParseVersion(string(call.ProtocolVersion)); err == nil && call.ProtocolVersion != "" {
		caller.Dialect = dialect
	}
	return &caller, h.enroll(ctx, &caller)
}

func (h requestHandler) public(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	class := apierr.Classify(err)
	if class.Written != nil && class.Written.Message != "" {
		return class.Written
	}
	if class.Fault && ctx.Err() == nil {
		h.service.db.Logger().ErrorContext(ctx, "a call failed", "error", err)
	}
	return sdk.NewError(err, class.Message)
}

// checked puts a request through the codec, whose rules the SDK's transports do not apply.
func checked(req *sdk.SendMessageRequest) (*sdk.SendMessageRequest, error) {
	text, err := wire.V1.AppendSendRequest(nil, req)
	if err != nil {
		return nil, apierr.InvalidParams("message", "is not valid: %s", err.Error())
	}
	return wire.V1.DecodeSendRequest(text)
}

// call runs a method for the context's caller, and converts its result to the SDK's type.
func call[Request, Ours, Theirs any](ctx context.Context, h requestHandler, req Request,
	method func(context.Context, *auth.Caller, Request) (Ours, error), convert func(Ours) (Theirs, error),
) (result Theirs, err error) {
	caller, err := h.callerIn(ctx)
	if err != nil {
		return result, h.public(ctx, err)
	}
	ours, err := method(ctx, caller, req)
	if err == nil {
		result, err = convert(ours)
	}
	return result, h.public(ctx, err)
}

// taskOf and eventOf give the SDK's transports the Go values that they expect in data and metadata.
func taskOf(snapshot *tasklog.Snapshot) (*sdk.Task, error) {
	task, err := snapshot.Task()
	return wire.Expanded(task), err
}

func eventOf(reply tasklog.Reply) (sdk.Event, error) {
	event, err := reply.Event()
	return wire.Expanded(event), err
}

func plain(config *Config) (*sdk.PushConfig, error) { return config.PushConfig, nil }

var errNegativeHistory = apierr.InvalidParams("historyLength", "must not be negative")

func (h requestHandler) GetTask(ctx context.Context, req *sdk.GetTaskRequest) (*sdk.Task, error) {
	if req.HistoryLength != nil && *req.HistoryLength < 0 {
		return nil, errNegativeHistory
	}
	return call(ctx, h, req, h.service.GetTask, taskOf)
}

func (h requestHandler) CancelTask(ctx context.Context, req *sdk.CancelTaskRequest) (*sdk.Task, error) {
	return call(ctx, h, req, h.service.CancelTask, taskOf)
}

func (h requestHandler) ListTasks(ctx context.Context, req *sdk.ListTasksRequest) (*sdk.ListTasksResponse, error) {
	if req.HistoryLength != nil && *req.HistoryLength < 0 {
		return nil, errNegativeHistory
	}
	return call(ctx, h, req, h.service.ListTasks, func(page *tasklog.Page) (_ *sdk.ListTasksResponse, err error) {
		tasks := make([]*sdk.Task, len(page.Tasks))
		for i, snapshot := range page.Tasks {
			if tasks[i], err = taskOf(snapshot); err != nil {
				return nil, err
			}
		}
		return &sdk.ListTasksResponse{Tasks: tasks, TotalSize: page.TotalSize, PageSize: page.PageSize, NextPageToken: page.NextPageToken}, nil
	})
}

func (h requestHandler) SendMessage(ctx context.Context, req *sdk.SendMessageRequest) (sdk.SendMessageResult, error) {
	req, err := checked(req)
	if err != nil {
		return nil, err
	}
	event, err := call(ctx, h, req, h.service.SendMessage, eventOf)
	result, _ := event.(sdk.SendMessageResult)
	return result, err
}

func (h requestHandler) CreateTaskPushConfig(ctx context.Context, req *sdk.PushConfig) (*sdk.PushConfig, error) {
	return call(ctx, h, req, h.service.CreateConfig, plain)
}

func (h requestHandler) GetTaskPushConfig(ctx context.Context, req *sdk.GetTaskPushConfigRequest) (*sdk.PushConfig, error) {
	return call(ctx, h, req, h.service.GetConfig, plain)
}

// events is [call] for a streaming method.
func events[Request any](ctx context.Context, h requestHandler, req Request,
	method func(context.Context, *auth.Caller, Request) iter.Seq2[tasklog.Reply, error],
) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		caller, err := h.callerIn(ctx)
		if err != nil {
			yield(nil, h.public(ctx, err))
			return
		}
		for reply, err := range method(ctx, caller, req) {
			var event sdk.Event
			if err == nil {
				event, err = eventOf(reply)
			}
			if !yield(event, h.public(ctx, err)) || err != nil {
				return
			}
		}
	}
}

func (h requestHandler) SendStreamingMessage(ctx context.Context, req *sdk.SendMessageRequest) iter.Seq2[sdk.Event, error] {
	req, err := checked(req)
	if err != nil {
		return func(yield func(sdk.Event, error) bool) { yield(nil, err) }
	}
	return events(ctx, h, req, h.service.SendStreamingMessage)
}

func (h requestHandler) SubscribeToTask(ctx context.Context, req *sdk.SubscribeToTaskRequest) iter.Seq2[sdk.Event, error] {
	return events(ctx, h, req, h.service.SubscribeToTask)
}

func (h requestHandler) ListTaskPushConfigs(ctx context.Context, req *sdk.ListTaskPushConfigRequest) (*sdk.ListTaskPushConfigResponse, error) {
	caller, err := h.callerIn(ctx)
	if err != nil {
		return nil, h.public(ctx, err)
	}
	configs, next, err := h.service.ListConfigs(ctx, caller, req)
	if err != nil {
		return nil, h.public(ctx, err)
	}
	response := &sdk.ListTaskPushConfigResponse{Configs: make([]*sdk.PushConfig, len(configs)), NextPageToken: next}
	for i, config := range configs {
		response.Configs[i] = config.PushConfig
	}
	return response, nil
}

func (h requestHandler) DeleteTaskPushConfig(ctx context.Context, req *sdk.DeleteTaskPushConfigRequest) error {
	caller, err := h.callerIn(ctx)
	if err != nil {
		return h.public(ctx, err)
	}
	return h.public(ctx, h.service.DeleteConfig(ctx, caller, req))
}

func (h requestHandler) GetExtendedAgentCard(ctx context.Context, _ *sdk.GetExtendedAgentCardRequest) (*sdk.AgentCard, error) {
	if _, err := h.callerIn(ctx); err != nil {
		return nil, h.public(ctx, err)
	}
	card, err := h.card(ctx)
	return card, h.public(ctx, err)
}
