package relay

import (
	"context"
	"errors"
	"io"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	// copiesOfFrame is how often a frame is held: in pieces and joined, and later joined and decoded.
	copiesOfFrame = 2
	// copiesToCome is what a frame takes by the time it is stored. One that is arriving counts so already,
	// or unfinished frames would fill the budget and leave no room to finish any.
	copiesToCome = 5
	// unclaimedAfter is when other work stops waiting for the memory of an event that nobody has taken up.
	unclaimedAfter = 2 * time.Second
)

// intake counts the frame that is being read against the memory budget. While there is no room it
// reads nothing, which holds the upstream back.
type intake struct {
	ctx   context.Context
	body  io.Reader
	bytes int64
	grant *limits.Grant
}

func (in *intake) Read(into []byte) (n int, err error) {
	if in.bytes > limits.SmallWork {
		if in.grant, err = limits.Grow(in.ctx, in.grant, copiesToCome*in.bytes); err != nil {
			return 0, err
		}
	}
	n, err = in.body.Read(into)
	in.bytes += int64(n)
	return n, err
}

// decode reads a whole frame, if there is room for its values.
func (in *intake) decode(reader wire.Lenient, frame []byte) (said wire.Answer, err error) {
	if len(frame) <= limits.SmallWork {
		return reader.Decode(frame)
	}
	values, err := limits.HoldValues(in.ctx, wire.BytesPerValue*wire.DecodedValues(frame))
	defer values.Release()
	if err == nil {
		in.grant, err = limits.Grow(in.ctx, in.grant, copiesOfFrame*int64(len(frame)))
	}
	if err != nil {
		return said, &noRoom{err}
	}
	said, err = reader.Decode(frame)
	grant, size := in.grant, int64(len(frame))
	grant.Shrink(size) // The task service counts the event.
	time.AfterFunc(unclaimedAfter, func() { grant.Settle(size) })
	return said, err
}

// handled returns what the reader of a large event closes once it is done with it, and otherwise nil.
func (in *intake) handled() chan struct{} {
	if in.grant == nil {
		return nil
	}
	return make(chan struct{})
}

// done says that the answer's event is stored or dropped.
func (a answer) done() {
	if a.handled != nil {
		close(a.handled)
	}
}

// slim returns an answer to keep for long. Of a large event it has only the kind, the task and the state.
func (a answer) slim() answer {
	if a.handled == nil {
		return a
	}
	switch id := a.event.TaskInfo().TaskID; event := a.event.(type) {
	case *sdk.Task:
		a.event = &sdk.Task{ID: id, Status: sdk.TaskStatus{State: event.Status.State}}
	case *sdk.TaskStatusUpdateEvent:
		a.event = &sdk.TaskStatusUpdateEvent{TaskID: id, Status: sdk.TaskStatus{State: event.Status.State}}
	case *sdk.TaskArtifactUpdateEvent:
		a.event = &sdk.TaskArtifactUpdateEvent{TaskID: id}
	case *sdk.Message:
		a.event = &sdk.Message{TaskID: id}
	}
	return a
}

// next ends a frame.
func (in *intake) next() {
	in.grant.Release()
	in.grant, in.bytes = nil, 0
}

// noRoom is a frame that the memory budget did not take.
type noRoom struct{ error }

func (e *noRoom) Unwrap() error { return e.error }

// Is makes a frame that will never fit the same failure as one that is too long.
func (e *noRoom) Is(target error) bool {
	_, never := errors.AsType[*limits.TooLarge](e.error)
	return never && target == errTooLarge || !never && target == errBroken
}

// tooLarge is the failure of a frame that is longer than limit.
func tooLarge(limit int) error { return &noRoom{limits.EventTooLarge(limit)} }

// whyTooLarge names the limit that an answer was past.
func whyTooLarge(err error) string {
	if refusal, ok := errors.AsType[*limits.TooLarge](err); ok {
		return ": it " + refusal.Problem
	}
	return ""
}
