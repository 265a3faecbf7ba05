package hosted

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/internal/idempotency"
	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/tracing"
)

// run is one call of an executor. The executor yields steps in one goroutine, while another
// commits whatever has gathered.
type run struct {
	// alias is the task's, if it has one.
	alias string
	*host
	execCtx *a2asrv.ExecutorContext
	notes   *notes
	lease   *jobs.Lease
	token   uint64
	steps   chan *step
	hurry   chan struct{} // notified when no further step will come before a commit
	over    chan struct{} // closed once no more steps are taken

	// The request, unless the run is a takeover.
	config  *tasklog.PreparedConfig
	key     *idempotency.Key
	answers chan answer
	trace   tracing.Trace
	// founder is set if the context was made for this run's new task.
	founder bool
	// listed stops counting the request by itself, once the store's counters have it or never will.
	listed func()
	// memory covers a large message, of which lasting bytes stay in use until the run ends.
	memory  *limits.Grant
	lasting int64
	// values covers what expandRequest has made.
	values *limits.Grant

	// Only the goroutine that commits uses these.
	state     state
	origin    origin
	waiter    waiter
	handshake chan struct{}
	commits   uint64
	slack     time.Duration // see [slackOf]
	slackAt   time.Time
	head      *tasklog.Task // as last read or committed; nil for a new task until then
}

type answer struct {
	reply tasklog.Reply
	err   error
	// handshake, if set, is closed once the handshake of the request's config is over.
	handshake <-chan struct{}
}

// executeFunc is an executor's Execute or Resume.
type executeFunc func(context.Context, *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error]

func (h *host) newRun(from origin, lease *jobs.Lease, execCtx *a2asrv.ExecutorContext) *run {
	r := &run{
		host: h, origin: from, execCtx: execCtx, lease: lease, token: rand.Uint64() | 1,
		steps: make(chan *step, aheadEvents), hurry: make(chan struct{}, 1), over: make(chan struct{}), listed: func() {},
	}
	r.notes = &notes{db: h.DB, scope: h.scope, info: execCtx.TaskInfo(), save: r.saveNote, run: r}
	return r
}

func (r *run) id() string { return r.lease.ID }

// drive runs the executor until the run ends, and returns what to settle the lease with.
// values is what the executor's context inherits, and stopping ends when the node stops.
func (r *run) drive(values, stopping context.Context, execute executeFunc) (err error) {
	ctx, cancel := context.WithCancel(executorScope(values, r.execCtx, r.notes))
	var c change
	defer func() {
		close(r.over)
		r.listed()
		r.memory.Release()
		r.values.Release()
		cancel()
		r.answer(tasklog.Reply{}, cmp.Or(err, tasklog.ErrStopping))
		r.cleanUp(ctx, r.execCtx, r.notes, c.directReply(), cmp.Or(c.failure, err))
		if err == nil && errors.Is(c.failure, errSilent) {
			r.tellCanceled(stopping, r.head)
		}
	}()
	go r.consume(ctx, execute, r.origin == newTask)

	watch := watcher{run: r, stop: stopping.Done(), unwatch: func() {}}
	defer func() { watch.unwatch() }()
	if r.Timeout > 0 {
		timer := time.NewTimer(r.Timeout)
		defer timer.Stop()
		watch.silent = timer.C
	}
	for {
		steps := watch.gather()
		if c, err = r.plan(steps); err != nil {
			return err
		}
		if err := r.advance(stopping, &c); err != nil {
			return err
		}
		if r.state >= running {
			r.listed()
		}
		r.acknowledge(steps, &c)
		if r.state == ended {
			return nil
		}
		if r.state != unclaimed {
			r.memory.Settle(r.lasting)
		}
		c.entries = nil // a quiet task must not keep its last events in memory
		if watch.phase == graceOver || watch.phase == draining && r.canHandOver() {
			r.answer(tasklog.Reply{Task: r.head.Snapshot()}, nil)
			return tasklog.ErrStopping // another node resumes it at once
		}
	}
}

func (r *run) canHandOver() bool {
	if _, resumable := r.Executor.(a2a.Resumer); !resumable || r.state != running {
		return false
	}
	checker, ok := r.Executor.(a2a.ResumeChecker)
	return !ok || checker.CanResume(r.head.Execution.Note)
}

// acknowledge tells those who wait that a change is stored: the executor, and the caller once
// there is an answer.
func (r *run) acknowledge(steps []*step, c *change) {
	for _, s := range steps {
		if s.stored != nil {
			close(s.stored)
		}
	}
	switch {
	case r.waiter == nobody || c.trigger == idled || c.trigger == noted:
	case c.direct.Event != nil:
		r.answer(tasklog.ReplyWith(c.direct.Event), nil)
	case c.trigger == declined && c.failure != nil:
		r.answer(tasklog.Reply{}, c.failure)
	case c.trigger == declined:
		r.answer(tasklog.Reply{Task: r.head.Snapshot()}, nil)
	case r.waiter == streamingCaller || r.waiter == immediateCaller && r.origin == newTask:
		// This commit opened the task. Show it as it began, however far the commit took it.
		snapshot := r.head.Snapshot()
		snapshot.At = tasklog.PositionAt(snapshot.At.Segment(), 1)
		snapshot.Folded, _ = c.entries[0].Event.(*sdk.Task)
		r.answer(tasklog.Reply{Task: snapshot}, nil)
	case r.waiter == immediateCaller || r.state == ended || c.state == sdk.TaskStateAuthRequired:
		r.answer(tasklog.Reply{Task: r.head.Snapshot()}, nil)
	}
}

func (r *run) answer(reply tasklog.Reply, err error) {
	if r.waiter != nobody {
		r.waiter = nobody
		r.answers <- answer{reply, err, r.handshake}
	}
}
