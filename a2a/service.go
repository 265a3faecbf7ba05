// Package a2a is the task service, and what an executor may ask of it. A task's event and the duty
// to push it are one commit, and no answer, stream or webhook shows an event before that commit is
// durable.
//
// An executor needs none of this package. With [Resumer] its tasks survive a restart, and
// [NotesFrom] gives it durable storage for each task and conversation.
//
// The [Service] reads, lists and streams all tasks alike, and hands changes to the task's [Kind].
package a2a

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/push"
)

// Options are what a [Service] works with.
type Options struct {
	DB      *db.DB
	Jobs    *jobs.Scheduler
	Pusher  *push.Pusher
	Limiter *limits.Limiter
	// Greeting answers a message that no kind claims.
	Greeting string
}

// Service implements A2A's methods. Its errors wrap the SDK's, or are the store's.
type Service struct {
	db      *db.DB
	pusher  *push.Pusher
	options Options
	kinds   []Kind
}

// New returns a service that knows no kind of task yet.
func New(options Options) *Service {
	options.Jobs.OnRetiredInSteps(string(tasklog.Heads), tasklog.RemoveRetired)
	return &Service{db: options.DB, pusher: options.Pusher, options: options}
}

// Register adds a kind, and its profile to the pusher. Kinds are asked to claim a message in
// the order of registering. Call it before the DB runs.
func (s *Service) Register(kind Kind) {
	s.kinds = append(s.kinds, kind)
	s.pusher.Register(kind.Profile())
}

func (s *Service) kindOf(task *tasklog.Task) (Kind, error) {
	i := slices.IndexFunc(s.kinds, func(kind Kind) bool { return kind.Profile().Name == task.Kind })
	if i < 0 {
		return nil, sdk.NewError(sdk.ErrUnsupportedOperation, "this server does not run "+task.Kind+" tasks")
	}
	return s.kinds[i], nil
}

// SendMessage hands a message to the kind of task that it names, or that claims it.
func (s *Service) SendMessage(ctx context.Context, caller *auth.Caller, req *sdk.SendMessageRequest) (tasklog.Reply, error) {
	reply, err := s.send(ctx, caller, req)
	if err != nil || reply.Task == nil {
		return reply, err
	}
	if req.Config != nil {
		reply.Task.View.HistoryLength = req.Config.HistoryLength
	}
	return reply, s.complete(ctx, caller, reply.Task)
}

func (s *Service) send(ctx context.Context, caller *auth.Caller, req *sdk.SendMessageRequest) (tasklog.Reply, error) {
	message := req.Message
	if message == nil {
		return tasklog.Reply{}, apierr.InvalidParams("message", "is required")
	}
	if err := caller.CheckTenant(req.Tenant); err != nil {
		return tasklog.Reply{}, err
	}
	if len(message.ContextID) > tasklog.MaxIDLength {
		return tasklog.Reply{}, apierr.InvalidParams("message.contextId", "is longer than %d bytes", tasklog.MaxIDLength)
	}
	if message.TaskID == "" {
		for _, kind := range s.kinds {
			if kind.Claims(caller, message) {
				return kind.Send(ctx, caller, nil, req)
			}
		}
		if err := caller.Require(auth.ReadOnly); err != nil {
			return tasklog.Reply{}, err
		}
		greeting := sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart(s.options.Greeting))
		greeting.ContextID = cmp.Or(message.ContextID, sdk.NewContextID())
		return tasklog.ReplyWith(greeting), nil
	}

	task, err := tasklog.Find(ctx, s.db, caller, message.TaskID)
	if err != nil {
		return tasklog.Reply{}, err
	}
	if message.ContextID != "" && message.ContextID != task.ContextID {
		return tasklog.Reply{}, apierr.InvalidParams("message.contextId", "is not the context of the task that taskId names")
	}
	kind, err := s.kindOf(task)
	if err != nil {
		return tasklog.Reply{}, err
	}
	if task.State.Terminal() {
		if repeater, ok := kind.(repeater); ok {
			if reply, repeated, err := repeater.Repeat(ctx, caller, req); repeated || err != nil {
				return reply, err // the message that finished the task, sent again
			}
		}
		return tasklog.Reply{}, tasklog.ErrFinished(sdk.ErrUnsupportedOperation, task, "takes no more messages")
	}
	return kind.Send(ctx, caller, task, req)
}

// find returns the task that a request names, if the caller may see it.
func (s *Service) find(ctx context.Context, caller *auth.Caller, tenant string, id sdk.TaskID) (*tasklog.Task, error) {
	if err := caller.CheckTenant(tenant); err != nil {
		return nil, err
	}
	return tasklog.Find(ctx, s.db, caller, id)
}

func (s *Service) complete(ctx context.Context, caller *auth.Caller, snapshot *tasklog.Snapshot) error {
	return snapshot.CompleteFor(ctx, s.db, caller, 1<<20)
}

// ListTasks returns a page of the caller's tasks, most recently updated first.
func (s *Service) ListTasks(ctx context.Context, caller *auth.Caller, req *sdk.ListTasksRequest) (*tasklog.Page, error) {
	if err := caller.CheckTenant(req.Tenant); err != nil {
		return nil, err
	}
	if caller.Anonymous {
		return &tasklog.Page{PageSize: req.PageSize}, nil // Strangers share its agent.
	}
	return tasklog.List(ctx, s.db, caller, req)
}

// GetTask returns a task.
func (s *Service) GetTask(ctx context.Context, caller *auth.Caller, req *sdk.GetTaskRequest) (*tasklog.Snapshot, error) {
	task, err := s.find(ctx, caller, req.Tenant, req.ID)
	if err != nil {
		return nil, err
	}
	snapshot := task.Snapshot()
	snapshot.View.HistoryLength = req.HistoryLength
	return snapshot, s.complete(ctx, caller, snapshot)
}

// CancelTask cancels a task and returns it.
func (s *Service) CancelTask(ctx context.Context, caller *auth.Caller, req *sdk.CancelTaskRequest) (*tasklog.Snapshot, error) {
	task, err := s.find(ctx, caller, req.Tenant, req.ID)
	if err != nil {
		return nil, err
	}
	if task.State.Terminal() {
		return nil, tasklog.ErrNotCancelable(task)
	}
	kind, err := s.kindOf(task)
	if err != nil {
		return nil, err
	}
	if err := kind.Cancel(ctx, caller, task, req); err != nil {
		return nil, err
	}
	return s.GetTask(ctx, caller, &sdk.GetTaskRequest{ID: req.ID})
}
