package registry

import (
	"context"
	"encoding/json"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
)

// RegisterSkill is the skill that makes a registration task.
const RegisterSkill = "register_agent"

// maxRegistrationMessage is small because anyone may send one, and it is stored.
const maxRegistrationMessage = 16 << 10

// Skills are the skills besides [RegisterSkill]. Their results are direct messages.
type Skills interface {
	// Has reports whether a message that names this skill is meant for the registry.
	Has(skill string) bool
	// Call runs a skill and returns its answer, a JSON object.
	Call(ctx context.Context, caller *auth.Caller, skill string, arguments json.RawMessage) (json.RawMessage, error)
}

// SkillName returns a skill's name as it is listed, however its case and hyphens were typed.
func SkillName(given string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(given)), "-", "_")
}

// Offer makes skills available over A2A. Call it before serving.
func (r *Registry) Offer(skills Skills) { r.kind.skills = skills }

type registrationKind struct {
	*Registry
	profile *push.Profile
	skills  Skills
}

func (k *registrationKind) Profile() *push.Profile { return k.profile }

// skillOf returns the registry's skill that a message names in a data part, and that part.
func (k *registrationKind) skillOf(message *sdk.Message) (skill string, data any) {
	for _, part := range message.Parts {
		data = part.Data()
		skill = SkillName(wire.Member(data, "skill"))
		if skill == RegisterSkill || skill != "" && k.skills != nil && k.skills.Has(skill) {
			return skill, data
		}
	}
	return "", nil
}

func (k *registrationKind) Claims(caller *auth.Caller, message *sdk.Message) bool {
	skill, _ := k.skillOf(message)
	enrolled := caller.AgentID != "" && caller.TokenID == "" && !caller.Anonymous
	return skill != "" && caller.Scope == "" && !k.options.Closed && !enrolled
}

func (k *registrationKind) Send(ctx context.Context, caller *auth.Caller, task *tasklog.Task, req *sdk.SendMessageRequest) (tasklog.Reply, error) {
	var config *sdk.PushConfig
	if req.Config != nil {
		config = req.Config.PushConfig
	}
	if task != nil && config != nil {
		if err := caller.Require(auth.Pending); err != nil {
			return tasklog.Reply{}, err
		}
		if _, err := k.Configure(ctx, caller, task, config); err != nil {
			return tasklog.Reply{}, err
		}
	}
	skill, data := k.skillOf(req.Message)
	if task != nil && (skill == "" || skill == RegisterSkill) {
		return tasklog.Reply{Task: task.Snapshot()}, nil // only the operator can give the input that it waits for
	}
	arguments, err := json.Marshal(data)
	if err != nil {
		return tasklog.Reply{}, err
	}
	if skill == RegisterSkill {
		return k.registerBySkill(ctx, arguments, origin{caller, req.Message, config})
	}
	answer, err := k.skills.Call(ctx, caller, skill, arguments)
	if err != nil {
		return tasklog.Reply{}, err
	}
	reply := sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewDataPart(answer))
	reply.ContextID = req.Message.ContextID
	if reply.ContextID == "" {
		reply.ContextID = sdk.NewContextID()
	}
	return tasklog.ReplyWith(reply), nil
}

func (k *registrationKind) registerBySkill(ctx context.Context, arguments []byte, from origin) (tasklog.Reply, error) {
	if encoded, err := json.Marshal(from.message); err != nil || len(encoded) > maxRegistrationMessage {
		return tasklog.Reply{}, apierr.InvalidParams("message", "is larger than the %d bytes that a registration takes", maxRegistrationMessage)
	}
	application, err := httpapi.Decode[Application](arguments)
	if err != nil {
		return tasklog.Reply{}, err
	}
	made, err := k.register(ctx, application, from)
	if err != nil {
		return tasklog.Reply{}, err
	}
	task, err := made.task.Brief()
	if err != nil {
		return tasklog.Reply{}, err
	}
	task.Artifacts = []*sdk.Artifact{artifactOf(made.Registration)} // with the token, which is never stored
	return tasklog.ReplyWith(task), nil
}

func (k *registrationKind) Cancel(context.Context, *auth.Caller, *tasklog.Task, *sdk.CancelTaskRequest) error {
	return sdk.NewError(sdk.ErrTaskNotCancelable, "a registration cannot be canceled: the owner decides it, or it expires")
}

func (k *registrationKind) Configure(ctx context.Context, caller *auth.Caller, task *tasklog.Task, config *sdk.PushConfig) (w *push.Webhook, err error) {
	agent, err := k.Get(ctx, caller.AgentID)
	if err != nil {
		return nil, err
	}
	prepared, err := k.prepare(ctx, caller, agent, config)
	if err != nil {
		return nil, err
	}
	err = k.Update(ctx, caller.AgentID, func(tx *db.Tx, agent *Agent) (err error) {
		current := tasklog.Load(tx, task.ID)
		if current == nil {
			return errNoAgent()
		}
		w, err = k.attach(tx, agent, current, prepared)
		return err
	})
	if err != nil {
		return nil, err
	}
	return k.pusher.Confirm(ctx, prepared.Draft, w)
}

func (k *registrationKind) prepare(ctx context.Context, caller *auth.Caller, agent *Agent, config *sdk.PushConfig) (*tasklog.PreparedConfig, error) {
	converted := tasklog.PushConfigOf(caller, agent.RegistrationID(), config, "default")
	host, err := k.pusher.Check(k.profile, converted)
	if err != nil {
		return nil, tasklog.ConfigRefusal(err)
	}
	if !agent.Owns(host) {
		return nil, apierr.InvalidParams("url", "has the host %s, which is not that of your card_url or mcp_url, and no verified proof covers it", host)
	}
	return tasklog.PrepareConfig(ctx, k.pusher, k.profile, converted)
}

// attach saves the config. One that is late, or that missed the decision, is first told of it.
func (k *registrationKind) attach(tx *db.Tx, agent *Agent, task *tasklog.Task, config *tasklog.PreparedConfig) (*push.Webhook, error) {
	w, fresh, err := task.Attach(tx, k.pusher, config, 1)
	if err != nil || agent.Status == Pending || w.Holds(decisionPrefix) {
		return w, err
	}
	if missed := w.LastSuccess < agent.DecidedAt && w.LastDeadLetter >= agent.DecidedAt; !fresh && !missed {
		return w, nil
	}
	return w, k.Announce(tx, decisionEvent(agent.Status))
}
