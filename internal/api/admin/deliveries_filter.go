package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/delivery"
	"github.com/a2apush/a2apush/internal/deliverylog"
	"github.com/a2apush/a2apush/internal/platform/registry"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// Filter selects attempts or events, in the words that people type. The zero value selects all.
type Filter struct {
	// Agent is an id, an address or a name.
	Agent   string `json:"agent,omitempty"`
	Task    string `json:"task,omitempty"`
	Webhook string `json:"webhook,omitempty"`
	// Since is included and Until is not. Each is RFC 3339, a date with or without a time in UTC,
	// or how long ago, such as 90m or "2 days ago".
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
}

// selection checks a filter. What it names has to exist, or to have left something in the log.
func (s *Service) selection(ctx context.Context, filter Filter) (selected delivery.Selection, err error) {
	selected.Task, selected.Webhook = cleanID(Unquoted(filter.Task)), cleanID(Unquoted(filter.Webhook))
	selected.Agent, err = s.agentNamed(ctx, filter.Agent)
	if err != nil {
		return selected, err
	}
	selected.Agent = cmp.Or(selected.Agent, db.AgentOf(selected.Task), db.AgentOf(selected.Webhook))
	if strings.TrimSpace(filter.Task) != "" {
		selected.TaskWebhooks, err = s.webhooksOfTask(ctx, selected.Agent, selected.Task)
		if err != nil {
			return selected, err
		}
	}
	if strings.TrimSpace(filter.Webhook) != "" {
		if err := s.knownWebhook(ctx, selected.Agent, selected.Webhook); err != nil {
			return selected, err
		}
	}
	selected.Since, err = parseTime("since", filter.Since, s.now())
	if err != nil {
		return selected, err
	}
	selected.Until, err = parseTime("until", filter.Until, s.now())
	if err == nil && !selected.Until.IsZero() && selected.Until.Before(selected.Since) {
		err = apierr.Invalid("until", "is before since")
	}
	return selected, err
}

func (s *Service) webhooksOfTask(ctx context.Context, agentID, taskID string) ([]string, error) {
	if agentID == "" || db.AgentOf(taskID) != agentID {
		return nil, apierr.NotFound("task")
	}
	task, err := tasklog.Heads.Read(ctx, s.options.DB, agentID, taskID)
	if err != nil {
		return nil, err
	}
	if task == nil {
		return nil, s.logged(ctx, delivery.Selection{Agent: agentID, Task: taskID}, "task")
	}
	return webhookIDs(task), nil
}

func (s *Service) knownWebhook(ctx context.Context, agentID, webhookID string) error {
	if agentID == "" || !strings.HasPrefix(webhookID, db.IDPrefix("whk", agentID)) {
		return apierr.NotFound("webhook")
	}
	if present, err := s.options.Pusher.Read(ctx, agentID, webhookID); err != nil || len(present) > 0 {
		return err
	}
	if letters, _, err := s.options.Pusher.DeadLettersOf(ctx, webhookID, delivery.Query{Limit: 1}); err != nil || len(letters) > 0 {
		return err
	}
	return s.logged(ctx, delivery.Selection{Agent: agentID, Webhook: webhookID}, "webhook")
}

// logged refuses something that is gone, unless the log has an attempt of it.
func (s *Service) logged(ctx context.Context, selection delivery.Selection, what string) error {
	entries, _, err := s.options.Pusher.Deliveries(ctx, selection, deliverylog.Query{Limit: 1})
	if err == nil && len(entries) == 0 {
		return apierr.NotFound(what)
	}
	return err
}

// knownSince returns a time before which an agent can have had no event, and refuses an id that
// names no agent. Format 1 kept the tasks of a caller that did not register, but no record of it.
func (s *Service) knownSince(ctx context.Context, agentID string) (time.Time, error) {
	agent, err := s.options.Registry.Get(ctx, agentID)
	if err == nil {
		if _, err := s.taskHead(ctx, agent.RegistrationID()); !IsNotFound(err) {
			return db.TimeOf(agent.CreatedAt), err
		}
		return time.Time{}, nil
	}
	if !IsNotFound(err) {
		return time.Time{}, err
	}
	tasks, listErr := s.Tasks(ctx, TaskFilter{Agent: agentID}, Page{Size: 1})
	if listErr != nil || len(tasks.Tasks) > 0 {
		return time.Time{}, listErr
	}
	return time.Time{}, err
}

// agentNamed returns the id of the one agent with this id, address or name, or "" for no text.
func (s *Service) agentNamed(ctx context.Context, text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	if id := registry.AgentID(Unquoted(text)); id != "" {
		if _, err := s.knownSince(ctx, id); !IsNotFound(err) {
			return id, err
		}
	}
	var ids []string
	for after, name := "", fold(text); ; {
		agents, next, err := s.options.Registry.List(ctx, "", after, searchedRecords)
		if err != nil {
			return "", err
		}
		for _, agent := range agents {
			if fold(agent.Name) == name {
				ids = append(ids, agent.ID)
			}
		}
		if next == "" {
			break
		}
		after = next
	}
	switch len(ids) {
	case 0:
		return "", apierr.NotFound("agent")
	case 1:
		return ids[0], nil
	}
	return "", apierr.Invalid("agent", "is the name of %d agents, so give an id, such as %s", len(ids), strings.Join(ids[:min(len(ids), 5)], " or "))
}
