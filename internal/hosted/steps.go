package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
)

// An executor runs up to aheadEvents ahead of the store. It waits for an event larger than
// aheadBytes to be stored, which bounds the memory that it holds.
const (
	aheadEvents = 64
	aheadBytes  = 32 << 10
	// allAheadBytes is about how much it may be ahead in smaller events.
	allAheadBytes = 128 << 10
)

// openingLinger is how long a run's first events wait for others. An agent sends its opening ones
// together, and often all of a short task's, and they then cost one commit and one batch of pushes.
const openingLinger = 2 * time.Millisecond

// While all of a task's webhooks lag by leastSlack or more, a chunk waits as long for others to share
// its commit, up to mostSlack. It would have waited in their queues anyway.
const leastSlack, mostSlack = 25 * time.Millisecond, 100 * time.Millisecond

var (
	errRunOver = errors.New("the task's execution is over")
	errSilent  = errors.New("the executor yielded no event in time")
)

// step is one thing that the executor did.
type step struct {
	kind stepKind
	tasklog.Entry
	// grant covers a large event until it is stored.
	grant *limits.Grant
	note  []byte
	// conversation is the context's note, which may come with the task's.
	conversation []byte
	err          error
	stored       chan struct{} // if set, closed once the step is committed
	urgent       bool          // it ends the wait of the chunks before it
}

type stepKind uint8

const (
	eventStep stepKind = iota
	noteStep
	// openStep puts the caller's message in the log without waiting for the first event.
	openStep
	// finalStep is an event that ends the run: a terminal state, or a request for input.
	finalStep
	// replyStep is a direct message, which ends the run too.
	replyStep
	// exitStep is the executor's return, with its error if any.
	exitStep
)

func (s *step) endsRun() bool { return s.kind >= finalStep }

func (s *step) isChunk() bool {
	_, chunk := s.Event.(*sdk.TaskArtifactUpdateEvent)
	return chunk
}

// consume turns what the executor yields into steps, up to one that ends the run.
func (r *run) consume(ctx context.Context, execute executeFunc, isNew bool) {
	db.GrowStack()
	exit := &step{kind: exitStep, err: errPanicked} // this stands if the executor calls runtime.Goexit
	defer func() {
		if exit != nil {
			_ = r.submit(ctx, exit) // it fails only if the run is over anyway
		}
	}()
	failure := r.guard(r.id(), func() error {
		afterChunk := false
		for event, err := range execute(ctx, r.execCtx) {
			next := r.stepOf(ctx, event, err, isNew)
			next.urgent, afterChunk = afterChunk && !next.isChunk(), next.isChunk()
			if next.endsRun() {
				exit = nil
			}
			if r.submitCounted(ctx, next) != nil || exit == nil {
				return nil
			}
		}
		return nil
	})
	if exit != nil {
		exit.err = failure
	}
}

func (r *run) stepOf(ctx context.Context, event sdk.Event, err error, isNew bool) *step {
	if err != nil {
		return &step{kind: exitStep, err: err}
	}
	next, info := &step{}, r.shownInfo()
	if message, direct := event.(*sdk.Message); direct {
		message = new(*message)
		message.ContextID = cmp.Or(message.ContextID, info.ContextID)
		if isNew {
			message.TaskID = "" // there will be no such task
		}
		event, next.kind = message, replyStep
	} else if status := tasklog.StatusOf(event); status != nil && (status.State.Terminal() || status.State == sdk.TaskStateInputRequired) {
		next.kind = finalStep
	}
	if next.Entry, next.grant, err = r.newEntry(ctx, info, event); err != nil {
		next.grant.Release()
		return &step{kind: exitStep, err: err}
	}
	if size := len(next.Line); next.grant != nil || next.kind == eventStep && (size > aheadBytes || size*len(r.steps) > allAheadBytes) {
		next.stored = make(chan struct{})
	}
	return next
}

