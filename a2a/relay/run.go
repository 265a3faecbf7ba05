package relay

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
)

// run is one call of Execute, Resume or Cancel.
type run struct {
	*Relay
	ctx    context.Context
	task   *a2asrv.ExecutorContext
	notes  a2a.Notes
	note   note
	mirror *mirror
	yield  func(sdk.Event, error) bool

	started time.Time
	// changed is when the last event was emitted, and zero before the first.
	changed time.Time
	// over is set when no further event is wanted.
	over bool
}

func newRun(ctx context.Context, relay *Relay, task *a2asrv.ExecutorContext, yield func(sdk.Event, error) bool) (*run, error) {
	notes := a2a.NotesFrom(ctx)
	if notes == nil {
		return nil, errors.New("the relay runs only under a2apush's task service, which keeps its notes")
	}
	stored, err := decodeNote(notes.Task())
	if err != nil {
		return nil, err
	}
	r := &run{
		Relay: relay, ctx: ctx, task: task, notes: notes, yield: yield,
		mirror: newMirror(task.TaskInfo(), task.StoredTask), started: time.Now(),
	}
	r.setNote(stored)
	return r, nil
}

// storedNote reads the note of one of the caller's tasks, and reports whether it has one.
func (r *run) storedNote(ctx context.Context, id sdk.TaskID) (n note, found bool, err error) {
	stored, err := r.notes.OfTask(ctx, id)
	if err == nil {
		n, err = decodeNote(stored)
	}
	return n, err == nil && stored != nil, err
}

func (r *run) setNote(n note) {
	r.note = n
	maps.Copy(r.mirror.references, n.References)
	if n.Task != "" {
		r.mirror.references[n.Task] = r.task.TaskID
	}
}

func (r *run) save(n note) error {
	r.setNote(n)
	encoded, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return r.notes.SaveTask(r.ctx, encoded)
}

func (r *run) emit(events ...sdk.Event) {
	for _, event := range events {
		if event != nil && !r.over {
			r.over = !r.yield(event, nil) || a2aevent.IsFinal(event)
			r.changed = time.Now()
		}
	}
}

// report emits a status of the relay's own.
func (r *run) report(state sdk.TaskState, text string) {
	status := sdk.TaskStatus{State: state}
	if text != "" {
		status.Message = sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart(text))
	}
	r.emit(r.mirror.statusEvent(status, nil))
}

// taskCall makes a call about the upstream's task that answers with the task.
func (r *run) taskCall(ctx context.Context, m method, metadata map[string]any) (*sdk.Task, error) {
	known, err := r.discovery.current(ctx)
	if err != nil {
		return nil, err
	}
	c, err := taskCall(known.endpoint, m, r.note.Task, metadata)
	if err != nil {
		return nil, err
	}
	task, err := r.upstream.task(ctx, c)
	r.discovery.notice(err)
	return task, err
}

func (r *run) getTask() (*sdk.Task, error) { return r.taskCall(r.ctx, getMethod, nil) }

func (r *run) warn(message string, err error) {
	if r.ctx.Err() == nil {
		r.upstream.warn(message, err, slog.String("task", string(r.task.TaskID)))
	}
}

// refusal is the caller's error for a request that failed. It has the upstream's words, under
// our ids, if they are about the request; anything else is for the operator's log.
func (r *run) refusal(err error) error {
	var rpc *rpcError
	if !errors.As(err, &rpc) || callerFaults[rpc.Code] == nil {
		r.warn("a request to the upstream agent failed", err)
		return sdk.NewError(sdk.ErrInternalError, describe(err))
	}
	var ids []string
	for theirs, ours := range r.mirror.references {
		ids = append(ids, string(theirs), string(ours))
	}
	if r.note.Context != "" {
		ids = append(ids, r.note.Context, r.task.ContextID)
	}
	return sdk.NewError(callerFaults[rpc.Code], strings.NewReplacer(ids...).Replace(r.upstream.quote(rpc.Message)))
}

// waiting reports whether a task in this state waits for its caller.
func waiting(state sdk.TaskState) bool {
	return state == sdk.TaskStateInputRequired || state == sdk.TaskStateAuthRequired
}
