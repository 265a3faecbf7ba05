package hosted

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/a2apush/a2apush/a2a"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

var (
	errPanicked    = sdk.NewError(sdk.ErrInternalError, "The agent crashed while it ran the task.")
	errInterrupted = sdk.NewError(sdk.ErrInternalError, "The server stopped while the task ran, and the agent cannot resume it.")
	errAbandoned   = sdk.NewError(sdk.ErrInternalError, "The server stopped while the task ran, and no longer has the agent that ran it.")
	errNoExecutor  = sdk.NewError(sdk.ErrUnsupportedOperation, "this server no longer has the agent that ran the task")
	errUnfinished  = sdk.NewError(sdk.ErrInvalidAgentResponse, "The agent stopped without finishing the task.")
)

func executorContext(caller *auth.Caller, info sdk.TaskInfo, metadata map[string]any, tenant string) *a2asrv.ExecutorContext {
	user := caller.User
	if user == nil {
		user = a2asrv.NewAuthenticatedUser(caller.AgentID, nil)
	}
	return &a2asrv.ExecutorContext{
		TaskID: info.TaskID, ContextID: info.ContextID, Metadata: metadata, Tenant: tenant,
		User: user, ServiceParams: a2asrv.NewServiceParams(caller.Header),
	}
}

// executorScope gives an executor's context what the SDK's own server would, and its notes.
func executorScope(ctx context.Context, execCtx *a2asrv.ExecutorContext, notes *notes) context.Context {
	if _, ok := a2asrv.CallContextFrom(ctx); !ok {
		var call *a2asrv.CallContext
		ctx, call = a2asrv.NewCallContext(ctx, execCtx.ServiceParams)
		call.User = execCtx.User
	}
	return a2a.WithNotes(ctx, notes)
}

// guard keeps an executor's panic from ending the process.
func (h *host) guard(taskID string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			h.DB.Logger().Error("executor panicked", "task", taskID, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = errPanicked
		}
	}()
	return call()
}

// cleanUp follows every call of an executor, and tells one that wants to hear of the end. direct
// is its direct reply, if any.
func (h *host) cleanUp(ctx context.Context, execCtx *a2asrv.ExecutorContext, notes *notes, direct *sdk.Message, failure error) {
	ctx, id := context.WithoutCancel(ctx), notes.StoredID()
	notes.leaveConversation(ctx)
	if relay, ok := h.Executor.(interface{ Ended(context.Context, error) }); ok {
		relay.Ended(ctx, failure) // Unlike Cleanup, it needs no copy of the whole task.
	}
	cleaner, ok := h.Executor.(a2asrv.AgentExecutionCleaner)
	if !ok {
		return
	}
	var result sdk.SendMessageResult
	if direct != nil {
		result = direct
	} else if snapshot, err := tasklog.Inspect(ctx, h.DB, id); err == nil {
		if task, err := snapshot.Task(); err == nil {
			result = wire.Expanded(task)
		}
	}
	_ = h.guard(id, func() error { // it is logged
		cleaner.Cleanup(ctx, execCtx, result, failure)
		return nil
	})
}

// failureEvent ends a task that its executor could not. Only the text of an *sdk.Error is
// meant for callers.
func (h *host) failureEvent(info sdk.TaskInfo, cause error) sdk.Event {
	text := "The agent failed while it ran the task."
	if public, ok := errors.AsType[*sdk.Error](cause); ok {
		text = public.Error()
	}
	h.DB.Logger().Warn("task failed", "task", string(info.TaskID), "error", cause)
	return &sdk.TaskStatusUpdateEvent{Status: sdk.TaskStatus{
		State: sdk.TaskStateFailed, Message: sdk.NewMessageForTask(sdk.MessageRoleAgent, info, sdk.NewTextPart(text)),
	}}
}
