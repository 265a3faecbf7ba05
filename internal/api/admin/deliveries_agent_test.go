package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/test/kit/assert"
)

func TestAnAgentHasOneReplayAtATimeAndLosesNoTurnByGivingUp(t *testing.T) {
	t.Parallel()
	turns := &replayTurns{slots: semaphore.NewWeighted(agentReplays)}
	var release func()
	for i := range agentReplays {
		release = assert.Must(turns.take(t.Context(), strconv.Itoa(i)))
	}
	_, err := turns.take(t.Context(), "0")
	refusal, _ := apierr.Of(err)
	assert.Equal(t, "the status of a second replay", refusal.Status, http.StatusTooManyRequests)

	impatient, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, err := turns.take(impatient, "late"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a replay that gave up waiting for a slot ended with %v", err)
	}
	release()
	assert.Must(turns.take(t.Context(), "late"))()
	assert.Must(turns.take(t.Context(), strconv.Itoa(agentReplays-1)))()
}
