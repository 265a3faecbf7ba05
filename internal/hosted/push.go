package hosted

import (
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/push"
)

// publish stores events and queues them for each of the task's webhooks.
func (h *host) publish(tx *db.Tx, task *tasklog.Task, entries []tasklog.Entry) error {
	state, isNew := task.State, task.End == 0
	if err := task.AppendEntries(tx, entries); err != nil {
		return err
	}
	if task.State.Terminal() {
		task.Retire(tx)
	}
	if isNew {
		h.subscribe(tx, task)
	}
	if len(task.Webhooks) > 1 {
		names := make([]string, len(task.Webhooks))
		for i, hook := range task.Webhooks {
			names[i] = push.RecordName(hook.WebhookID)
		}
		tx.Prefetch(names...)
	}
	for _, hook := range task.Webhooks {
		h.Pusher.Enqueue(tx, hook.WebhookID, inTraceOf(task, h.choiceOf(tx, hook.WebhookID, hook.Legacy).pushes(entries, task.End.Segment(), state))...)
	}
	return nil
}

// slackOf returns how late a task's next chunk may be stored before a webhook could miss it.
func slackOf(tx *db.Tx, task *tasklog.Task) time.Duration {
	var slack time.Duration
	limit := mostSlack
	for _, hook := range task.Webhooks {
		if w := push.Get(tx, hook.WebhookID); w != nil {
			slack = min(limit, w.Lag(tx))
			limit = slack
		}
	}
	return slack
}

// subscribe gives a new task a webhook for each endpoint that wants all tasks, unless the
// task's own config has that very URL.
func (h *host) subscribe(tx *db.Tx, task *tasklog.Task) {
	for _, endpoint := range delivery.EndpointsOf(tx).All() {
		configured := func(hook tasklog.Hook) bool {
			w := push.Get(tx, hook.WebhookID)
			return w != nil && delivery.PlaceOf(w.URL) == endpoint.Place
		}
		if endpoint.AllTasks && !slices.ContainsFunc(task.Webhooks, configured) {
			w := push.Subscribe(tx, h.Profile(), task.ID, endpoint)
			w.Alias = task.Alias
			task.Webhooks = append(task.Webhooks, tasklog.Hook{ConfigID: w.ConfigID, WebhookID: w.ID})
		}
	}
}

// prepareConfig names a config that has no id after its URL, so that sending it again does not
// double the pushes.
func (h *host) prepareConfig(ctx context.Context, caller *auth.Caller, taskID, alias string, config *sdk.PushConfig) (*tasklog.PreparedConfig, error) {
	converted := tasklog.PushConfigOf(caller, taskID, config, "")
	converted.Alias = alias
	if converted.ConfigID == "" {
		converted.ConfigID = "cfg_" + db.Digest(strings.TrimSpace(config.URL))
	}
	return tasklog.PrepareConfig(ctx, h.Pusher, h.Profile(), converted)
}

// subscriptions counts the task's webhooks that endpoints made, also those that have ended with
// their endpoint. They take no config's room.
func subscriptions(tx *db.Tx, task *tasklog.Task) (count int) {
	if len(task.Webhooks) < MaxConfigs {
		return 0
	}
	for _, hook := range task.Webhooks {
		if w := push.Get(tx, hook.WebhookID); w == nil || w.MadeBy != "" {
			count++
		}
	}
	return count
}

// attach saves a config, and queues the present state if the task has one.
func (h *host) attach(tx *db.Tx, task *tasklog.Task, config *tasklog.PreparedConfig) (*push.Webhook, error) {
	w, fresh, err := task.Attach(tx, h.Pusher, config, MaxConfigs+subscriptions(tx, task))
	if err != nil || !fresh || !task.Visible() {
		return w, err
	}
	present, err := h.choiceOf(tx, w.ID, w.Legacy).present(task)
	h.Pusher.Enqueue(tx, w.ID, inTraceOf(task, present)...)
	return w, err
}

func (h *host) Configure(ctx context.Context, caller *auth.Caller, task *tasklog.Task, config *sdk.PushConfig) (w *push.Webhook, err error) {
	prepared, err := h.prepareConfig(ctx, caller, task.ID, task.Alias, config)
	if err != nil {
		return nil, err
	}
	err = h.DB.Update(ctx, caller.AgentID, func(tx *db.Tx) error {
		current := tasklog.Load(tx, task.ID)
		if current == nil {
			return apierr.TaskNotFound()
		}
		w, err = h.attach(tx, current, prepared)
		return err
	})
	if err != nil {
		return nil, err
	}
	return h.Pusher.Confirm(ctx, prepared.Draft, w)
}
