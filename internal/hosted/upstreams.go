package hosted

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// at returns the host as it is for the tasks of a scope, with their executor and their kind of job.
// The executor is nil if this node does not have their upstream.
func (h *host) at(scope string) *host {
	name, _ := auth.UpstreamOf(scope)
	scoped := &host{Options: h.root.Options, root: h.root, job: runJob, scope: scope}
	if h.Upstreams == nil {
		return scoped
	}
	if upstream := h.Upstreams(name); upstream != nil || name != "" {
		scoped.Executor, scoped.Relays = upstream, true
	}
	if relay, ok := scoped.Executor.(interface{ UpstreamID() string }); ok {
		scoped.job = runJob + "/" + relay.UpstreamID() + scope
	}
	return scoped
}

// atJob is at for the scope that a kind of job ends with.
func (h *host) atJob(kind string) *host {
	_, name, _ := strings.Cut(kind, "@")
	return h.at(auth.UpstreamScope(name))
}

// runs reports whether this node has the executor of a kind of job now.
func (h *host) runs(kind string) bool {
	scoped := h.atJob(kind)
	return scoped.Executor != nil && (kind == runJob || kind == scoped.job)
}

// newIDs gives a message its new task's id, and a context if it needs one. Anonymous callers share an
// agent, so for them both are secrets, and a context that this server did not issue is replaced.
func (h *host) newIDs(ctx context.Context, caller *auth.Caller, message *sdk.Message) (newContext bool, err error) {
	message.TaskID = sdk.TaskID(db.NewID("tsk", caller.AgentID, h.DB.Now()))
	newContext = message.ContextID == ""
	if caller.Anonymous {
		message.TaskID += sdk.TaskID(strings.ToLower(rand.Text()))
		if !newContext {
			newContext, err = h.isUnknownContext(ctx, caller, message.ContextID)
		}
	}
	if newContext {
		message.ContextID = sdk.NewContextID()
	}
	return newContext, err
}

func (h *host) isUnknownContext(ctx context.Context, caller *auth.Caller, contextID string) (bool, error) {
	tasks, err := tasklog.Count(ctx, h.DB, tasklog.Query{AgentID: caller.AgentID, Scopes: []string{h.scope}, ContextID: contextID})
	if tasks > 0 || err != nil {
		return false, err
	}
	known, err := conversations.Read(ctx, h.DB, caller.AgentID, db.Digest(contextID)+h.scope) // A direct reply leaves no task.
	return known == nil, err
}

// Adopt stores a task that began at an upstream itself, with the note by which a run follows it. It
// is kept under id, and goes on showing the id that its caller knows.
type Adopt func(ctx context.Context, caller *auth.Caller, id string, task *sdk.Task, note []byte) error

func (h *host) adopt(ctx context.Context, caller *auth.Caller, id string, found *sdk.Task, note []byte) error {
	h = h.at(caller.Scope)
	first, err := tasklog.NewEntry(found.TaskInfo(), found, h.DB.Now())
	if err != nil {
		return err
	}
	state := found.Status.State
	var finished *tasklog.Task // It then counts only for its bytes.
	if state.Terminal() {
		finished = &tasklog.Task{State: state}
	}
	stored, err := h.Tasks.Admit(ctx, caller, finished)
	if err != nil {
		return err
	}
	defer stored()
	return h.DB.Update(ctx, caller.AgentID, func(tx *db.Tx) error {
		if err := caller.Exists(tx); err != nil || tasklog.Heads.Get(tx, id) != nil {
			return err
		}
		task := h.newTask(tx, id, found.ContextID)
		task.Alias = string(found.ID)
		task.Execution = tasklog.Execution{Note: note, Trace: tx.Trace(), Job: h.job, Running: !state.Terminal() && state != sdk.TaskStateInputRequired}
		if caller.User != nil {
			task.Execution.User = caller.User.Name
		}
		if task.Execution.Running {
			jobs.Schedule(tx, h.job, task.ID, tx.Now()) // It is taken over, as if its node had died.
		}
		if !state.Terminal() {
			h.scheduleExpiry(tx)
		}
		return h.publish(tx, task, []tasklog.Entry{first})
	})
}

// newTask returns the head of a task that the transaction is about to store.
func (h *host) newTask(tx *db.Tx, id, contextID string) *tasklog.Task {
	tasklog.NoteScope(tx, h.scope)
	tx.Fresh(tasklog.Heads.Name(id))
	task := &tasklog.Task{ID: id, ContextID: contextID, Kind: h.Profile().Name, Scope: h.scope}
	if relay, ok := h.Executor.(interface{ UpstreamName() string }); ok {
		task.Upstream = relay.UpstreamName()
	}
	return task
}

// IsNewContext reports whether the server made the task's contextId, and not its caller.
func (n *notes) IsNewContext() bool { return n.newContext.Load() }

// StoredID returns the id under which the task is stored.
func (n *notes) StoredID() string { return string(n.info.TaskID) }

// storedInfo is a task's ids as its notes need them, which is never its alias.
func storedInfo(task *tasklog.Task) sdk.TaskInfo {
	return sdk.TaskInfo{TaskID: sdk.TaskID(task.ID), ContextID: task.ContextID}
}

// shownInfo is the ids that the run's events have.
func (r *run) shownInfo() sdk.TaskInfo {
	return sdk.TaskInfo{TaskID: cmp.Or(sdk.TaskID(r.alias), r.notes.info.TaskID), ContextID: r.notes.info.ContextID}
}
