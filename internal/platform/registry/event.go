package registry

import (
	"encoding/json"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
)

// The events besides those of a decision, which are "registration." and the status.
const (
	TokenRevoked  = "token.revoked"
	ProofVerified = "proof.verified"
	ProofLapsed   = "proof.lapsed"
)

const decisionPrefix = "registration."

// Event is something to push to an agent's registration webhook.
type Event struct {
	Name string
	Data map[string]string
}

func decisionEvent(decision Status) Event { return Event{Name: decisionPrefix + string(decision)} }

// Announce queues an event for the registration webhook of the transaction's agent, if it has one.
func (r *Registry) Announce(tx *db.Tx, event Event) error {
	task := tasklog.Load(tx, registrationID(tx.Owner()))
	if task == nil || len(task.Webhooks) == 0 {
		return nil
	}
	hook := task.Webhooks[0]
	queued := push.Event{ID: push.NewEventID(tx, hook.WebhookID), Legacy: hook.Legacy}
	metadata := map[string]any{"event": event.Name, "eventId": queued.ID}
	if event.Data != nil {
		metadata["data"] = event.Data
	}
	whole, err := task.Brief()
	if err != nil {
		return err
	}
	whole.Metadata = metadata

	var body sdk.Event = whole
	dialect := wire.V1
	if strings.HasPrefix(event.Name, decisionPrefix) {
		queued.MergeKey, queued.Trace = decisionPrefix, task.Execution.Trace
	} else if !hook.Legacy {
		body = &sdk.TaskStatusUpdateEvent{TaskID: whole.ID, ContextID: whole.ContextID, Status: whole.Status, Metadata: metadata}
	}
	if hook.Legacy {
		dialect = wire.V03
	}
	if queued.Body, err = dialect.AppendEvent(nil, body); err != nil {
		return err
	}
	r.pusher.Enqueue(tx, hook.WebhookID, queued)
	return nil
}

func statusOf(task sdk.TaskInfoProvider, status Status) sdk.TaskStatus {
	state, text := sdk.TaskStateInputRequired, "The registration waits for the owner's approval."
	switch status {
	case Approved:
		state, text = sdk.TaskStateCompleted, "The registration is approved."
	case Declined:
		state, text = sdk.TaskStateRejected, "The owner declined the registration."
	case Expired:
		state, text = sdk.TaskStateCanceled, "The registration expired without approval."
	case Pending:
	}
	return sdk.TaskStatus{State: state, Message: sdk.NewMessageForTask(sdk.MessageRoleAgent, task, sdk.NewTextPart(text))}
}

func artifactOf(registration Registration) *sdk.Artifact {
	data, _ := json.Marshal(registration) // strings and a time always encode
	return &sdk.Artifact{ID: "registration", Name: "registration", Parts: sdk.ContentParts{sdk.NewDataPart(json.RawMessage(data))}}
}
