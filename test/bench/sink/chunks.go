package sink

import (
	"bytes"
	"fmt"
	"time"
)

const (
	// chunkPrefix begins the text of a [Chunk].
	chunkPrefix = "c#"
	// OtherEvents is how many events a task of chunks has besides them: submitted, working and completed.
	OtherEvents = 3

	// dueModulus is how much of a time in microseconds a chunk has room for.
	dueModulus = 1e12
)

// Chunk returns 20 bytes of an artifact's text, which hold its position, from 1, and when it was due.
func Chunk(position int, due time.Time) string {
	return fmt.Sprintf("%s%04d %012d ", chunkPrefix, position, due.UnixMicro()%dueModulus)
}

// eventsOf returns the events that a push holds, however many were merged into it. A task's positions
// are 1 for submitted, 2 for working, then its chunks, and last its completion.
func eventsOf(push Arrival, body []byte, chunks int) (events []Arrival) {
	state := func(name string, position int) {
		if bytes.Contains(body, []byte(name)) {
			events = append(events, Arrival{Webhook: push.Webhook, Position: position, At: push.At})
		}
	}
	state(`"TASK_STATE_SUBMITTED"`, 1)
	state(`"TASK_STATE_WORKING"`, 2)
	for _, text := range bytes.Split(body, []byte(chunkPrefix))[1:] {
		position, rest := leadingNumber(text)
		due, _ := leadingNumber(bytes.TrimPrefix(rest, []byte(" ")))
		late := time.Duration((push.At/1000-due)%dueModulus) * time.Microsecond
		events = append(events, Arrival{Webhook: push.Webhook, Position: 2 + int(position), Sent: push.At - int64(late), At: push.At})
	}
	state(`"TASK_STATE_COMPLETED"`, chunks+OtherEvents)
	return events
}

// HasChunks fails unless a whole task holds exactly the chunks from 1 to count, in order.
func HasChunks(task []byte, count int) error {
	texts := bytes.Split(task, []byte(chunkPrefix))[1:]
	for i, text := range texts {
		if position, _ := leadingNumber(text); int(position) != i+1 {
			return fmt.Errorf("the task has chunk %d in place of %d", position, i+1)
		}
	}
	if len(texts) != count {
		return fmt.Errorf("the task has %d chunks, not %d", len(texts), count)
	}
	return nil
}
