package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/push"
)

// Task is a task without its contents.
type Task struct {
	ID        string `json:"id"`
	AgentID   string `json:"agentId"`
	ContextID string `json:"contextId"`
	// Kind is "registration", "watch" or "hosted".
	Kind     string `json:"kind"`
	Upstream string `json:"upstream,omitempty"`
	// State is such as "working" or "input-required".
	State     string    `json:"state"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// TaskDetail is a task with its webhooks.
type TaskDetail struct {
	Task
	// Cancelable is set while the task is unfinished, unless it is a registration.
	Cancelable bool      `json:"cancelable"`
	Webhooks   []Webhook `json:"webhooks"`
	// JSON is the whole task, as A2A 1.0 answers it.
	JSON json.RawMessage `json:"task"`
}

// TaskFilter selects tasks. The zero value selects all.
type TaskFilter struct{ Agent, State, Upstream, Context string }

// TaskPage is a page of tasks. With several filters it can be short although more follow.
type TaskPage struct {
	Tasks         []Task `json:"tasks"`
	NextPageToken string `json:"nextPageToken"`
	// Incomplete is set after an upgrade, until the older tasks have been added to the list.
	Incomplete bool `json:"incomplete,omitempty"`
}

// AgentTaskPage is a page of one agent's tasks.
type AgentTaskPage struct {
	TaskPage
	TotalSize int64 `json:"totalSize"`
}

func stateName(state sdk.TaskState) string {
	return strings.ReplaceAll(tasklog.StateName(state), "_", "-")
}

// parseState takes a state as either version of A2A spells it.
func parseState(text string) (sdk.TaskState, error) {
	name := strings.NewReplacer("_", "-", " ", "-", "cancelled", "canceled").Replace(strings.TrimPrefix(cleanID(text), "task_state_"))
	states := tasklog.States()
	names := viewsOf(states, stateName)
	if i := slices.Index(names, name); i >= 0 {
		return states[i], nil
	}
	if name != "" {
		return "", apierr.Invalid("state", "must be one of %s", strings.Join(names, ", "))
	}
	return sdk.TaskStateUnspecified, nil
}

func taskView(task *tasklog.Task) Task {
	return Task{task.ID, task.AgentID(), task.ContextID, task.Kind, task.Upstream, stateName(task.State), db.TimeOf(task.Time)}
}

// Tasks lists tasks of all kinds, newest first. One agent's come most recently updated first.
func (s *Service) Tasks(ctx context.Context, filter TaskFilter, page Page) (TaskPage, error) {
	query, err := s.taskQuery(ctx, filter, page)
	if err != nil {
		return TaskPage{}, err
	}
	return s.searchTasks(ctx, query)
}

// AgentTasks lists and counts a registered agent's tasks.
func (s *Service) AgentTasks(ctx context.Context, agent string, page Page) (listed AgentTaskPage, err error) {
	if _, err := s.options.Registry.Get(ctx, agent); err != nil {
		return listed, err
	}
	query, err := s.taskQuery(ctx, TaskFilter{Agent: agent}, page)
	if err != nil {
		return listed, err
	}
	if listed.TaskPage, err = s.searchTasks(ctx, query); err != nil {
		return listed, err
	}
	listed.TotalSize, err = tasklog.Count(ctx, s.options.DB, query)
	return listed, err
}

func (s *Service) searchTasks(ctx context.Context, query tasklog.Query) (listed TaskPage, err error) {
	if query.AgentID == "" {
		if listed.Incomplete, err = tasklog.Backfilling(ctx, s.options.DB); err != nil {
			return listed, err
		}
	}
	tasks, next, err := tasklog.Search(ctx, s.options.DB, query)
	listed.Tasks, listed.NextPageToken = viewsOf(tasks, taskView), next
	return listed, err
}

func (s *Service) taskQuery(ctx context.Context, filter TaskFilter, page Page) (query tasklog.Query, err error) {
	query = tasklog.Query{Upstream: strings.TrimSpace(filter.Upstream), ContextID: strings.TrimSpace(filter.Context), PageToken: page.Token}
	if query.State, err = parseState(filter.State); err != nil {
		return query, err
	}
	if _, query.PageSize, err = page.open(); err != nil {
		return query, err
	}
	query.AgentID, err = agentFilter(filter.Agent)
	if err != nil || query.AgentID == "" {
		return query, err
	}
	query.Scopes, err = s.scopesOf(ctx, query.AgentID)
	return query, err
}

// scopesOf returns the scopes that an agent's tasks can have. A watch task's is the token that made it.
func (s *Service) scopesOf(ctx context.Context, agentID string) ([]string, error) {
	scopes, err := tasklog.HostedScopes(ctx, s.options.DB, agentID)
	if err != nil {
		return nil, err
	}
	agent, err := s.options.Registry.Get(ctx, agentID)
	if IsNotFound(err) {
		return scopes, nil // A caller that the library's user admits has tasks but no registration.
	} else if err != nil {
		return nil, err
	}
	tokens, err := s.options.Registry.Tokens(ctx, agent)
	for _, token := range tokens {
		scopes = append(scopes, token.ID)
	}
	return scopes, err
}

// Task returns any agent's task.
func (s *Service) Task(ctx context.Context, id string) (detail TaskDetail, err error) {
	snapshot, err := tasklog.Inspect(ctx, s.options.DB, cleanID(id))
	if err != nil {
		return detail, err
	}
	task := snapshot.Head()
	detail.Task, detail.Cancelable = taskView(task), !task.State.Terminal() && task.Kind != push.RegistrationProfile().Name
	if detail.JSON, err = snapshot.AppendJSON(nil, wire.V1); err != nil {
		return detail, err
	}
	webhooks, err := s.options.Pusher.Read(ctx, task.AgentID(), webhookIDs(task)...)
	if err != nil {
		return detail, err
	}
	webhooks = slices.DeleteFunc(webhooks, func(w *push.Webhook) bool { return w.TaskID != task.ID }) // Another task has taken it over.
	detail.Webhooks, err = s.webhookViews(ctx, webhooks...)
	return detail, err
}

func webhookIDs(task *tasklog.Task) []string {
	return viewsOf(task.Webhooks, func(hook tasklog.Hook) string { return hook.WebhookID })
}

// taskHead returns any agent's task without reading its log.
func (s *Service) taskHead(ctx context.Context, id string) (*tasklog.Task, error) {
	id = cleanID(id)
	if db.AgentOf(id) == "" {
		return nil, apierr.NotFound("task")
	}
	task, err := tasklog.Heads.Read(ctx, s.options.DB, db.AgentOf(id), id)
	if err == nil && !task.Visible() {
		return nil, apierr.NotFound("task")
	}
	return task, err
}

// CancelTask cancels a task as its caller would: the agent that runs it is told and may refuse,
// and its webhooks get the push. Canceling it again changes nothing.
func (s *Service) CancelTask(ctx context.Context, id string) (Task, error) {
	task, err := s.taskHead(ctx, id)
	if err != nil {
		return Task{}, err
	}
	if task.State == sdk.TaskStateCanceled {
		return taskView(task), nil
	}
	caller := &auth.Caller{AgentID: task.AgentID(), Scope: task.Scope}
	if task.Execution.User != "" {
		caller.User = a2asrv.NewAuthenticatedUser(task.Execution.User, nil)
	}
	canceled, err := s.options.Tasks.CancelTask(ctx, caller, &sdk.CancelTaskRequest{ID: sdk.TaskID(task.ID)})
	if err != nil {
		return Task{}, err
	}
	return taskView(canceled.Head()), nil
}

func (s *Service) listTasks(r *http.Request, page Page) (TaskPage, error) {
	filter := TaskFilter{param(r, "agent", "agentid"), param(r, "state", "status"), param(r, "upstream"), param(r, "context", "contextid")}
	return s.Tasks(r.Context(), filter, page)
}

func (s *Service) listAgentTasks(r *http.Request, page Page) (AgentTaskPage, error) {
	return s.AgentTasks(r.Context(), r.PathValue("id"), page)
}
