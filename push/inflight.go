package push

import (
	"sync"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/shares"
)

// class is a kind of request that has limits of its own, so that it never takes a healthy webhook's place.
type class uint8

const (
	healthy  class = iota
	failing        // its webhook has failed, and has not caught up since
	stranger       // its agent is not approved
)

func classOf(taker limits.Taker, behind bool) class {
	switch {
	case taker.Stranger:
		return stranger
	case behind:
		return failing
	}
	return healthy
}

// inFlightLimits are the requests of each class that one node makes at once.
var inFlightLimits = [...]struct{ host, node int }{
	healthy:  {host: 2048, node: 8192},
	failing:  {host: 256, node: 1024},
	stranger: {host: 128, node: 512},
}

const (
	// requestBytes is the machine's memory that one request in flight has to be backed by. A request
	// over TLS holds about half of that.
	requestBytes = 128 << 10
	// hostTimes lets one agent have seven eighths of a host's limit.
	hostTimes = 7
)

// inFlight shares out the requests that are under way. An agent gets half of the room that the others
// leave, and each of its hosts half of what the agent's other hosts leave. So slow webhooks hold
// back only their own agent's other webhooks on their own host.
type inFlight struct {
	mu     sync.Mutex
	counts map[lane]int
	total  int
}

// lane is a class's requests to a host, for an agent, both, or with neither on the whole node.
type lane struct {
	class       class
	port        int
	host, agent string
}

// lanes are those that one request counts in.
type lanes struct{ node, host, agent, agentAtHost lane }

func lanesOf(to *recipient, c class) lanes {
	host, port := to.target.Host, to.target.Port
	return lanes{lane{class: c}, lane{c, port, host, ""}, lane{class: c, agent: to.agentID}, lane{c, port, host, to.agentID}}
}

// acquire counts a request, unless it is past a limit. It never waits: a webhook past a limit is
// deferred, so it holds no memory meanwhile. sockets is how many connections the node may have.
func (f *inFlight) acquire(in lanes, sockets int) bool {
	capacity := min(sockets, int(shares.Memory()/requestBytes))
	limit := inFlightLimits[in.node.class]

	f.mu.Lock()
	defer f.mu.Unlock()
	free, ofClass, atHost := capacity-f.total, f.counts[in.node], f.counts[in.agentAtHost]
	if in.node.class != healthy {
		free = shares.Room(free, ofClass, 1)
	}
	forAgent := shares.Room(min(free, limit.node-ofClass), f.counts[in.agent], 1)
	if shares.Room(forAgent, atHost, 1) <= 0 || shares.Room(limit.host-f.counts[in.host], atHost, hostTimes) <= 0 {
		return false
	}
	f.add(in, 1)
	return true
}

func (f *inFlight) release(in lanes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(in, -1)
}

func (f *inFlight) add(in lanes, delta int) {
	if f.counts == nil {
		f.counts = map[lane]int{}
	}
	f.total += delta
	for _, l := range [...]lane{in.node, in.host, in.agent, in.agentAtHost} {
		if count := f.counts[l] + delta; count > 0 {
			f.counts[l] = count
		} else {
			delete(f.counts, l)
		}
	}
}