func (r *run) saveNote(ctx context.Context, note []byte) error {
	return r.submit(ctx, &step{kind: noteStep, note: note, stored: make(chan struct{})})
}

// submit hands a step over, and waits until it is stored if it asks for that.
func (r *run) submit(ctx context.Context, next *step) error {
	if err := r.hand(next); err != nil {
		return err
	}
	if next.stored != nil || next.urgent || next.endsRun() || len(r.steps) >= aheadEvents/2 {
		db.Nudge(r.hurry)
	}
	if next.stored == nil {
		return nil
	}
	return r.awaitStored(ctx, next)
}

func (r *run) hand(next *step) error {
	select {
	case <-r.over:
		return errRunOver
	default:
	}
	select {
	case r.steps <- next:
		return nil
	case <-r.over:
		return errRunOver
	}
}

func (r *run) awaitStored(ctx context.Context, s *step) (err error) {
	select {
	case <-s.stored:
	case <-r.over:
		err = errRunOver
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case <-s.stored: // The run's last commit may have had it.
		return nil
	default:
		return err
	}
}

// nodePhase is how far the node has come in stopping.
type nodePhase uint8

const (
	serving nodePhase = iota
	draining
	graceOver
)

// watcher waits for whatever needs a commit: steps, a doubt about the claim, or the node's stop.
type watcher struct {
	*run
	phase    nodePhase
	stop     <-chan struct{}
	deadline <-chan time.Time
	// silent fires once the executor has had [Options.Timeout] for its first event. Until that event
	// the task is in no list, so the expiry job cannot end it.
	silent <-chan time.Time
	// contested is notified when someone else may have ended or taken the task.
	contested chan struct{}
	unwatch   func()
}

// gather waits, and returns the steps for the next commit. There may be none.
func (w *watcher) gather() []*step {
	if w.state != unclaimed && w.contested == nil {
		w.contested = make(chan struct{}, 1)
		recheck := func() { db.Nudge(w.contested) }
		w.lease.OnLost(recheck)
		w.unwatch = w.DB.Watch(stopTopic(w.id()), recheck)
	}
	if w.state == running {
		w.silent = nil
	}
	select {
	case first := <-w.steps:
		w.linger(w.patience(first))
		return w.drain(first)
	case <-w.contested:
		return nil
	case <-w.silent:
		return append(w.drain(), &step{kind: exitStep, err: fmt.Errorf("%w: %w", errSilent, sdk.NewError(sdk.ErrInternalError, w.timeoutText()))})
	case <-w.stop:
		w.phase, w.stop, w.deadline = draining, nil, time.After(w.Grace)
		return w.drain()
	case <-w.deadline:
		w.phase = graceOver
		if _, resumable := w.Executor.(a2a.Resumer); resumable {
			return append(w.drain(), &step{kind: openStep})
		}
		return append(w.drain(), &step{kind: exitStep, err: errInterrupted})
	}
}

// patience returns how long a step may wait for others to share its commit.
func (r *run) patience(first *step) time.Duration {
	if r.state != running {
		return openingLinger
	}
	if first.isChunk() && r.slack >= leastSlack && r.DB.Now().Sub(r.slackAt) < mostSlack && !r.DB.Watched(tasklog.Topic(r.id())) {
		return r.slack
	}
	return 0
}

// linger waits for more steps, until the executor has to wait itself or has ended, or a cancel begins.
func (w *watcher) linger(longest time.Duration) {
	if longest == 0 {
		return
	}
	select {
	case <-w.hurry:
	case <-w.contested: // The commit that follows finds out.
	case <-time.After(longest):
	}
}

func (w *watcher) drain(taken ...*step) []*step {
	steps := append(make([]*step, 0, len(w.steps)+2), taken...)
	for len(steps) < aheadEvents && len(w.steps) > 0 {
		steps = append(steps, <-w.steps)
	}
	return steps
}
