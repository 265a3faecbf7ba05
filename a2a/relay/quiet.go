package relay

import (
	"math/rand/v2"
	"time"
)

const (
	// streamCheck is how long an open stream may be silent before the task is read anyway.
	streamCheck = 30 * time.Second
	// checksPerSecond is about how many such reads an upstream gets, however many of its tasks are quiet.
	checksPerSecond = 20
)

// quietCheck returns how long to wait on a silent stream. Among many tasks it varies, so that those
// that began together are not read together.
func (in *invocation) quietCheck() time.Duration {
	mean := time.Duration(in.invocations.Load()) * time.Second / checksPerSecond
	return max(rand.N(2*mean+1), streamCheck)
}
