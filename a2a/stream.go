package a2a

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/a2a/wire"
	"github.com/a2apush/a2apush/store"
)

// pollEvery is how often a waiter looks at its task without having had a hint.
const pollEvery = 2 * time.Second

var (
	errStopping    = fmt.Errorf("%w: the server is stopping", store.ErrUnavailable)
	errStreamEnded = errors.New("the stream has ended")
)

type streamingKey struct{}

// SendStreamingMessage yields the reply to a message and then, if that is a task, its events
// until it finishes or waits for the caller.
func (s *Service) SendStreamingMessage(ctx context.Context, caller *Caller, req *sdk.SendMessageRequest) iter.Seq2[Reply, error] {
	immediate, config := *req, sdk.SendMessageConfig{}
	if req.Config != nil {
		config = *req.Config
	}
	config.ReturnImmediately, immediate.Config = true, &config
	return s.stream(ctx, caller, true, func() (Reply, error) {
		return s.SendMessage(context.WithValue(ctx, streamingKey{}, true), caller, &immediate)
	})
}

// SubscribeToTask yields a snapshot of an unfinished task and then, with no gap or repeat,
// its events until it finishes. Subscribers read the log at their own pace, on any node.
func (s *Service) SubscribeToTask(ctx context.Context, caller *Caller, req *sdk.SubscribeToTaskRequest) iter.Seq2[Reply, error] {
	return s.stream(ctx, caller, false, func() (Reply, error) {
		snapshot, err := s.GetTask(ctx, caller, &sdk.GetTaskRequest{ID: req.ID})
		if err == nil && snapshot.head.State.Terminal() {
			err = errFinished(sdk.ErrUnsupportedOperation, snapshot.head, "has no more events")
		}
		return Reply{Task: snapshot}, err
	})
}

func (s *Service) stream(ctx context.Context, caller *Caller, untilInterrupted bool, open func() (Reply, error)) iter.Seq2[Reply, error] {
	return func(yield func(Reply, error) bool) {
		release, err := s.AdmitStream(caller.Owner)
		if err != nil {
			yield(Reply{}, err)
			return
		}
		defer release()
		first, err := open()
		if !yield(first, err) || err != nil || first.Task == nil {
			return
		}
		f := follower{service: s, caller: caller, yield: yield, at: first.Task.at, untilInterrupted: untilInterrupted}
		if err := f.follow(ctx, first.Task.head); err != nil && !errors.Is(err, errStreamEnded) && ctx.Err() == nil {
			yield(Reply{}, err)
		}
	}
}

type follower struct {
	service          *Service
	caller           *Caller
	yield            func(Reply, error) bool
	at               position
	pulsed           uint64
	untilInterrupted bool
}

func (f *follower) follow(ctx context.Context, task *Task) error {
	s := f.service
	topics := []string{taskTopic(task.ID)}
	kind, _ := s.kindOf(task)
	pulser, _ := kind.(Pulser)
	if pulser != nil {
		topics = append(topics, pulser.PulseTopic(task))
	}
	catchUp := func(task *Task) (bool, error) {
		if !task.visible() {
			return false, errTaskNotFound()
		}
		if pulser != nil && !task.State.Terminal() {
			if err := f.pulse(ctx, pulser, task); err != nil {
				return false, err
			}
		}
		err := f.readTo(ctx, task)
		return task.State.Terminal() || f.untilInterrupted && interrupted(task.State) && !task.Execution.Running, err
	}
	if done, err := catchUp(task); done || err != nil {
		return err
	}
	return s.watchTask(ctx, f.caller, task.ID, topics, catchUp)
}

func (f *follower) pulse(ctx context.Context, pulser Pulser, task *Task) error {
	update, mark, err := pulser.Pulse(ctx, task)
	if err != nil || mark <= f.pulsed {
		return err
	}
	if f.pulsed = mark; !f.yield(ReplyWith(update), nil) {
		return errStreamEnded
	}
	return nil
}

var inputRequired = []byte(sdk.TaskStateInputRequired)

func (f *follower) readTo(ctx context.Context, task *Task) error {
	for line, err := range f.service.readLog(ctx, task.ID, f.at, task.End) {
		if err != nil {
			return err
		}
		if bytes.HasPrefix(line, []byte(`{"message"`)) {
			continue // a caller's follow-up, which is history and not an update
		}
		if !f.yield(Reply{logged: line, more: !f.untilInterrupted}, nil) {
			return errStreamEnded
		}
		if f.untilInterrupted && bytes.Contains(line, inputRequired) {
			event, _ := wire.V1.DecodeEvent(line)
			if status := statusOf(event); status != nil && status.State == sdk.TaskStateInputRequired {
				return errStreamEnded
			}
		}
	}
	f.at = max(f.at, task.End)
	return nil
}

// watchTask shows look the task's head, which may be nil, now and after every change, until
// look is done or the caller's token is no longer good.
func (s *Service) watchTask(ctx context.Context, caller *Caller, id string, topics []string, look func(*Task) (done bool, err error)) error {
	changed, stop := s.db.Signal(topics...)
	defer stop()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		task, err := tasks.Read(ctx, s.db, store.AgentOf(id), id)
		if err == nil && caller.Recheck != nil {
			err = caller.Recheck(ctx)
		}
		if err != nil {
			return err
		}
		if done, err := look(task); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-poll.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.db.Stopping():
			return errStopping
		}
	}
}
