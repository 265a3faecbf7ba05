package main

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/a2apush/a2apush/cmd/internal/terminal"
	"github.com/a2apush/a2apush/internal/api/admin"
)

type tasksCommand struct {
	adminFlags
	List   listTasks      `cmd:"" default:"withargs" aliases:"ls" help:"List tasks, newest first."`
	Show   showTask       `cmd:"" aliases:"get" help:"Show a task and its webhooks."`
	Events listTaskEvents `cmd:"" help:"List what has happened to a task, and its pushes, oldest first."`
	Cancel cancelTasks    `cmd:"" help:"Cancel tasks, as their callers would."`
}

type listTasks struct {
	listFlags
	Agent string `help:"Only this agent's, named by id or address."`
	State string `help:"Only those in this state, such as working or failed."`
	// A2APUSH_UPSTREAM is the server's own setting, and must not filter the list.
	Upstream string `placeholder:"NAME" env:"A2APUSH_TASKS_UPSTREAM" help:"Only those that this upstream runs."`
	Context  string `placeholder:"ID" help:"Only those with this contextId."`
}

func (c *listTasks) Run(ctx context.Context, o operator) error {
	query := url.Values{"agent": {c.Agent}, "state": {c.State}, "upstream": {c.Upstream}, "context": {c.Context}}
	return printTasks(ctx, o, c.listFlags, query, "tasks")
}

func printTasks(ctx context.Context, o operator, flags listFlags, query url.Values, path ...string) error {
	incomplete := false
	err := list[admin.TaskPage, admin.Task]{
		"tasks", func(page admin.TaskPage) ([]admin.Task, string) {
			incomplete = incomplete || page.Incomplete
			return page.Tasks, page.NextPageToken
		},
		func(tasks []admin.Task) {
			table(tasks, func(t admin.Task) []string {
				return []string{t.ID, t.Kind, t.State, terminal.Time(&t.UpdatedAt), t.AgentID, t.Upstream}
			}, "TASK", "KIND", "STATE", "UPDATED", "AGENT", "UPSTREAM")
		},
	}.print(ctx, o, flags, query, path...)
	if incomplete {
		terminal.Line(os.Stderr, "Tasks from before the upgrade are still being added to this list.")
	}
	return err
}

type taskArgument struct {
	Task string `arg:"" help:"The task's id."`
}

type showTask struct{ taskArgument }

func (c *showTask) Run(ctx context.Context, o operator) error {
	return get(ctx, o, printTask, "tasks", c.Task)
}

type listTaskEvents struct {
	taskArgument
	listFlags
}

func (c *listTaskEvents) Run(ctx context.Context, o operator) error {
	var recordedSince time.Time
	err := list[admin.TaskEventPage, admin.TaskEvent]{
		"events", func(page admin.TaskEventPage) ([]admin.TaskEvent, string) {
			recordedSince = cmp.Or(recordedSince, page.RecordedSince)
			return page.Events, page.NextPageToken
		},
		func(events []admin.TaskEvent) {
			table(events, func(e admin.TaskEvent) []string {
				return []string{terminal.Time(&e.At), strings.TrimSpace(e.Kind + " " + e.Artifact), e.State, e.Role, pushesLine(e), e.Summary}
			}, "AT", "EVENT", "STATE", "FROM", "PUSH", "TEXT")
			sayRecordedSince(recordedSince)
		},
	}.print(ctx, o, c.listFlags, url.Values{}, "tasks", c.Task, "events")
	if err != nil || o.json {
		return err
	}
	return filterFlags{Task: c.Task}.printUndelivered(ctx, o, "")
}

type cancelTasks struct{ ids }

func (c *cancelTasks) Run(ctx context.Context, o operator) error {
	return c.each(func(id string) error {
		return post(ctx, o, func(t admin.Task) { say("%s is %s", t.ID, t.State) }, "tasks", id, "cancel")
	})
}

// pushesLine says how the latest attempt at each webhook went.
func pushesLine(event admin.TaskEvent) string {
	if event.NotRecorded {
		return "not recorded"
	}
	latest := map[string]admin.Delivery{}
	for _, push := range event.Pushes {
		latest[push.WebhookID] = push
	}
	var lines []string
	for _, webhook := range slices.Sorted(maps.Keys(latest)) {
		lines = append(lines, resultOf(latest[webhook])+" at "+terminal.Time(new(latest[webhook].At)))
	}
	return strings.Join(lines, ", ")
}
