package hosted_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// The relay ends such a task with a whole Task event, which it builds on the stored one.
func TestACancelWithALateArtifactKeepsALongHistory(t *testing.T) {
	t.Parallel()
	var turn atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodGet {
			fmt.Fprintf(w, `{"name":"asker","supportedInterfaces":[{"url":"http://%s/","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, r.Host)
			return
		}
		body, _ := io.ReadAll(r.Body)
		method := gjson.GetBytes(body, "method").Str
		if method == "SendMessage" {
			turn.Add(1)
		}
		task := fmt.Sprintf(`{"id":"t","contextId":"c","status":{"state":"TASK_STATE_INPUT_REQUIRED","message":{"messageId":"q%d","role":"ROLE_AGENT","parts":[{"text":"more?"}]}}}`, turn.Load())
		switch method {
		case "SendMessage":
			task = `{"task":` + task + `}`
		case "CancelTask":
			task = `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_CANCELED"},"artifacts":[{"artifactId":"a","parts":[{"text":"late"}]}]}`
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, gjson.GetBytes(body, "id").Raw, task)
	}))
	t.Cleanup(upstream.Close)
	client := servertest.Start(t, a2apush.Options{
		Upstream:     upstream.URL,
		Authenticate: func(*http.Request) (*a2asrv.User, error) { return &a2asrv.User{Name: "ada"}, nil },
	}).A2A(t, "ada", servertest.V1)

	const turns = 24
	id := client.Send(servertest.Saying{Text: "answer"}).TaskID()
	for range turns - 1 {
		client.Send(servertest.Saying{Text: "answer", TaskID: id}).Must()
	}
	canceled := client.Call("CancelTask", `{"id":"`+id+`"}`)
	assert.Equal(t, "the artifact", canceled.Get("result.artifacts.0.parts.0.text").Str, "late")
	assert.Equal(t, "the caller's messages", strings.Count(canceled.Get("result.history").Raw, `"text":"answer"`), turns)
}
