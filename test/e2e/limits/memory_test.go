package limits

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/a2apush/a2apush/test/kit/servertest"
)

const megabyte = 1_000_000

func base64Of(bytes int) int { return bytes / 3 * 4 }

func TestLargeFilesReachStreamsWebhooksAndGetTaskWithinTheCap(t *testing.T) {
	onStores(t, "embedded", func(c *capped) {
		size, tasks := base64Of(sized(40*megabyte)), 2**times
		var ids []string
		var streams []io.ReadCloser
		var webhooks []<-chan int
		for i := range tasks {
			id := c.begin(i, 1, size)
			ids = append(ids, id)
			for n := range max(16/tasks*2, 4) {
				url, largest := c.webhook()
				webhooks = append(webhooks, largest)
				if n%4 == 3 {
					c.call("tasks/pushNotificationConfig/set", fmt.Sprintf(`{"taskId":%q,"pushNotificationConfig":{"url":%q}}`, id, url))
				} else {
					c.call("CreateTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%q,"url":%q}`, id, url))
				}
			}
			for _, method := range []string{"SubscribeToTask", "SubscribeToTask", "tasks/resubscribe", "tasks/resubscribe"} {
				streams = append(streams, c.open(method, `{"id":"`+id+`"}`))
			}
		}
		close(c.proceed)
		together(len(streams), func(i int) { c.wantWhole("a stream", streams[i], size) })
		together(2*tasks, func(i int) {
			c.wantWhole("the task", c.open([]string{"GetTask", "tasks/get"}[i%2], `{"id":"`+ids[i/2]+`"}`), size)
		})
		for _, largest := range webhooks {
			select {
			case got := <-largest:
				if got < size {
					c.t.Errorf("a webhook's largest push had %d bytes, want %d", got, size)
				}
			case <-time.After(10 * servertest.Patience):
				c.t.Fatal("a webhook did not get the task's end")
			}
		}
	})
}

func TestLargeUploadsStayWithinTheCap(t *testing.T) {
	onStores(t, "embedded", func(c *capped) {
		close(c.proceed)
		values := "[" + strings.Repeat(`{"":0},`, (sized(32<<20)-1000)/7) + "0]"
		parts := []string{`{"raw":"` + strings.Repeat("Zm9v", sized(20*megabyte)/3) + `"}`, `{"data":` + values + `}`, `{"text":"","metadata":{"a":` + values + `}}`}
		together(len(parts)**times, func(i int) {
			part := parts[i%len(parts)]
			c.wantWhole("the answer", c.open("SendMessage", fmt.Sprintf(`{"message":{"messageId":"%d","role":"ROLE_USER","parts":[{"text":"0 0"},%s]}}`, i, part)), len(part))
		})
	})
}

func TestALargeTaskIsReadAndReferredToWithinTheCap(t *testing.T) {
	onStores(t, "redis", func(c *capped) {
		files := sized(100) * *times
		id := c.begin(0, files, megabyte)
		stream := c.open("SubscribeToTask", `{"id":"`+id+`"}`)
		close(c.proceed)
		c.wantWhole("the stream", stream, files*megabyte)
		together(8, func(int) { c.wantWhole("the task", c.open("GetTask", `{"id":"`+id+`"}`), files*megabyte) })
		c.wantWhole("the list", c.open("ListTasks", `{"includeArtifacts":true}`), files*megabyte)
		references := strings.Repeat(`,"`+id+`"`, 100)[1:]
		c.wantWhole("a message that refers to it", c.open("SendMessage",
			`{"message":{"messageId":"r","role":"ROLE_USER","parts":[{"text":"0 0"}],"referenceTaskIds":[`+references+`]}}`), 1)
	})
}

func TestBatchesOfLargeAnswersStayWithinTheCap(t *testing.T) {
	onStores(t, "embedded", func(c *capped) {
		const calls = 40
		size := sized(800_000) // Alone, such a task is answered whole.
		id := c.begin(0, 1, size)
		stream := c.open("SubscribeToTask", `{"id":"`+id+`"}`)
		close(c.proceed)
		c.wantWhole("the stream", stream, size)
		// Nobody reads until all have begun.
		answers := make([]io.ReadCloser, sized(30)**times)
		together(len(answers), func(i int) { answers[i] = c.openBatch(calls, "GetTask", `{"id":"`+id+`"}`) })
		together(len(answers), func(i int) { c.wantWhole("a batch", answers[i], calls*size) })
	})
}

func TestAnEventForManyStreamsStaysWithinTheCap(t *testing.T) {
	onStores(t, "redis", func(c *capped) {
		// Past --max-streams, the event grows in place of their number.
		streams := make([]io.ReadCloser, min(sized(1000)**times, 4000))
		size := sized(1000) * *times / len(streams) * megabyte
		id := c.begin(0, 1, size)
		for i := range streams {
			streams[i] = c.open([]string{"SubscribeToTask", "tasks/resubscribe"}[i%2], `{"id":"`+id+`"}`)
		}
		close(c.proceed)
		together(len(streams), func(i int) { c.wantWhole("a stream", streams[i], size) })
	})
}
