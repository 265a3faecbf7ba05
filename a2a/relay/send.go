package relay

import (
	"context"
	"errors"
	"iter"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

const (
	// firstAnswerLimit is long because some agents answer only when the work is done.
	firstAnswerLimit = time.Hour
	// announceAfter is how long such an agent delays a caller that asked not to wait.
	announceAfter = time.Second
)

// send passes the caller's message on, once, and follows what comes of it.
func (in *invocation) send() error {
	known, err := in.discovery.current(in.ctx)
	if err != nil {
		return in.refuseMessage(err)
	}
	req, marker, err := in.outgoing(known.card)
	if err != nil {
		return err
	}
	held, err := in.takeSlot(known.preferred())
	if err != nil {
		return in.refuseMessage(err)
	}
	defer held()
	call := func(ctx context.Context) iter.Seq[answer] { return held.during(in.discovery.call(ctx, known, req)) }
	if in.task.StoredTask == nil {
		return in.start(call, marker)
	}
	return in.followUp(call, marker)
}

// post stores the unconfirmed note before it sends, so that a crash cannot lead to a second send.
func (in *invocation) post(call func(context.Context) iter.Seq[answer], marker note) (*feed, error) {
	if err := in.save(marker); err != nil {
		return nil, err
	}
	in.started = time.Now()
	return startFeed(in.ctx, call), nil
}

// await waits for the stream's next answer. If a caller that asked not to wait has had nothing
// for a while, it calls announce, whose event gives the caller a task to go on with.
func (in *invocation) await(stream *feed, within time.Duration, announce func()) answer {
	if left := announceAfter - time.Since(in.started); in.phase == silent && in.notes.Config().ReturnImmediately {
		if left > 0 {
			if next := stream.next(in.ctx, left); !errors.Is(next.err, errSilent) {
				return next
			}
		}
		announce()
	}
	return stream.next(in.ctx, within)
}

// opening returns the upstream's first answer to a message. If that is a message, it is joined
// with any that follow, and the answer after them is returned too.
func (in *invocation) opening(stream *feed, announce func()) []answer {
	defer func() { in.started = time.Now() }()
	first := in.await(stream, firstAnswerLimit, announce)
	if first.err != nil && !declined(first.err) {
		in.warn("the upstream agent did not answer a message", first.err)
	}
	if _, isMessage := first.event.(*sdk.Message); !isMessage {
		return []answer{first}
	}
	var next answer
	first.event, next = in.gatherReply(first, stream, announce)
	return []answer{first, next}
}

// start sends the first message of a task.
func (in *invocation) start(call func(context.Context) iter.Seq[answer], marker note) error {
	stream, err := in.post(call, marker)
	if err != nil {
		return err
	}
	answers := in.opening(stream, func() { in.emit(in.mirror.submitted(in.task.Message, nil)) })
	first, last := answers[0], answers[len(answers)-1]
	if last.err != nil && in.ctx.Err() != nil {
		go in.cancelOnceKnown(stream)
		return last.err
	}
	defer stream.close()
	switch {
	case declined(first.err):
		return in.refusal(first.err)
	case first.err != nil:
		in.outcomeUnknown(describe(first.err))
		return nil
	case last.err != nil:
		return in.reply(first.event.(*sdk.Message), last.err)
	}

	stored, err := in.confirmWithEvents(marker, last.event)
	if err != nil {
		in.cancelUnrecorded(last.event)
		return err
	}
	if in.phase == silent {
		in.emit(in.mirror.submitted(in.task.Message, last.event))
	}
	named := last.slim().event
	err = in.relayAnswers(answers, stream)
	if (err != nil || !in.mirror.status.State.Terminal()) && stored() != nil {
		in.cancelUnrecorded(named)
	}
	return err
}
