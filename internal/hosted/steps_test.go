package hosted

import (
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestOnlyAChunkThatNobodyAwaitsLingers(t *testing.T) {
	t.Parallel()
	chunk := &step{Entry: tasklog.Entry{Event: &sdk.TaskArtifactUpdateEvent{}}}
	status := &step{Entry: tasklog.Entry{Event: &sdk.TaskStatusUpdateEvent{}}}
	r := &run{host: &host{}, lease: &jobs.Lease{}, state: running}
	r.DB = dbtest.NewSite(t).Node().DB

	r.slack, r.slackAt = leastSlack-time.Millisecond, r.DB.Now().Add(time.Hour)
	assert.Equal(t, "with a webhook that keeps up", r.patience(chunk), 0)
	r.slack = leastSlack
	assert.Equal(t, "with webhooks that lag", r.patience(chunk), leastSlack)
	assert.Equal(t, "a status", r.patience(status), 0)
	unwatch := r.DB.Watch(tasklog.Topic(r.id()), func() {})
	assert.Equal(t, "while a caller streams", r.patience(chunk), 0)
	unwatch()
	r.slackAt = r.DB.Now().Add(-mostSlack)
	assert.Equal(t, "after a pause", r.patience(chunk), 0)
}

func TestAStatusEndsTheWaitOfAChunk(t *testing.T) {
	t.Parallel()
	r := &run{host: &host{}, lease: &jobs.Lease{}, steps: make(chan *step, aheadEvents), hurry: make(chan struct{}, 1)}
	r.DB, r.execCtx = dbtest.NewSite(t).Node().DB, &a2asrv.ExecutorContext{TaskID: "task", ContextID: "context"}
	r.Limiter = &limits.Limiter{}
	r.Limiter.EventBytes = 1 << 10
	r.notes = &notes{info: r.execCtx.TaskInfo()}
	var hurried []int
	r.consume(t.Context(), agents.Play(func(turn agents.Turn) {
		turn.Chunk("1")
		turn.Chunk("2")
		hurried = append(hurried, len(r.hurry))
		turn.Status(sdk.TaskStateAuthRequired, "")
		hurried = append(hurried, len(r.hurry))
	}).Events, true)
	assert.Equal(t, "hurried after the chunks and after the status", hurried, []int{0, 1})
}
