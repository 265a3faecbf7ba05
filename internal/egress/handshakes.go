package egress

import (
	"container/list"
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A burst begins with firstHandshakes under way to one host, and never falls below fewestHandshakes.
	firstHandshakes, fewestHandshakes = 64, 8
	// A handshake has stood in a queue if it took this much more than twice the burst's fastest.
	handshakeSlack = 20 * time.Millisecond
)

// handshakes bounds the connections that are being set up to each host. Thousands at once would
// share a processor, here or there, until all of them timed out. The bound triples with each round
// of handshakes that keep their pace, however slow that is, and shrinks when they slow each other down.
type handshakes struct {
	mu     sync.Mutex
	bursts map[origin]*burst
	// waiting counts all waiters, so that a request that ends need not take the lock.
	waiting atomic.Int64
}

// burst is a host's handshakes. It lasts as long as any is under way.
type burst struct {
	underWay, limit int
	fastest         time.Duration
	// served is when a handshake last succeeded, or a waiter got another request's connection.
	served time.Time
	// Agents take turns, so that one's backlog does not hold up another's request.
	turns  list.List             // of agents' ids
	queues map[string]*list.List // of *waiter, by agent
}

// waiter is a request that waits for its turn to dial, or for a connection to one of its addresses.
type waiter struct {
	addresses []netip.Addr
	// next gives a connection, or nil for a turn. Nothing is sent once the waiter has left.
	next chan *conn
	left bool
}

// await returns a connection that has come free, or nil when the caller may dial and must then call
// finish. served reports whether the host served others meanwhile, which makes the wait ours and not its fault.
func (h *handshakes) await(ctx context.Context, to origin, agentID string, addresses []netip.Addr, deadline time.Time) (link *conn, served bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	b := h.bursts[to]
	if b == nil {
		b = &burst{limit: firstHandshakes, queues: map[string]*list.List{}}
		h.bursts[to] = b
	}
	if b.underWay < b.limit {
		b.underWay++
		return nil, false, nil
	}
	w, began := &waiter{addresses: addresses, next: make(chan *conn, 1)}, time.Now()
	b.enqueue(agentID, w)
	h.waiting.Add(1)
	defer h.waiting.Add(-1)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	h.mu.Unlock()
	select {
	case link = <-w.next:
	case <-ctx.Done():
		err = ctx.Err()
	}
	h.mu.Lock()
	if len(w.next) > 0 {
		link, err = <-w.next, nil
	}
	w.left = true
	return link, !b.served.Before(began), err
}

// finish ends a turn to dial, and passes it on.
func (h *handshakes) finish(to origin, took time.Duration, succeeded bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	b := h.bursts[to]
	b.underWay--
	if succeeded {
		b.adapt(took)
	}
	for w := b.first(); w != nil && b.underWay < b.limit; w = b.first() {
		b.underWay++
		b.give(nil)
	}
	if b.underWay == 0 {
		delete(h.bursts, to)
	}
}

// offer gives a connection that has come free to the first waiter, and reports whether there was one for it.
func (h *handshakes) offer(link *conn) bool {
	if h.waiting.Load() == 0 {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	b := h.bursts[link.route.origin]
	if b == nil {
		return false
	}
	if w := b.first(); w == nil || !slices.Contains(w.addresses, link.route.address) {
		return false
	}
	b.served = time.Now()
	b.give(link)
	return true
}

func (b *burst) adapt(took time.Duration) {
	if b.fastest == 0 || took < b.fastest {
		b.fastest = took
	}
	b.served = time.Now()
	switch {
	case took > 2*b.fastest+handshakeSlack:
		b.limit = max(b.limit-1, fewestHandshakes)
	case b.turns.Len() > 0:
		b.limit += 2
	}
}

func (b *burst) enqueue(agentID string, w *waiter) {
	if b.queues[agentID] == nil {
		b.queues[agentID] = list.New()
		b.turns.PushBack(agentID)
	}
	b.queues[agentID].PushBack(w)
}

// first returns the waiter whose turn is next, or nil. It drops those that have left.
func (b *burst) first() *waiter {
	for b.turns.Len() > 0 {
		if w := b.queues[b.turns.Front().Value.(string)].Front().Value.(*waiter); !w.left {
			return w
		}
		b.dequeue()
	}
	return nil
}

// give ends the wait of the waiter that first has returned.
func (b *burst) give(link *conn) { b.dequeue().next <- link }

func (b *burst) dequeue() *waiter {
	turn := b.turns.Front()
	agentID := turn.Value.(string)
	queue := b.queues[agentID]
	w := queue.Remove(queue.Front()).(*waiter)
	if queue.Len() > 0 {
		b.turns.MoveToBack(turn)
	} else {
		b.turns.Remove(turn)
		delete(b.queues, agentID)
	}
	return w
}
