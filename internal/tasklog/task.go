// Package tasklog stores tasks. A task is a head and a log. The log only grows, by one segment for
// each commit; the head holds what its events add up to, for as long as that is small. A
// [Snapshot] is a task at one position of its log.
package tasklog

import (
	"cmp"
	"slices"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tracing"
)

const (
	// Heads holds each task's head, visible or not.
	Heads = db.Table[Task]("task")

	// MaxIDLength limits the ids that callers choose, in bytes.
	MaxIDLength = 256
)

// Task is a task's stored head. Its events are in a log that only grows; the head holds what
// they add up to, for as long as that is small.
type Task struct {
	ID        string        `cbor:"1,keyasint"`
	ContextID string        `cbor:"2,keyasint"`
	Kind      string        `cbor:"3,keyasint"`
	Scope     string        `cbor:"4,keyasint,omitempty"`
	State     sdk.TaskState `cbor:"5,keyasint,omitempty"`
	// Time is the status timestamp in Unix milliseconds.
	Time     int64    `cbor:"6,keyasint,omitempty"`
	Summary  summary  `cbor:"7,keyasint"`
	End      Position `cbor:"8,keyasint,omitempty"` // of the log; zero until the first event
	Webhooks []Hook   `cbor:"9,keyasint,omitempty"`

	// Retired is when its retention began. Expired hides it after that, while its log is
	// kept for events that are still undelivered.
	Retired int64 `cbor:"10,keyasint,omitempty"`
	Expired bool  `cbor:"11,keyasint,omitempty"`

	// Alias is the id that callers are shown, for a task that began at its upstream under that id.
	Alias string `cbor:"77,keyasint,omitempty"`

	Execution Execution `cbor:"12,keyasint,omitzero"`
	// Upstream names the upstream that runs the task. It is set before the first event.
	Upstream string `cbor:"13,keyasint,omitempty"`

	// Stored is when its last event was, by our clock, in Unix milliseconds. Format 1 has none.
	Stored int64 `cbor:"20,keyasint,omitempty"`
	// OpeningPieces counts the records that hold a large [Execution.Opening].
	OpeningPieces int `cbor:"30,keyasint,omitempty"`
	// LastLarge is the last segment that is not small.
	LastLarge uint64 `cbor:"21,keyasint,omitempty"`
	// Founder is set, before the first event, if this server made the context's id for this task.
	Founder bool `cbor:"22,keyasint,omitempty"`

	Checkpoints stack `cbor:"23,keyasint,omitzero"`
}

// Execution is what a hosted task's head knows of the executor's work.
type Execution struct {
	// Token names the latest run, which alone may add its events, and Commits counts that
	// run's commits, so that one whose answer was lost is not applied twice.
	Token   uint64 `cbor:"1,keyasint,omitempty"`
	Commits uint64 `cbor:"2,keyasint,omitempty"`
	Running bool   `cbor:"3,keyasint,omitempty"`
	// Opening is the caller's message, until the executor's first event puts it in the log.
	Opening []byte `cbor:"4,keyasint,omitempty"`
	Note    []byte `cbor:"5,keyasint,omitempty"`
	// User is the caller's name, where that is not the agent id.
	User string `cbor:"6,keyasint,omitempty"`
	// Canceling is set once the executor has been asked to cancel, unless it refused.
	Canceling bool `cbor:"7,keyasint,omitempty"`
	// Job is the kind of the run's job, which names its upstream if it has one. Format 1 has none.
	Job string `cbor:"8,keyasint,omitempty"`
	// Trace is that of the request that last set the task to work.
	Trace tracing.Trace `cbor:"18,keyasint,omitempty"`
}

// Hook is one of a task's push configs. Its webhook may have been removed since.
type Hook struct {
	_         struct{} `cbor:",toarray"`
	ConfigID  string
	WebhookID string
	Legacy    bool
}

// Load returns a task of the transaction's agent, or nil.
func Load(tx *db.Tx, id string) *Task {
	if task := Heads.Get(tx, id); task.Visible() {
		return task
	}
	return nil
}

// Create stores a new task of a kind. Its id must come from [db.NewID].
func Create(tx *db.Tx, kind, scope string, initial *sdk.Task) (*Task, error) {
	task := &Task{ID: string(initial.ID), ContextID: initial.ContextID, Kind: kind, Scope: scope, Execution: Execution{Trace: tx.Trace()}}
	return task, task.Append(tx, initial)
}

// Copy implements [db.Recurring] for a running task. The summary's texts are never changed, only replaced.
func (t *Task) Copy() db.Recurring {
	if !t.Execution.Running {
		return nil
	}
	other := *t
	other.Webhooks, other.Execution.Note = slices.Clone(t.Webhooks), slices.Clone(t.Execution.Note)
	return &other
}

// AgentID returns the agent that the task belongs to.
func (t *Task) AgentID() string { return db.AgentOf(t.ID) }

// TaskInfo returns the ids that callers are shown, and lets the SDK's event constructors take a Task.
func (t *Task) TaskInfo() sdk.TaskInfo {
	return sdk.TaskInfo{TaskID: sdk.TaskID(cmp.Or(t.Alias, t.ID)), ContextID: t.ContextID}
}

// Visible reports whether the task exists, has its first event and has not expired.
func (t *Task) Visible() bool { return t != nil && t.End != 0 && !t.Expired }

// LastEvent returns when the task last had an event.
func (t *Task) LastEvent() time.Time { return time.UnixMilli(cmp.Or(t.Stored, t.Time)) }

// Append stores events of the task and wakes its subscribers. It pushes nothing.
func (t *Task) Append(tx *db.Tx, events ...sdk.Event) error {
	entries := make([]Entry, len(events))
	for i, event := range events {
		var err error
		if entries[i], err = NewEntry(t.TaskInfo(), event, tx.Now()); err != nil {
			return err
		}
	}
	return t.AppendEntries(tx, entries)
}

// AppendEntries is [Task.Append] for events that are already encoded.
func (t *Task) AppendEntries(tx *db.Tx, entries []Entry) error {
	status, err := t.Summary.apply(t.TaskInfo(), entries)
	if err != nil {
		return err
	}
	filed := t.filing()
	if t.End != 0 {
		tx.Notify(Topic(t.ID))
	}
	if status != nil && (status.State != t.State || status.Timestamp.UnixMilli() != t.Time) {
		listed := t.listing()
		t.State, t.Time = status.State, status.Timestamp.UnixMilli()
		t.relist(tx, listed, listing{t.State, t.listPlace()})
	}
	t.Stored = tx.Now().UnixMilli()
	t.writeSegment(tx, entries)
	t.extendTail(tx, entries)
	t.refile(tx, filed)
	t.Save(tx)
	return nil
}

// Save stores the head.
func (t *Task) Save(tx *db.Tx) {
	t.dropOpening(tx)
	Heads.Put(tx, t.ID, t)
}

// Topic is notified when a task changes.
func Topic(id string) string { return "task:" + id }

// Retire starts the retention period of a finished task.
func (t *Task) Retire(tx *db.Tx) {
	t.Retired = tx.Now().UnixMilli()
	jobs.Retire(tx, string(Heads), t.ID)
	t.Save(tx)
}

// Interrupted reports whether a task in this state waits for its caller.
func Interrupted(state sdk.TaskState) bool {
	return state == sdk.TaskStateInputRequired || state == sdk.TaskStateAuthRequired
}
