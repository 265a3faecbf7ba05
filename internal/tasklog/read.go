package tasklog

import (
	"context"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

// PollEvery is how often a waiter looks at its task without having had a hint.
const PollEvery = 2 * time.Second

// Find returns a task if the caller may see it. Someone else's looks like a missing one.
func Find(ctx context.Context, database *db.DB, caller *auth.Caller, id sdk.TaskID) (*Task, error) {
	if err := caller.Require(auth.ReadOnly); err != nil {
		return nil, err
	}
	name := strings.ToLower(strings.TrimSpace(string(id)))
	if caller.Lookup != nil && db.AgentOf(name) != caller.AgentID {
		var err error
		if name, err = caller.Lookup(ctx, id); err != nil {
			return nil, err
		}
	}
	if len(name) > MaxIDLength || db.AgentOf(name) != caller.AgentID {
		return nil, apierr.TaskNotFound()
	}
	task, err := read(ctx, database, name)
	if err == nil && task.Scope != caller.Scope {
		return nil, apierr.TaskNotFound()
	}
	return task, err
}

// Inspect returns any agent's task by its id alone, for the operator.
func Inspect(ctx context.Context, database *db.DB, id string) (*Snapshot, error) {
	task, err := read(ctx, database, id)
	if err != nil {
		return nil, err
	}
	snapshot := task.Snapshot()
	return snapshot, snapshot.Complete(ctx, database)
}

func read(ctx context.Context, database *db.DB, id string) (*Task, error) {
	agentID := db.AgentOf(id)
	if agentID == "" {
		return nil, apierr.TaskNotFound()
	}
	task, err := Heads.Read(ctx, database, agentID, id)
	if err == nil && !task.Visible() {
		return nil, apierr.TaskNotFound()
	}
	return task, err
}

// Watch shows look the task's head, which may be nil, now and after every change, until look is
// done or the caller's token is no longer good. A notice on one of moreTopics counts as a change.
func Watch(ctx context.Context, database *db.DB, caller *auth.Caller, id string, look func(*Task) (done bool, err error), moreTopics ...string) error {
	changed, stop := database.Signal(append(moreTopics, Topic(id))...)
	defer stop()
	poll := time.NewTicker(PollEvery)
	defer poll.Stop()
	for {
		task, err := Heads.Read(ctx, database, db.AgentOf(id), id)
		if err == nil && caller.Recheck != nil {
			err = caller.Recheck(ctx)
		}
		if err != nil {
			return err
		}
		if done, err := look(task); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-poll.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-database.Stopping():
			return ErrStopping
		}
		limits.YieldAmongStreams(ctx)
	}
}
