package relay

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

// feed reads the answers to one call in the background, so that they can be awaited together
// with a timer. The call lasts until the feed is closed, even if ctx ends.
type feed struct {
	// answers is closed after the last one.
	answers    <-chan answer
	closed     chan struct{}
	disconnect context.CancelFunc
	timer      *time.Timer
	// last is the latest answer, without its event.
	last answer
	// exhausted is set once the call is known to be over, which spares close its timer.
	exhausted bool
}

func startFeed(ctx context.Context, call func(context.Context) iter.Seq[answer]) *feed {
	ctx, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	answers, closed := make(chan answer), make(chan struct{})
	go func() {
		db.GrowStack()
		defer disconnect()
		defer close(answers)
		for next := range call(ctx) {
			select {
			case answers <- next:
			case <-closed:
			}
			if next.handled != nil {
				select {
				case <-next.handled:
				case <-closed:
				}
			}
		}
	}()
	return &feed{answers: answers, closed: closed, disconnect: disconnect, timer: time.NewTimer(firstAnswerLimit)}
}

// close gives the upstream a moment to end its answer, which keeps the connection for the next call.
func (f *feed) close() {
	close(f.closed)
	f.timer.Stop()
	if !f.exhausted {
		time.AfterFunc(250*time.Millisecond, f.disconnect)
	}
}

// next waits for an answer. Its error is errSilent if none comes in time, and io.EOF after the last.
func (f *feed) next(ctx context.Context, within time.Duration) answer {
	f.last.done()
	f.last = answer{}
	f.timer.Reset(within)
	select {
	case <-ctx.Done():
		return answer{err: ctx.Err()}
	case <-f.timer.C:
		if limits.HeldUp(ctx, within) {
			return f.next(ctx, within)
		}
		return answer{err: errSilent}
	case next, open := <-f.answers:
		if !open {
			f.exhausted = true
			return answer{err: io.EOF}
		}
		f.last.handled = next.handled
		return next
	}
}
