package limits

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestALargeReadWaitsOnlyForItsOwnAgentAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLimiter(Config{})
		wait := func(agentID string) time.Duration {
			began := time.Now()
			BeginLargeRead(l.BeginRequest(t.Context(), agentID))()
			return time.Since(began)
		}
		end := BeginLargeRead(l.BeginRequest(t.Context(), "a"))
		assert.Equal(t, "another agent's wait", wait("b"), 0)
		assert.Equal(t, "the wait behind a read that hangs", wait("a"), readPatience)
		time.AfterFunc(time.Millisecond, end)
		assert.Equal(t, "the wait behind a read that ends", wait("a"), time.Millisecond)
	})
}
