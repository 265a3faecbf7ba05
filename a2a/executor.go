package a2a

import (
	"context"
	"iter"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Resumer is an executor that can take a task up again, on any node, after the node that ran
// it has stopped or died. The task of any other executor fails then.
type Resumer interface {
	// Resume is like Execute, with StoredTask set and no Message.
	Resume(ctx context.Context, execCtx *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error]
}

// ResumeChecker is a [Resumer] that cannot resume at every moment. A node that stops waits,
// for its grace period at most, until the task can be resumed or has ended.
type ResumeChecker interface {
	// CanResume reports whether Resume could go on from what [Notes.SaveTask] last stored.
	CanResume(note []byte) bool
}

// Notes are small durable values that an executor keeps beside its tasks. Callers never see them.
type Notes interface {
	// Config returns the configuration of the caller's request, without its push config. It is
	// zero in Resume and Cancel.
	Config() sdk.SendMessageConfig
	// Task returns what SaveTask last stored for this task.
	Task() []byte
	// SaveTask returns once the note, and every event yielded before it, is stored. It may
	// come before the first event.
	SaveTask(ctx context.Context, note []byte) error
	// OfTask returns another task's note, or nil unless that task is this caller's.
	OfTask(ctx context.Context, id sdk.TaskID) ([]byte, error)
	// Conversation returns the note of this caller's context, or nil. Of several tasks that find
	// none, one gets nil, and the others wait until it has saved a note or ended, 30 s at most.
	Conversation(ctx context.Context) ([]byte, error)
	// SaveConversation stores the context's note, unless it has one.
	SaveConversation(ctx context.Context, note []byte) error
}

type notesKey struct{}

// NotesFrom returns the notes of the task that an executor was called for, or nil outside one.
func NotesFrom(ctx context.Context) Notes {
	notes, _ := ctx.Value(notesKey{}).(Notes)
	return notes
}

// WithNotes returns a context for calling an executor.
func WithNotes(ctx context.Context, notes Notes) context.Context {
	return context.WithValue(ctx, notesKey{}, notes)
}
