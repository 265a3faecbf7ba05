package relay_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/a2a"
	"github.com/a2apush/a2apush/test/kit/assert"
)

// overtaken is a task that was canceled just before the commit of its first events.
type overtaken struct{ *record }

func (overtaken) SaveAhead(context.Context, []byte, []byte) func() error {
	return func() error { return errors.New("the run is over") }
}

func TestAnUpstreamsTaskWhoseIDWasNeverStoredIsCanceled(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, next string
		cancels    int
	}{
		{"it works on", theirChunk("1", false), 1},
		{"it waits for input", theirTask("INPUT_REQUIRED", "which?"), 1},
		{"it has ended", theirEnd, 0},
	} {
		onFakeClock(t, c.name, func(t *testing.T) {
			f, task := startFake(t, true, methods{
				"SendStreamingMessage": stream(hang, theirTask("WORKING", ""), c.next), "CancelTask": result(theirTask("CANCELED", "")),
			}), &record{}
			execute := func(ctx context.Context, execCtx *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
				return f.relay.Execute(a2a.WithNotes(ctx, overtaken{task}), execCtx)
			}
			assert.Must(task.run(execute, say("go"), 10*time.Second))
			assert.Equal(t, "cancels", len(f.received("CancelTask")), c.cancels)
		})
	}
}
