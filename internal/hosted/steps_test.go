package hosted

import (
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/jobs"
	"github.com/a2apush/a2apush/internal/tasklog"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/dbtest"
)

func TestOnlyAChunkThatNobodyAwaitsLingers(t *testing.T) {
	t.Parallel()
	chunk := &step{Entry: tasklog.Entry{Event: &sdk.TaskArtifactUpdateEvent{}}}
	status := &step{Entry: tasklog.Entry{Event: &sdk.TaskStatusUpdateEvent{}}}
	r := &run{host: &host{}, lease: &jobs.Lease{}, state: running}
	r.DB = dbtest.NewSite(t).Node().DB

	r.slack = leastSlack - time.Millisecond
	assert.Equal(t, "with a webhook that keeps up", r.patience(chunk), 0)
	r.slack = leastSlack
	assert.Equal(t, "with webhooks that lag", r.patience(chunk), leastSlack)
	assert.Equal(t, "a status", r.patience(status), 0)
	defer r.DB.Watch(tasklog.Topic(r.id()), func() {})()
	assert.Equal(t, "while a caller streams", r.patience(chunk), 0)
}
