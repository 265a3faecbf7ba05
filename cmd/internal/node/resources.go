package node

import (
	"net/http"
	"os"
	"runtime/debug"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/shares"
)

// limitMemory has Go collect garbage harder as the process nears its cgroup's limit, unless the
// operator has set GOMEMLIMIT. The rest is for the store's caches, which Go does not count.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(shares.Memory() / 10 * shares.HeapTenths)
	}
}

// serveLimited serves a listener, whose connections get one part in so many of the file
// descriptors. Callers then cannot take those that the store and the webhooks need.
func serveLimited(server *http.Server, listener *Listener, parts int) error {
	conns := limits.LimitConns(listener.Listener, shares.Descriptors()/parts)
	conns.Watch(server)
	return serve(server, &Listener{Listener: conns})
}
