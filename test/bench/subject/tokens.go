package subject

import (
	"fmt"
	"strconv"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/test/bench/sink"
)

// Form is how an agent streams its tokens.
type Form string

// The forms.
const (
	Chunks      Form = "chunks"
	Messages    Form = "messages"
	Interleaved Form = "interleaved"
)

const tokenEvery = 10 * time.Millisecond

// Tokens returns the script of a task that streams so many tokens, 100 a second, and then completes.
func Tokens(form Form, count int) Script { return Script(fmt.Sprintf("tokens %s %d", form, count)) }

// streamTokens plays a script of [Tokens], and reports whether it was one.
func streamTokens(script Script, task *a2asrv.ExecutorContext, yield func(sdk.Event, error) bool) bool {
	var form Form
	var count, chunks, messages int
	if _, err := fmt.Sscanf(string(script), "tokens %s %d", &form, &count); err != nil {
		return false
	}
	for i, began := 0, time.Now(); i < count; i++ {
		time.Sleep(time.Until(began.Add(tokenEvery * time.Duration(i))))
		var event sdk.Event
		if form == Chunks || form == Interleaved && i%2 == 0 {
			chunks++
			chunk := artifact(task, sink.ChunkToken+strconv.Itoa(chunks))
			chunk.Append = chunks > 1
			event = chunk
		} else {
			messages++
			token := sdk.NewTextPart(sink.MessageToken + strconv.Itoa(messages))
			event = sdk.NewStatusUpdateEvent(task, sdk.TaskStateWorking, sdk.NewMessageForTask(sdk.MessageRoleAgent, task, token))
		}
		if !yield(event, nil) {
			return true
		}
	}
	final := sdk.NewStatusUpdateEvent(task, sdk.TaskStateCompleted, nil)
	final.Metadata = map[string]any{sink.MarkKey: fmt.Sprintf("%d %d ", count, time.Now().UnixNano())}
	yield(final, nil)
	return true
}
