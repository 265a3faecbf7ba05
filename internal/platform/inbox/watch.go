package inbox

import (
	"cmp"
	"context"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/idempotency"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
)

const marker = "digit.watch"

// openings remember the message that made each task, by the token's id and the message's. Result
// is set if the task had no callback when retention last looked at it.
var openings = idempotency.Uses[bool]("watch", apierr.InvalidParams("message.messageId", "was used before with another message or configuration"))

// watchKind is the kind of task that follows its agent's inbox.
type watchKind struct{ *Inbox }

var _ a2a.Pulser = watchKind{}

func (k watchKind) Profile() *push.Profile { return k.profile }

func (k watchKind) Claims(caller *auth.Caller, message *sdk.Message) bool {
	if caller.User != nil {
		return false // not an agent of the registry, so it has no inbox
	}
	text, _ := message.Metadata[marker].(string)
	set, _ := message.Metadata[marker].(bool)
	return set || strings.EqualFold(strings.TrimSpace(text), "true")
}

func (k watchKind) Send(ctx context.Context, caller *auth.Caller, task *tasklog.Task, req *sdk.SendMessageRequest) (tasklog.Reply, error) {
	err := admit(caller, req)
	switch {
	case err != nil:
	case task == nil:
		task, err = k.open(ctx, caller, req)
	case req.Config.PushConfig != nil:
		_, err = k.Configure(ctx, caller, task, req.Config.PushConfig)
	}
	if err != nil {
		return tasklog.Reply{}, err
	}
	return tasklog.Reply{Task: task.Snapshot()}, nil
}

func admit(caller *auth.Caller, req *sdk.SendMessageRequest) error {
	if err := caller.Require(auth.Approved); err != nil {
		return err
	}
	switch blocking := req.Config == nil || !req.Config.ReturnImmediately; {
	case caller.Scope == "" || caller.Scope != caller.TokenID:
		return apierr.InvalidParams("message.metadata", "has %s, which belongs at the agent's own endpoint: send it to /a2a/%s", marker, caller.AgentID)
	case blocking && caller.Dialect == wire.V03:
		return apierr.InvalidParams("configuration.blocking", "must be false, because a watch task does not finish")
	case blocking:
		return apierr.InvalidParams("configuration.returnImmediately", "must be true, because a watch task does not finish")
	}
	return nil
}

// open returns the task that the message made, and makes it if this is the first time.
func (k watchKind) open(ctx context.Context, caller *auth.Caller, req *sdk.SendMessageRequest) (task *tasklog.Task, err error) {
	if strings.TrimSpace(req.Message.ID) == "" {
		return nil, apierr.InvalidParams("message.messageId", "is required")
	}
	asked := sdk.SendMessageRequest{Message: req.Message, Metadata: req.Metadata, Config: &sdk.SendMessageConfig{PushConfig: req.Config.PushConfig}}
	text, err := wire.V1.AppendSendRequest(nil, &asked)
	if err != nil {
		return nil, err
	}
	key := &idempotency.Key{ID: db.Digest(caller.TokenID + " " + req.Message.ID), Content: db.Digest(string(text))}
	err = k.Registry.Update(ctx, caller.AgentID, func(tx *db.Tx, agent *registry.Agent) (err error) {
		task, err = opened(tx, key)
		if task != nil || err != nil {
			return err
		}
		return k.requireDeclared(tx, agent)
	})
	if task != nil || err != nil {
		return task, err
	}
	stored, err := k.Tasks.Admit(ctx, caller, nil)
	if err != nil {
		return nil, err
	}
	defer stored()
	initial := k.newTask(caller, req.Message)
	var config *tasklog.PreparedConfig
	if req.Config.PushConfig != nil {
		if config, err = k.prepare(ctx, caller, string(initial.ID), req.Config.PushConfig); err != nil {
			return nil, err
		}
	}
	err = k.UpdateAs(ctx, caller.AgentID, caller.TokenID, func(tx *db.Tx) (err error) {
		task, err = opened(tx, key)
		if task != nil || err != nil {
			return err // the same request, sent twice at once, was quicker
		}
		if task, err = tasklog.Create(tx, k.Profile().Name, caller.Scope, initial); err != nil {
			return err
		}
		openings.Put(tx, key.ID, &idempotency.Use[bool]{Content: key.Content, Made: task.ID})
		jobs.Retire(tx, string(openings.Table), key.ID)
		if config != nil {
			_, err = k.attach(tx, task, config)
		}
		return err
	})
	return task, err
}

// opened returns the task that the same message made before. The key is free once that task is gone.
func opened(tx *db.Tx, key *idempotency.Key) (*tasklog.Task, error) {
	first, err := openings.First(tx, key)
	if first == nil || tasklog.Load(tx, first.Made) == nil {
		return nil, nil
	}
	return tasklog.Load(tx, first.Made), err
}

func (k watchKind) requireDeclared(tx *db.Tx, agent *registry.Agent) error {
	if facts := k.Reach.Facts(tx, agent); !facts.Has(A2APush) {
		return apierr.InvalidParams("message.metadata", `has %s, which needs a2a_push among your deliveryModes: PUT /v1/runtime {"deliveryModes":["a2a_push"]}`, marker)
	}
	return nil
}

func (k watchKind) newTask(caller *auth.Caller, message *sdk.Message) *sdk.Task {
	asked := *message
	asked.TaskID, asked.ContextID = sdk.TaskID(db.NewID("tsk", caller.AgentID, k.DB.Now())), cmp.Or(asked.ContextID, sdk.NewContextID())
	return &sdk.Task{ID: asked.TaskID, ContextID: asked.ContextID, Status: sdk.TaskStatus{State: sdk.TaskStateWorking}, History: []*sdk.Message{&asked}}
}

func (k watchKind) PulseTopic(task *tasklog.Task) string { return Topic(task.AgentID()) }

func (k watchKind) Pulse(ctx context.Context, task *tasklog.Task) (sdk.Event, uint64, error) {
	cursor, err := k.Cursor(ctx, task.AgentID())
	if err != nil {
		return nil, 0, err
	}
	if agent, err := k.Registry.Recheck(ctx, task.AgentID(), task.Scope); err != nil || agent.Paused {
		return nil, 0, err // A paused agent is told of no change until it is resumed.
	}
	return Update(task.TaskInfo(), cursor, k.DB.Now()), cursor, nil
}
