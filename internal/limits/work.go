package limits

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Work that can be refused waits for memory while its agent's other work moves on, up to a point.
const (
	stalledAfter = 2 * time.Second
	longestWait  = 20 * time.Second
)

// Activity is a request, a run or a push, as a context that carries its place in the memory
// budget. Its first wait for memory may end in a refusal, unless it has been accepted. Later ones
// last as long as their context, because work that has begun must not be left half done.
type Activity struct {
	context.Context
	limiter *Limiter
	agentID string
	rank    rank

	// The memory's lock guards these.
	accepted      bool
	waits, grants int
	since         uint64    // its place among those that hold memory
	granted       time.Time // when it last got memory
	kept          []*Grant
}

type workKey struct{}

// Value implements [context.Context].
func (w *Activity) Value(key any) any {
	if key == (workKey{}) {
		return w
	}
	return w.Context.Value(key)
}

func workOf(ctx context.Context) *Activity {
	w, _ := ctx.Value(workKey{}).(*Activity)
	return w
}

// BeginRequest returns the context of an agent's request.
func (l *Limiter) BeginRequest(ctx context.Context, agentID string) *Activity {
	return &Activity{Context: ctx, limiter: l, agentID: agentID, rank: arriving}
}

// BeginPush returns the context of an attempt to push, which goes before the agent's requests.
func (l *Limiter) BeginPush(ctx context.Context, agentID string) *Activity {
	return &Activity{Context: ctx, limiter: l, agentID: agentID, rank: leaving}
}

// BeginRun returns the context of an executor's run. If that came with a request, the two are one
// piece of work.
func (l *Limiter) BeginRun(ctx context.Context, agentID string) context.Context {
	if w := workOf(ctx); w == nil || w.limiter != l || w.agentID != agentID {
		return &Activity{Context: ctx, limiter: l, agentID: agentID, rank: arriving, accepted: true}
	}
	Accept(ctx)
	return ctx
}

// Accept says that the context's work can no longer be refused for lack of memory.
func Accept(ctx context.Context) {
	if w := workOf(ctx); w != nil {
		w.limiter.Memory.mu.Lock()
		defer w.limiter.Memory.mu.Unlock()
		w.accepted = true
	}
}

// End releases what was kept with [Grant.KeepToEnd]. It must not overlap that call.
func (w *Activity) End() {
	for _, g := range w.kept {
		g.Release()
	}
	w.kept = nil
}

// Hold waits until the context's work may use so many bytes more, or refuses with an [*Error]. Work
// that is larger than its agent's share runs alone. Outside any
// [Activity], and for what is small, the grant is nil.
func Hold(ctx context.Context, bytes int64) (*Grant, error) { return hold(ctx, bytes, false) }

func hold(ctx context.Context, bytes int64, forBody bool) (*Grant, error) {
	if bytes <= SmallWork {
		return nil, nil
	}
	w := workOf(ctx)
	if w == nil {
		return nil, nil
	}
	m := w.limiter.Memory
	c := &claim{work: w, bytes: bytes, rank: w.rank, granted: make(chan *Grant, 1), forBody: forBody}
	m.mu.Lock()
	if w.grants > 0 {
		c.rank = holding
	}
	refusable := !w.accepted
	m.enqueue(c)
	m.mu.Unlock()

	g, err := m.await(ctx, c, refusable)
	if err == nil {
		m.collectFor(bytes)
		return g, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.dequeue(c) {
		return <-c.granted, nil
	}
	m.serve()
	return nil, err
}

// Grow returns a grant of at least so many bytes in all, in place of g, which may be nil. If it fails,
// it returns g. It takes a little more than is asked, to suit a caller that keeps growing.
func Grow(ctx context.Context, g *Grant, bytes int64) (*Grant, error) {
	return grow(ctx, g, bytes, false)
}

// GrowBody is [Grow] for a request that has not begun to run. However much of it has arrived, it is
// refused if tasks under way hold the room that it needs.
func GrowBody(ctx context.Context, g *Grant, bytes int64) (*Grant, error) {
	return grow(ctx, g, bytes, true)
}

func grow(ctx context.Context, g *Grant, bytes int64, forBody bool) (*Grant, error) {
	if g == nil {
		return hold(ctx, bytes, forBody)
	}
	m := g.work.limiter.Memory
	m.mu.Lock()
	held := g.block.bytes
	m.mu.Unlock()
	if held >= bytes {
		return g, nil
	}
	more, err := hold(ctx, max(bytes-held, held/16, 2*SmallWork), forBody)
	more.change(func(m *Memory) {
		m.resize(g.block, g.block.bytes+more.block.bytes)
		m.resize(more.block, 0)
	})
	more.Release()
	return g, err
}

func (m *Memory) await(ctx context.Context, c *claim, refusable bool) (*Grant, error) {
	var review <-chan time.Time
	for began := time.Now(); ; {
		if refusable || c.forBody {
			review = time.After(stalledAfter)
		}
		select {
		case g := <-c.granted:
			return g, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-review:
		}
		if !refusable && !m.isFutile(c) {
			continue
		}
		if !m.moves(c.work.agentID) || time.Since(began) >= longestWait {
			what := fmt.Sprintf("%d MiB for large requests, answers and events in flight, of which one agent gets three quarters (--max-memory)", m.total>>20)
			return nil, &Error{What: what, RetryAfter: time.Second}
		}
	}
}

func (m *Memory) isFutile(c *claim) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return c.futile
}

