package relay

import (
	"context"
	"iter"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// subscription is a stream of a task's events, used to learn early that the task has changed.
type subscription struct{ stream *feed }

func (s *subscription) open(in *invocation) {
	if s.stream != nil || in.phase == ended {
		return
	}
	known, err := in.discovery.current(in.ctx)
	if err != nil || known.streamingIs(streamingOff) {
		return
	}
	to, req := known.preferred(), request{op: opSubscribe, task: in.note.Task}
	held, err := in.takeSlot(to)
	if err != nil {
		return // The task is polled until its agent has room again.
	}
	s.stream = startFeed(in.ctx, func(ctx context.Context) iter.Seq[answer] { return held.during(to.binding.call(ctx, to, req)) })
}

func (s *subscription) close() {
	if s.stream != nil {
		s.stream.close()
		s.stream = nil
	}
}

// wait returns after pause, or soon after the stream tells of a change. With a stream, a long pause
// is cut to check.
func (s *subscription) wait(ctx context.Context, pause, check time.Duration) {
	began, news := time.Now(), false
	timer := time.NewTimer(streamCheck)
	defer timer.Stop()
	for {
		var answers <-chan answer
		longest := longestPoll
		if s.stream != nil {
			answers, longest = s.stream.answers, check
		}
		if news {
			longest = shortestPoll
		}
		timer.Reset(min(max(pause, shortestPoll), longest) - time.Since(began))
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			return
		case next, open := <-answers:
			next.done()
			if !open || next.err != nil {
				s.close()
				continue
			}
			// Ignore the opening snapshot. Some agents send only that, and would be polled without pause.
			snapshot, isSnapshot := next.event.(*sdk.Task)
			news = news || !isSnapshot || snapshot.Status.State.Terminal()
		}
	}
}
