package limits

import (
	"context"
	"sync"
	"time"

	"github.com/a2apush/a2apush/store"
)

const (
	fewStreams = 64
	// readPatience keeps reads from timing out one after another when the store is away.
	readPatience = time.Second
)

// turns are the queues in which agents' heavy work waits for a processor. The agents of a partition share one.
var turns [store.Partitions]sync.Mutex

// Yield is called before each step of long work, such as writing a piece of a large answer. It has
// an agent's steps start one after another. Otherwise a thousand streams with something to send would
// all stand in Go's run queue, and each stage of another agent's request would wait behind them.
//
// The goroutine that passes the turn on runs as soon as the step blocks or another processor is
// free. So a step that waits for a slow client holds nobody up, and no processor is left idle.
func Yield(ctx context.Context) {
	if w := workOf(ctx); w != nil {
		turn := &turns[store.PartitionOf(w.agentID)]
		turn.Lock()
		go turn.Unlock()
	}
}

// YieldAmongStreams is [Yield] for a small step of a stream, which is heavy work only if the agent has many.
func YieldAmongStreams(ctx context.Context) {
	if w := workOf(ctx); w != nil && w.limiter.OpenStreams(w.agentID) > fewStreams {
		Yield(ctx)
	}
}

// BeginLargeRead waits until the agent has no other large read at the store, which would take as
// long for all of them together and keep other agents' commits waiting. The caller must call end.
func BeginLargeRead(ctx context.Context) (end func()) {
	w := workOf(ctx)
	if w == nil {
		return func() {}
	}
	reads := w.limiter.largeReads[store.PartitionOf(w.agentID)]
	select {
	case reads <- struct{}{}:
		return func() { <-reads }
	case <-ctx.Done():
	case <-time.After(readPatience):
	}
	return func() {}
}
