package a2a

import (
	"bytes"
	"context"
	"errors"
	"iter"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/internal/wire"
)

var errStreamEnded = errors.New("the stream has ended")

// SendStreamingMessage yields the reply to a message and then, if that is a task, its events
// until it finishes or waits for the caller.
func (s *Service) SendStreamingMessage(ctx context.Context, caller *auth.Caller, req *sdk.SendMessageRequest) iter.Seq2[tasklog.Reply, error] {
	immediate, config := *req, sdk.SendMessageConfig{}
	if req.Config != nil {
		config = *req.Config
	}
	config.ReturnImmediately, immediate.Config = true, &config
	streaming := *caller
	streaming.Streaming = true
	return s.stream(ctx, caller, true, func() (tasklog.Reply, error) {
		return s.SendMessage(ctx, &streaming, &immediate)
	})
}

// SubscribeToTask yields a snapshot of an unfinished task and then, with no gap or repeat,
// its events until it finishes. Subscribers read the log at their own pace, on any node.
func (s *Service) SubscribeToTask(ctx context.Context, caller *auth.Caller, req *sdk.SubscribeToTaskRequest) iter.Seq2[tasklog.Reply, error] {
	return s.stream(ctx, caller, false, func() (tasklog.Reply, error) {
		snapshot, err := s.GetTask(ctx, caller, &sdk.GetTaskRequest{Tenant: req.Tenant, ID: req.ID})
		if err == nil && snapshot.Head().State.Terminal() {
			err = tasklog.ErrFinished(sdk.ErrUnsupportedOperation, snapshot.Head(), "has no more events")
		}
		return tasklog.Reply{Task: snapshot}, err
	})
}

func (s *Service) stream(ctx context.Context, caller *auth.Caller, untilInterrupted bool, open func() (tasklog.Reply, error)) iter.Seq2[tasklog.Reply, error] {
	return func(yield func(tasklog.Reply, error) bool) {
		release, err := s.options.Limiter.AdmitStream(caller.AgentID, caller.Limits)
		if err != nil {
			yield(tasklog.Reply{}, err)
			return
		}
		defer release()
		first, err := open()
		if !yield(first, err) || err != nil || first.Task == nil {
			return
		}
		limits.Accept(ctx) // A refusal would now end the stream.
		f := follower{service: s, caller: caller, yield: yield, at: first.Task.At, untilInterrupted: untilInterrupted}
		if err := f.follow(ctx, first.Task.Head()); err != nil && !errors.Is(err, errStreamEnded) && ctx.Err() == nil {
			yield(tasklog.Reply{}, err)
		}
	}
}

type follower struct {
	service          *Service
	caller           *auth.Caller
	yield            func(tasklog.Reply, error) bool
	at               tasklog.Position
	pulsed           uint64
	untilInterrupted bool
	// unclosed is set while the last status update was not marked as the final one.
	unclosed bool
}

func (f *follower) follow(ctx context.Context, task *tasklog.Task) error {
	s := f.service
	var topics []string
	kind, _ := s.kindOf(task)
	pulser, _ := kind.(Pulser)
	if pulser != nil {
		topics = append(topics, pulser.PulseTopic(task))
	}
	catchUp := func(task *tasklog.Task) (bool, error) {
		if !task.Visible() {
			return false, apierr.TaskNotFound()
		}
		if pulser != nil && !task.State.Terminal() {
			if err := f.pulse(ctx, pulser, task); err != nil {
				return false, err
			}
		}
		return f.readTo(ctx, task)
	}
	if done, err := catchUp(task); done || err != nil {
		return err
	}
	return tasklog.Watch(ctx, s.db, f.caller, task.ID, catchUp, topics...)
}

func (f *follower) pulse(ctx context.Context, pulser Pulser, task *tasklog.Task) error {
	update, mark, err := pulser.Pulse(ctx, task)
	if err != nil || mark <= f.pulsed {
		return err
	}
	f.pulsed, f.unclosed = mark, true
	if !f.yield(tasklog.Reply{Direct: update, More: true}, nil) {
		return errStreamEnded
	}
	return nil
}

// readTo yields what is new in the log, and reports whether that ends the stream.
func (f *follower) readTo(ctx context.Context, task *tasklog.Task) (done bool, err error) {
	done = task.State.Terminal() || f.untilInterrupted && tasklog.Interrupted(task.State) && !task.Execution.Running
	for line, err := range task.Lines(ctx, f.service.db, f.at) {
		if err != nil {
			return false, err
		}
		if len(line.Text) > limits.SmallWork {
			limits.Yield(ctx) // All streams that waited for this line have woken at once.
		}
		f.at = line.At
		if bytes.HasPrefix(line.Text, []byte(`{"message"`)) {
			continue // a follow-up or its direct reply, which is history and not an update
		}
		last := done && line.At == task.End || f.untilInterrupted && asksForInput(line.Text)
		if bytes.HasPrefix(line.Text, []byte(`{"statusUpdate"`)) {
			f.unclosed = !last
		}
		if !f.yield(tasklog.Reply{Logged: line.Text, TaskID: task.ID, At: line.At, More: !last, Last: last}, nil) {
			return false, errStreamEnded
		}
		if last {
			done = true
			break
		}
	}
	if done && f.unclosed && f.caller.Dialect == wire.V03 {
		err = f.sendFinal(ctx, task)
	}
	return done, err
}

func asksForInput(line []byte) bool {
	if !bytes.Contains(line, []byte(sdk.TaskStateInputRequired)) {
		return false
	}
	event, _ := wire.V1.DecodeEvent(line)
	status := tasklog.StatusOf(event)
	return status != nil && status.State == sdk.TaskStateInputRequired
}

// sendFinal repeats the status as the final update that a 0.3 client waits for. A stream lacks
// one if it ends with a whole Task, or if the executor returned after asking for authentication.
func (f *follower) sendFinal(ctx context.Context, head *tasklog.Task) error {
	update, err := tasklog.StatusAt(ctx, f.service.db, head.ID, f.at)
	if err == nil {
		update.TaskID = head.TaskInfo().TaskID
		f.yield(tasklog.Reply{Direct: update, Last: true}, nil)
	}
	return err
}
