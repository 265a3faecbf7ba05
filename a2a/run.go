package a2a

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/store"
)

const (
	// An executor runs this many events ahead of the store. It waits for a larger event to
	// be stored, which bounds the memory that it holds.
	aheadEvents = 64
	aheadBytes  = 32 << 10
)

// run is one call of an executor. The executor yields in one goroutine while another commits
// whatever has gathered.
type run struct {
	*hosted
	execCtx *a2asrv.ExecutorContext
	lease   *store.Lease
	token   uint64
	steps   chan *step
	ended   chan struct{}

	// The request, unless the run was taken over from another node.
	config              *PreparedConfig
	key                 *idempotencyKey
	isNew               bool
	blocking, streaming bool
	answers             chan answer // nil if nobody asked
	confirmed           chan struct{}

	// Known only to the goroutine that commits.
	stored, began, answered bool
	commits                 uint64
	state                   sdk.TaskState
	note                    []byte
	head                    *Task
}

// step is one thing that the executor did: an event, a note, or its end.
type step struct {
	entry
	note    []byte
	hasNote bool
	last    bool
	err     error
	stored  chan struct{} // if set, closed once the step is committed
}

type answer struct {
	reply Reply
	err   error
	// confirmed, if set, is closed once the inline config's handshake is over.
	confirmed <-chan struct{}
}

func (h *hosted) blankRun(lease *store.Lease) *run {
	return &run{hosted: h, lease: lease, token: rand.Uint64() | 1, steps: make(chan *step, aheadEvents), ended: make(chan struct{})}
}

func (h *hosted) newRun(ctx context.Context, caller *Caller, task *Task, req *sdk.SendMessageRequest) (r *run, err error) {
	var info sdk.TaskInfo
	if task != nil {
		info = task.TaskInfo()
	} else {
		if err := h.AdmitTask(ctx, caller); err != nil {
			return nil, err
		}
		info.TaskID = sdk.TaskID(store.NewID("tsk", caller.Owner, h.db.Now()))
		if info.ContextID = req.Message.ContextID; info.ContextID == "" {
			info.ContextID = sdk.NewContextID()
		}
	}
	message := *req.Message
	message.TaskID, message.ContextID = info.TaskID, info.ContextID

	r = h.blankRun(h.db.NewLease(store.Job{Kind: runJob, Owner: caller.Owner, ID: string(info.TaskID)}))
	r.isNew, r.blocking, r.streaming = task == nil, isBlocking(req), ctx.Value(streamingKey{}) != nil
	r.answers = make(chan answer, 1)
	r.execCtx = executorContext(caller, info, req.Metadata, req.Tenant)
	r.execCtx.Message = &message
	if r.execCtx.RelatedTasks, err = h.related(ctx, caller, message.ReferenceTasks); err != nil {
		return nil, err
	}
	if r.key, err = keyOf(caller, req); err != nil {
		return nil, err
	}
	if req.Config != nil && req.Config.PushConfig != nil {
		r.config, err = h.prepare(ctx, caller, r.id(), req.Config.PushConfig)
	}
	return r, err
}

func (r *run) id() string { return r.lease.ID }

func (r *run) answer(reply Reply, err error) {
	if r.answers != nil && !r.answered {
		r.answered = true
		r.answers <- answer{reply, err, r.confirmed}
	}
}

// drive runs the executor until the run ends, and returns what to settle the lease with.
// values is what the executor's context inherits, and stopping ends when the node stops.
func (r *run) drive(values, stopping context.Context, events func(context.Context) iter.Seq2[sdk.Event, error]) (err error) {
	ctx, cancel := context.WithCancel(r.executorScope(values, r.execCtx, r.note, r.saveNote))
	var outcome ending
	defer func() {
		close(r.ended)
		cancel()
		r.answer(Reply{}, cmp.Or(err, errStopping))
		r.cleanUp(ctx, r.execCtx, outcome.direct, cmp.Or(outcome.failure, err))
	}()
	go r.consume(ctx, events)

	// check fires when someone else may have ended or taken the task. An empty commit finds out.
	var check chan struct{}
	stop, graceOver := stopping.Done(), (<-chan time.Time)(nil)
	_, resumable := r.Executor.(Resumer)
	for {
		if r.stored && check == nil {
			check = make(chan struct{}, 1)
			recheck := func() {
				select {
				case check <- struct{}{}:
				default:
				}
			}
			r.lease.OnLost(recheck)
			defer r.db.Watch(stopTopic(r.id()), recheck)()
		}
		var batch []*step
		select {
		case first := <-r.steps:
			batch = r.gather(first)
		case <-check:
		case <-stop:
			stop, graceOver, batch = nil, time.After(r.Grace), r.gather(nil)
		case <-graceOver:
			batch = append(r.gather(nil), &step{last: true, err: errInterrupted})
		}
		if outcome, err = r.process(stopping, batch); outcome.over || err != nil {
			return err
		}
		if stop == nil && resumable && r.began {
			r.answer(Reply{Task: r.head.Snapshot()}, nil)
			return errStopping // another node resumes it at once
		}
	}
}

func (r *run) gather(first *step) []*step {
	batch := make([]*step, 0, len(r.steps)+2)
	if first != nil {
		batch = append(batch, first)
	}
	for len(batch) < aheadEvents && len(r.steps) > 0 {
		batch = append(batch, <-r.steps)
	}
	return batch
}

// consume turns what the executor yields into steps, up to its final event.
func (r *run) consume(ctx context.Context, events func(context.Context) iter.Seq2[sdk.Event, error]) {
	info := r.execCtx.TaskInfo()
	var final *step
	err := r.guard(r.id(), func() error {
		for event, err := range events(ctx) {
			if err != nil {
				return err
			}
			next := &step{}
			if next.entry, err = newEntry(info, event, r.db.Now()); err != nil {
				return err
			}
			if next.last = endsRun(next.event); next.last {
				final = next
			} else if len(next.line) > aheadBytes {
				next.stored = make(chan struct{})
			}
			if r.submit(ctx, next) != nil || next.last {
				return nil
			}
		}
		return nil
	})
	if final == nil {
		_ = r.submit(ctx, &step{last: true, err: err}) // fails only if the run is over anyway
	}
}

func endsRun(event sdk.Event) bool {
	if status := statusOf(event); status != nil {
		return status.State.Terminal() || status.State == sdk.TaskStateInputRequired
	}
	_, direct := event.(*sdk.Message)
	return direct
}

func (r *run) saveNote(ctx context.Context, note []byte) error {
	return r.submit(ctx, &step{note: note, hasNote: true, stored: make(chan struct{})})
}

var errRunOver = errors.New("the task's execution is over")

func (r *run) submit(ctx context.Context, next *step) error {
	select {
	case <-r.ended:
		return errRunOver
	default:
	}
	select {
	case r.steps <- next:
	case <-r.ended:
		return errRunOver
	}
	if next.stored == nil {
		return nil
	}
	select {
	case <-next.stored:
		return nil
	case <-r.ended:
		return errRunOver
	case <-ctx.Done():
		return ctx.Err()
	}
}
