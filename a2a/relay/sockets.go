package relay

import (
	"context"
	"fmt"
	"iter"
	"net"
	"sync"
	"time"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/shares"
)

// All relays of the process share these. openCalls are the sends and subscriptions that hold a socket.
var (
	sockets   = shares.Process().NewUse()
	openCalls shares.Agents
)

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !sockets.Take(1) {
		return nil, shares.ErrNoSocket
	}
	conn, err := sockets.Open(func() (net.Conn, error) {
		return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// slot is one of [openCalls]. Calling it gives it back, and a second call does nothing.
type slot func()

// takeSlot counts a call that may stay open for long, or refuses it if the task's agent has its share.
func (in *invocation) takeSlot(to *endpoint) (slot, error) {
	if to.protocol == overGRPC || in.upstream.multiplexes.Load() {
		return func() {}, nil
	}
	agentID := in.visit.AgentID
	held, ok := openCalls.Take(agentID, sockets.Limit())
	if !ok {
		what := fmt.Sprintf("%d connections to upstream agents for one agent's working tasks, its share of the server's file descriptors (ulimit -n)", held)
		return nil, &limits.Error{What: what, RetryAfter: time.Second}
	}
	return sync.OnceFunc(func() { openCalls.Release(agentID) }), nil
}

// during gives the slot back when the answers end.
func (s slot) during(answers iter.Seq[answer]) iter.Seq[answer] {
	return func(yield func(answer) bool) {
		defer s()
		answers(yield)
	}
}
