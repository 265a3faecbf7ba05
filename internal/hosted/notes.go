package hosted

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// notes implements [a2a.Notes] for one call of an executor.
type notes struct {
	db     *db.DB
	scope  string
	info   sdk.TaskInfo
	config sdk.SendMessageConfig
	// guard fails a transaction once the task's agent has been deleted.
	guard func(*db.Tx) error
	save  func(context.Context, []byte) error
	// run is nil outside one.
	run *run

	// newContext is set while the context, whose id was made for this task, cannot have a note.
	newContext atomic.Bool
	// opening is set while other tasks wait for this one to give the context's note.
	opening atomic.Bool

	mu   sync.Mutex
	note []byte
}

func (n *notes) agentID() string { return db.AgentOf(string(n.info.TaskID)) }

func (n *notes) Config() sdk.SendMessageConfig { return n.config }

func (n *notes) Task() []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.note
}

func (n *notes) SaveTask(ctx context.Context, note []byte) error {
	note = bytes.Clone(note)
	if err := n.save(ctx, note); err != nil {
		return err
	}
	n.set(note)
	return nil
}

// SaveAhead is SaveTask, and SaveConversation unless that note is nil, in the commit of the events
// that follow. It keeps both slices, and is only for a run. stored waits for that commit.
func (n *notes) SaveAhead(ctx context.Context, task, conversation []byte) (stored func() error) {
	next := &step{kind: noteStep, note: task, conversation: conversation, stored: make(chan struct{})}
	_ = n.run.hand(next) // If the run is over, stored says so.
	n.set(task)
	return func() error { return n.run.awaitStored(ctx, next) }
}

func (n *notes) set(note []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.note = note
}

func (n *notes) OfTask(ctx context.Context, id sdk.TaskID) ([]byte, error) {
	if db.AgentOf(string(id)) != n.agentID() {
		return nil, nil
	}
	task, err := tasklog.Heads.Read(ctx, n.db, n.agentID(), string(id))
	if !task.Visible() {
		return nil, err
	}
	return task.Execution.Note, nil
}
