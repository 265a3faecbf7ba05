package subject

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"iter"
	"strconv"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/test/bench/sink"
)

// Script is the text of a message, and says what the executor does with its task.
type Script string

// The scripts.
const (
	// Complete ends the task at once, with a short answer.
	Complete Script = "complete"
	// Ask leaves the task waiting for input.
	Ask Script = "ask"
	// Stream keeps the task running, and emits status updates at each [Burst].
	Stream Script = "stream"
)

// Burst has every streaming task emit status updates.
type Burst struct {
	// Events is how many each task emits, and Padding how many bytes fill each up.
	Events, Padding int
	// Every is the time between a task's events, with the tasks evenly staggered. Zero is as
	// fast as the server takes them.
	Every time.Duration
	// Artifacts makes the events artifact updates, each replacing the one before.
	Artifacts bool
	// Appends has each of those add to the one before instead.
	Appends bool
}

type cue struct {
	Burst
	start time.Time
}

// executor is the agent behind both servers.
type executor struct {
	mu      sync.Mutex
	streams []chan cue
}

func (e *executor) Execute(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		script := Script(task.Message.Parts[0].Text())
		var cues chan cue
		if script == Stream {
			cues = e.join()
		}
		if !yield(sdk.NewSubmittedTask(task, task.Message), nil) {
			return
		}
		switch script {
		case Stream:
			stream(ctx, task, cues, yield)
		case Ask:
			yield(sdk.NewStatusUpdateEvent(task, sdk.TaskStateInputRequired, nil), nil)
		default:
			if script != Complete && (streamChunks(script, task, yield) || streamTokens(script, task, yield)) {
				return
			}
			answer := sdk.NewMessageForTask(sdk.MessageRoleAgent, task, sdk.NewTextPart("The work is done."))
			yield(sdk.NewStatusUpdateEvent(task, sdk.TaskStateCompleted, answer), nil)
		}
	}
}

func (*executor) Cancel(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		yield(sdk.NewStatusUpdateEvent(task, sdk.TaskStateCanceled, nil), nil)
	}
}

func (e *executor) join() chan cue {
	e.mu.Lock()
	defer e.mu.Unlock()
	cues := make(chan cue, 1)
	e.streams = append(e.streams, cues)
	return cues
}

func (e *executor) release(burst Burst) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	for i, cues := range e.streams {
		cues <- cue{burst, now.Add(burst.Every * time.Duration(i) / time.Duration(len(e.streams)))}
	}
}

func stream(ctx context.Context, task *a2asrv.ExecutorContext, cues <-chan cue, yield func(sdk.Event, error) bool) {
	for position := 0; ; {
		var next cue
		select {
		case <-ctx.Done():
			return
		case next = <-cues:
		}
		padding := Filler(next.Padding)
		for i := range next.Events {
			if next.Every > 0 {
				time.Sleep(time.Until(next.start.Add(next.Every * time.Duration(i))))
			}
			position++
			if !yield(next.event(task, position, padding), nil) {
				return
			}
		}
	}
}

// event puts a status update's payload in metadata. A status message would join the task's
// history, which the SDK copies at every event, so the peer's cost would grow all through a run.
func (b Burst) event(task *a2asrv.ExecutorContext, position int, padding string) sdk.Event {
	mark := strconv.Itoa(position) + " " + strconv.FormatInt(time.Now().UnixNano(), 10) + " "
	if b.Artifacts {
		update := artifact(task, padding)
		update.Append = b.Appends && position > 1
		update.Metadata = map[string]any{sink.MarkKey: mark}
		return update
	}
	update := sdk.NewStatusUpdateEvent(task, sdk.TaskStateWorking, nil)
	update.Metadata = map[string]any{sink.MarkKey: mark + padding}
	return update
}

// Filler returns text that is random, so that a store gains little by compressing it.
func Filler(length int) string {
	random := make([]byte, length)
	_, _ = rand.Read(random) // it never fails
	return base64.RawURLEncoding.EncodeToString(random)[:length]
}