// moves reports whether an agent's wait is likely to end: it has just given memory back, or it holds
// none and so is the next to get some.
func (m *Memory) moves(agentID string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.agents[agentID]; a != nil {
		return time.Since(a.moved) < stalledAfter
	}
	for _, a := range m.agents {
		if time.Since(a.moved) < stalledAfter {
			return true
		}
	}
	return false
}

// HeldUp reports whether the context's work waits for memory, or has got some within the last while.
// The silence of whatever it reads from is then this server's doing.
func HeldUp(ctx context.Context, within time.Duration) bool {
	w := workOf(ctx)
	if w == nil {
		return false
	}
	w.limiter.Memory.mu.Lock()
	defer w.limiter.Memory.mu.Unlock()
	return w.waits > 0 || time.Since(w.granted) < within
}

// Charge counts bytes that the context's work has allocated already. It never waits.
func Charge(ctx context.Context, bytes int64) *Grant {
	if bytes <= SmallWork {
		return nil
	}
	w := workOf(ctx)
	if w == nil {
		return nil
	}
	m := w.limiter.Memory
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newGrant(w, m.newBlock(w.agentID, bytes))
}

// CheckValues refuses, with a [*TooLarge], to decode many small values that would take more than an
// agent's share. No limit on sizes bounds that.
func CheckValues(ctx context.Context, bytes int64) error {
	if bytes > SmallWork && bytes > Room(ctx) {
		return &TooLarge{fmt.Sprintf("holds so many values that decoding it takes %d MiB, and one agent may use %d MiB (--max-memory)", bytes>>20, Room(ctx)>>20)}
	}
	return nil
}

// HoldValues is [Hold] after [CheckValues].
func HoldValues(ctx context.Context, bytes int64) (*Grant, error) {
	if err := CheckValues(ctx, bytes); err != nil {
		return nil, err
	}
	return Hold(ctx, bytes)
}

// Room returns the share of the context's agent. Outside any [Activity] there is no limit.
func Room(ctx context.Context) int64 {
	if w := workOf(ctx); w != nil {
		return w.limiter.Memory.Share()
	}
	return math.MaxInt64
}

// TooLarge refuses something that no wait would make room for. Its text is meant for the caller.
type TooLarge struct {
	// Problem completes a sentence that starts with the thing, and names the limit.
	Problem string
}

func (e *TooLarge) Error() string { return "the message or task " + e.Problem }

// DefaultEventBytes holds a file of 48 MB, in base64.
const DefaultEventBytes = 64 << 20

// MaxEvent returns the size of the largest event that the context's work may bring.
func MaxEvent(ctx context.Context) int {
	if w := workOf(ctx); w != nil {
		return int(w.limiter.EventBytes)
	}
	return DefaultEventBytes
}

// EventTooLarge refuses an event that is larger than limit.
func EventTooLarge(limit int) *TooLarge {
	return &TooLarge{fmt.Sprintf("is larger than the limit of %d bytes (--max-event)", limit)}
}
