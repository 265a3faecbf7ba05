// Package subject is the server under measurement, in its own process: the a2apush library, the
// floor, or the official Go SDK's server, which is the peer and the upstream agent. All play the same scripts.
package subject

import (
	"context"
	"crypto/tls"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/bench/child"
)

// Role names the process.
const Role = "server"

// Addresses are where a server listens. Only a2apush has Admin and GRPC, and only the peer has Plain,
// which is its agent without TLS, for a relay to front.
type Addresses struct{ Public, Admin, GRPC, Plain string }

// Service is what the benchmark calls in the server's process.
type Service struct {
	executor executor
	ours     *a2apush.Server
	stop     context.CancelFunc
	stopped  chan struct{}
	pushes   peerTransport
	floor    *floor
}

// listeners are a server's two ports, and the TLS configuration that it also dials with.
type listeners struct {
	tls *tls.Config
	// public has TLS. side has none: it is a2apush's admin listener, or the agent for a relay to front.
	public, side *child.Listener
}

func listen(identity child.Identity) (l listeners, err error) {
	if l.tls, err = identity.TLS(); err != nil {
		return l, err
	}
	if l.public, err = child.Listen(0, l.tls); err != nil {
		return l, err
	}
	l.side, err = child.Listen(0, nil)
	return l, err
}

// Release starts a burst. Only the floor waits for its end.
func (s *Service) Release(burst Burst, _ *child.None) error {
	if s.floor != nil {
		return s.floor.play(burst)
	}
	s.executor.release(burst)
	return nil
}

func card() *sdk.AgentCard {
	return &sdk.AgentCard{
		Name: "Benchmark agent", Description: "Follows the script that a message names.", Version: "1",
		Capabilities:      sdk.AgentCapabilities{Streaming: true, PushNotifications: true},
		DefaultInputModes: []string{"text/plain"}, DefaultOutputModes: []string{"text/plain"},
		Skills: []sdk.AgentSkill{{ID: "script", Name: "Script", Description: "Completes, asks or streams.", Tags: []string{"benchmark"}}},
	}
}
