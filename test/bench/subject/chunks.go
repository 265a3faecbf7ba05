package subject

import (
	"fmt"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/test/bench/sink"
)

const chunksScript = "chunks %d %d"

// Chunked returns the script of a task that works, streams an artifact in chunks of 20 bytes, and completes.
func Chunked(count int, every time.Duration) Script {
	return Script(fmt.Sprintf(chunksScript, count, every))
}

// streamChunks plays a script of [Chunked], and reports whether it was one. A chunk carries the time
// when it was due, so that a server that holds its agent up is charged for that too.
func streamChunks(script Script, task *a2asrv.ExecutorContext, yield func(sdk.Event, error) bool) bool {
	var count int
	var every time.Duration
	if _, err := fmt.Sscanf(string(script), chunksScript, &count, &every); err != nil {
		return false
	}
	due := time.Now()
	wanted := yield(sdk.NewStatusUpdateEvent(task, sdk.TaskStateWorking, nil), nil)
	for position := 1; wanted && position <= count; position++ {
		due = due.Add(every)
		time.Sleep(time.Until(due))
		event := artifact(task, sink.Chunk(position, due))
		event.Append, event.LastChunk = position > 1, position == count
		wanted = yield(event, nil)
	}
	if wanted {
		yield(sdk.NewStatusUpdateEvent(task, sdk.TaskStateCompleted, nil), nil)
	}
	return true
}

func artifact(task *a2asrv.ExecutorContext, text string) *sdk.TaskArtifactUpdateEvent {
	return &sdk.TaskArtifactUpdateEvent{
		TaskID: task.TaskID, ContextID: task.ContextID, Artifact: &sdk.Artifact{ID: "result", Parts: sdk.ContentParts{sdk.NewTextPart(text)}},
	}
}
