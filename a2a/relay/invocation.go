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
	"github.com/a2apush/a2apush/internal/credentials"
	"github.com/a2apush/a2apush/internal/limits"
)

// phase is how far an invocation has come. It only moves forward.
type phase uint8

const (
	silent    phase = iota // No event has been emitted.
	announced              // The caller has an event, so a failure must become a status.
	ended                  // No further event is wanted.
)

// invocation is one call of Execute, Resume or Cancel.
type invocation struct {
	*Relay
	ctx    context.Context
	task   *a2asrv.ExecutorContext
	notes  a2a.Notes
	visit  *credentials.Visit
	note   note
	mirror *mirror
	yield  func(sdk.Event, error) bool

	// reading is nil unless the stream that a message opened is being read.
	reading            *reading
	phase              phase
	started, lastEvent time.Time
}

func newInvocation(ctx context.Context, relay *Relay, task *a2asrv.ExecutorContext, yield func(sdk.Event, error) bool) (*invocation, error) {
	notes := a2a.NotesFrom(ctx)
	if notes == nil {
		return nil, errors.New("the relay runs only under a2apush's task service, which keeps its notes")
	}
	stored, err := decodeNote(notes.Task())
	if err != nil {
		return nil, err
	}
	if !stored.isFor(relay.upstream.id) {
		return nil, sdk.NewError(sdk.ErrInternalError, "the task belongs to another upstream agent than this node has")
	}
	in := &invocation{
		Relay: relay, ctx: ctx, task: task, notes: notes, visit: credentials.VisitOf(ctx), yield: yield,
		mirror: newMirror(task.TaskInfo(), task.StoredTask), started: time.Now(),
	}
	in.setNote(stored)
	return in, nil
}

// storedNote reads the note of one of the caller's tasks, and reports whether it has one.
func (in *invocation) storedNote(ctx context.Context, id sdk.TaskID) (n note, found bool, err error) {
	stored, err := in.notes.OfTask(ctx, id)
	if err == nil {
		n, err = decodeNote(stored)
	}
	return n, err == nil && stored != nil, err
}

func (in *invocation) setNote(n note) {
	in.note = n
	maps.Copy(in.mirror.references, n.References)
	if n.Task != "" {
		in.mirror.references[n.Task] = in.task.TaskID
	}
}

func (in *invocation) save(n note) error {
	in.setNote(n)
	encoded, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return in.notes.SaveTask(in.ctx, encoded)
}

// emit passes events to the task service, except a final status while a stream is still being read.
func (in *invocation) emit(events ...sdk.Event) {
	for _, event := range events {
		update, isStatus := event.(*sdk.TaskStatusUpdateEvent)
		if !isStatus || in.reading == nil || !in.reading.settled && !a2aevent.IsFinal(event) {
			in.deliver(event)
			continue
		}
		for _, due := range in.holdBack(update) {
			in.deliver(due)
		}
	}
}

func (in *invocation) deliver(event sdk.Event) {
	if event == nil || in.phase == ended {
		return
	}
	in.phase, in.lastEvent = announced, time.Now()
	if !in.yield(event, nil) || a2aevent.IsFinal(event) {
		in.phase = ended
	}
}

// lastActivity is when the task last changed, or when this invocation began to follow it.
func (in *invocation) lastActivity() time.Time {
	if in.lastEvent.After(in.started) {
		return in.lastEvent
	}
	return in.started
}

// report emits a status that the relay wrote, not the upstream.
func (in *invocation) report(state sdk.TaskState, text string) {
	status := sdk.TaskStatus{State: state}
	if text != "" {
		status.Message = sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart(text))
	}
	in.emit(in.mirror.statusEvent(status, nil))
}

func (in *invocation) getTask() (*sdk.Task, error) {
	return in.askAbout(in.getRequest())
}

func (in *invocation) getRequest() request {
	return request{op: opGet, task: in.note.Task, context: in.note.Context}
}

func (in *invocation) warn(message string, err error) {
	if in.ctx.Err() == nil {
		in.upstream.warn(message, err, slog.String("task", string(in.task.TaskID)))
	}
}

// refusal turns a failed request into the caller's error. The upstream's text is passed on, with
// our ids in place of its own, only if the request was at fault. Other text goes to the log.
func (in *invocation) refusal(err error) error {
	if limit, ok := errors.AsType[*limits.Error](err); ok {
		return limit
	}
	if refusal := credentialRefusal(err); refusal != nil && in.visit.Attended {
		return refusal
	}
	said, ok := errors.AsType[*agentError](err)
	if !ok || callerFaults[said.code] == nil {
		in.warn("a request to the upstream agent failed", err)
		return sdk.NewError(sdk.ErrInternalError, describe(err))
	}
	var ids []string
	for theirs, ours := range in.mirror.references {
		ids = append(ids, string(theirs), string(ours))
	}
	if in.note.Context != "" {
		ids = append(ids, in.note.Context, in.task.ContextID)
	}
	return sdk.NewError(callerFaults[said.code], strings.NewReplacer(ids...).Replace(in.upstream.quote(said.message)))
}

// waiting reports whether a task in this state waits for its caller.
func waiting(state sdk.TaskState) bool {
	return state == sdk.TaskStateInputRequired || state == sdk.TaskStateAuthRequired
}
