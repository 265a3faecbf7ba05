package subject

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/hibiken/asynq"
)

const (
	// queueWorkers and queueConnections are generous, so that many of asynq's writes share a sync.
	queueWorkers     = 64
	queueConnections = 128
)

// queueSender is the usual way to make the SDK's pushes durable: each becomes a job of asynq.
// Its worker runs in the same process. It neither signs nor keeps a task's pushes in order.
type queueSender struct {
	jobs *asynq.Client
	http http.Client
}

func newQueueSender(redisAddress string) (*queueSender, error) {
	redis := asynq.RedisClientOpt{Addr: redisAddress, PoolSize: queueConnections, ReadTimeout: time.Minute}
	q := &queueSender{jobs: asynq.NewClient(redis), http: http.Client{Timeout: 30 * time.Second}}
	return q, asynq.NewServer(redis, asynq.Config{Concurrency: queueWorkers, LogLevel: asynq.FatalLevel}).Start(q)
}

// SendPush stores a job whose payload is three lines: the URL, the token and the body.
func (q *queueSender) SendPush(ctx context.Context, config *sdk.PushConfig, event sdk.Event) error {
	body, err := json.Marshal(sdk.StreamResponse{Event: event})
	if err != nil {
		return err
	}
	_, err = q.jobs.EnqueueContext(ctx, asynq.NewTask("push", append([]byte(config.URL+"\n"+config.Token+"\n"), body...)))
	return err
}

// ProcessTask posts a job's push.
func (q *queueSender) ProcessTask(ctx context.Context, job *asynq.Task) error {
	lines := bytes.SplitN(job.Payload(), []byte("\n"), 3)
	request, err := newPush(ctx, string(lines[0]), string(lines[1]), lines[2])
	if err != nil {
		return err
	}
	return accepted(q.http.Do(request))
}

func newPush(ctx context.Context, url, token string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err == nil {
		request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Notification-Token": {token}}
	}
	return request, err
}

func accepted(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	if !strings.HasPrefix(response.Status, "2") {
		err = fmt.Errorf("the webhook answered %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
