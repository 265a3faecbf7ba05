package tasklog

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// Snapshot is a task at one moment, as a caller asked to see it.
type Snapshot struct {
	head *Task
	View View
	At   Position
	// Folded is set when the head cannot serve: it has spilled a wanted section, or has
	// moved on since the moment wanted.
	Folded *sdk.Task
	// outline is set if Folded was read from the store. It may then have bundles, and spans of the
	// log, in place of some content.
	outline *outline
}

// View is what a caller asked to leave out of a task.
type View struct {
	HistoryLength *int
	NoArtifacts   bool
}

func (v View) sections() sections {
	wanted := statusSection | metadataSection
	if v.HistoryLength == nil || *v.HistoryLength > 0 {
		wanted |= historySection
	}
	if !v.NoArtifacts {
		wanted |= artifactsSection
	}
	return wanted
}

// Snapshot returns the task as it is now, for a kind's [Reply].
func (t *Task) Snapshot() *Snapshot { return &Snapshot{head: t, At: t.End} }

// Head returns the task's stored head.
func (s *Snapshot) Head() *Task { return s.head }

// NeedsLog reports whether [Snapshot.Complete] has anything to read.
func (s *Snapshot) NeedsLog() bool {
	return s.Folded == nil && (s.At != s.head.End || s.head.Summary.Spilled&s.View.sections() != 0)
}

// Complete reads what the head lacks, after which the snapshot needs no store.
func (s *Snapshot) Complete(ctx context.Context, database *db.DB) error {
	if !s.NeedsLog() {
		return nil
	}
	return goneAsNotFound(s.fold(&outline{ctx: ctx, database: database}, math.MaxInt))
}

// snapshotAt returns a task as it was at a position, for a push. It gives the same bytes whatever
// has happened to the task since, or [ErrLogGone].
func snapshotAt(ctx context.Context, database *db.DB, taskID string, at Position, sink *auth.Caller) (*Snapshot, error) {
	// The start of a log is usually in memory, and quicker to fold than the head is to read.
	const fewSegments = 4
	s := &Snapshot{head: &Task{ID: taskID}, At: at}
	if at.Segment() > fewSegments {
		head, err := Heads.Read(ctx, database, db.AgentOf(taskID), taskID)
		if err != nil {
			return nil, err
		}
		s.head = cmp.Or(head, s.head)
	}
	return s, s.fold(&outline{ctx: ctx, database: database, caller: sink}, int(min(4*readBytes, limits.Room(ctx)/8)))
}

func goneAsNotFound(err error) error {
	if errors.Is(err, ErrLogGone) {
		return apierr.TaskNotFound()
	}
	return err
}

// Task returns the snapshot in the SDK's types.
func (s *Snapshot) Task() (*sdk.Task, error) {
	task, err := s.viewed()
	if err != nil || s.outline == nil {
		return &task, err
	}
	whole, err := unbundleTask(task)
	if err != nil {
		return nil, damaged(s.head.ID, err)
	}
	return whole, nil
}

// viewed returns what the view shows of the task, with any bundles and spans still in it.
func (s *Snapshot) viewed() (task sdk.Task, err error) {
	if s.Folded != nil {
		task = *s.Folded
	} else {
		task, err = s.head.Summary.decode(s.head.TaskInfo(), s.View.sections())
	}
	if s.View.NoArtifacts {
		task.Artifacts = nil
	}
	if length := s.View.HistoryLength; length != nil {
		task.History = lastMessages(task.History, *length)
	}
	return task, err
}

// AppendJSON appends the Task. In 1.0 it splices the stored bytes in where it can.
func (s *Snapshot) AppendJSON(dst []byte, dialect wire.Dialect) ([]byte, error) {
	stored, wanted := &s.head.Summary, s.View.sections()
	trimmed := wanted&historySection != 0 && s.View.HistoryLength != nil && *s.View.HistoryLength < stored.Messages
	if dialect != wire.V1 || s.Folded != nil || trimmed {
		task, err := s.viewed()
		if err != nil {
			return dst, err
		}
		if s.outline != nil {
			return s.outline.appendTask(dst, dialect, task)
		}
		return dialect.AppendTask(dst, &task)
	}
	dst = wire.AppendString(append(dst, `{"id":`...), string(s.head.TaskInfo().TaskID))
	dst = wire.AppendString(append(dst, `,"contextId":`...), s.head.ContextID)
	splice := func(section sections, key string, value []byte) {
		if wanted&section != 0 && value != nil {
			dst = append(append(dst, key...), value...)
		}
	}
	splice(statusSection, `,"status":`, stored.Status)
	splice(artifactsSection, `,"artifacts":`, stored.Artifacts)
	splice(historySection, `,"history":`, stored.History)
	splice(metadataSection, `,"metadata":`, stored.Metadata)
	return append(dst, '}'), nil
}

// Whole returns the task as it is now, with every section.
func (t *Task) Whole(ctx context.Context, database *db.DB) (*sdk.Task, error) {
	snapshot := t.Snapshot()
	if err := snapshot.Complete(ctx, database); err != nil {
		return nil, err
	}
	return snapshot.Task()
}

// WholeButForHistory is [Task.Whole] for a reader that uses only the ids of the history's messages.
// They may lack all else, which spares a long conversation decoding itself at every turn.
func (t *Task) WholeButForHistory(ctx context.Context, database *db.DB) (_ *sdk.Task, err error) {
	snapshot := t.Snapshot()
	if err := snapshot.Complete(ctx, database); err != nil {
		return nil, err
	}
	if folded := snapshot.Folded; folded != nil {
		if folded.History, err = bundlesAsIDs(folded.History); err != nil {
			return nil, damaged(t.ID, err)
		}
	}
	return snapshot.Task()
}

// Brief returns the task without its history, and without any part of it that is too large
// for the head. It needs no store, so a kind can call it in a transaction.
func (t *Task) Brief() (*sdk.Task, error) {
	task, err := t.Summary.decode(t.TaskInfo(), ^historySection)
	if t.Summary.Spilled&statusSection != 0 {
		task.Status = sdk.TaskStatus{State: t.State, Timestamp: new(time.UnixMilli(t.Time))}
	}
	return &task, err
}
