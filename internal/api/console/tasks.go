package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/a2apush/a2apush/internal/api/admin"
	"github.com/a2apush/a2apush/internal/tasklog"
)

func (c *Console) taskList(ctx context.Context, filter admin.TaskFilter, found admin.TaskPage) (list[admin.Task], error) {
	return listOf(ctx, c, filter.Agent, found.Tasks, func(task admin.Task) string { return task.AgentID })
}

func (c *Console) glimpseTasks(ctx context.Context, filter admin.TaskFilter) (l list[admin.Task], err error) {
	found, err := c.admin.Tasks(ctx, filter, admin.Page{Size: glimpseSize})
	if err != nil {
		return l, err
	}
	l, err = c.taskList(ctx, filter, found)
	l.pager = moreAt("/tasks", url.Values{"agent": {filter.Agent}, "context": {filter.Context}}, found.NextPageToken)
	return l, err
}

type tasksPage struct {
	List       list[admin.Task]
	Filter     admin.TaskFilter
	Incomplete bool
	// Limits are the filters in use other than the state, each with the address that lifts it.
	Limits []limit
}

type limit struct{ Name, Value, Lift string }

func (c *Console) tasks(r *request) (page tasksPage, err error) {
	page.Filter = admin.TaskFilter{Agent: r.FormValue("agent"), State: r.FormValue("state"), Upstream: r.FormValue("upstream"), Context: r.FormValue("context")}
	found, err := c.admin.Tasks(r.Context(), page.Filter, r.page())
	if err != nil {
		return page, err
	}
	if page.List, err = c.taskList(r.Context(), page.Filter, found); err != nil {
		return page, err
	}
	choices := []choice{{"", "All"}}
	for _, state := range tasklog.States() {
		name := tasklog.StateName(state)
		choices = append(choices, choice{name, capitalized(words(name))})
	}
	page.Incomplete, page.List.Tabs = found.Incomplete, r.tabs("state", choices...)
	for _, name := range []string{"agent", "upstream", "context"} {
		if value := r.FormValue(name); value != "" {
			page.Limits = append(page.Limits, limit{name, value, r.filtered(name, "")})
		}
	}
	page.List.pager, err = r.pager(len(found.Tasks), found.NextPageToken)
	return page, err
}

type taskPage struct {
	Task       admin.TaskDetail
	Agent      agentName
	Webhooks   list[webhook]
	Events     []taskEvent
	Deliveries deliveryList
	Pager      pager
}

// taskEvent is an entry of a task's timeline, with only the latest of its pushes.
type taskEvent struct {
	admin.TaskEvent
	EarlierPushes int64
}

func taskEventOf(event admin.TaskEvent) taskEvent {
	const mostPushes = 3
	earlier := max(len(event.Pushes)-mostPushes, 0)
	event.Pushes = event.Pushes[earlier:]
	return taskEvent{event, int64(earlier)}
}

// Live reports whether the page can still change by itself.
func (p taskPage) Live() bool {
	ended := slices.Contains([]string{"completed", "canceled", "failed", "rejected"}, p.Task.State)
	return !ended || slices.ContainsFunc(p.Task.Webhooks, func(w admin.Webhook) bool { return w.Waiting > 0 })
}

func (c *Console) task(r *request) (page taskPage, err error) {
	if page.Task, err = c.admin.Task(r.Context(), r.PathValue("id")); err != nil {
		return page, err
	}
	if page.Webhooks, err = c.webhookList(r.Context(), page.Task.AgentID, page.Task.Webhooks); err != nil {
		return page, err
	}
	events, err := c.admin.TaskEvents(r.Context(), page.Task.ID, r.page())
	if err != nil {
		return page, err
	}
	if page.Deliveries, err = c.glimpseDeliveries(r.Context(), admin.Filter{Task: page.Task.ID}); err != nil {
		return page, err
	}
	page.Agent = page.Webhooks.Agent
	for _, event := range events.Events {
		page.Events = append(page.Events, taskEventOf(event))
	}
	page.Pager, err = r.pager(len(events.Events), events.NextPageToken)
	return page, err
}

// downloadTask serves the whole of a task that may be too long for its page.
func (c *Console) downloadTask(w http.ResponseWriter, r *request) error {
	task, err := c.admin.Task(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Disposition", `attachment; filename="`+task.ID+`.json"`)
	_, _ = w.Write(task.JSON) // A browser that has gone is not the page's error.
	return nil
}
