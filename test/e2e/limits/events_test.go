package limits

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush"
	"github.com/a2apush/a2apush/test/kit/agents"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

func TestRefusalsOfLargeMessagesNameTheirFlag(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{Limits: a2apush.Limits{EventBytes: 200_000, MemoryBytes: 4 << 20}, Executor: agents.Plays{OnExecute: func(turn agents.Turn) {
		if values, _ := turn.Message.Parts[0].Data().([]any); len(values) == 0 {
			turn.Status(sdk.TaskStateWorking, "")
			turn.Chunk(strings.Repeat("x", 200_000))
		} else {
			turn.Reply(fmt.Sprintf("%d of %T", len(values), values[0]))
		}
	}}})
	token := s.NewAgent("caller").Token
	data := func(count int) string { return `{"data":[` + strings.Repeat(`{"":0},`, count-1) + `{}]}` }
	for _, c := range []struct {
		token, part, says string
		status            int
	}{
		{token, data(5000), "5000 of map[string]interface {}", http.StatusOK},
		{token, data(20_000), "(--max-memory)", http.StatusRequestEntityTooLarge},
		{token, strings.Repeat(`{"text":""},`, 15_000) + `{"text":""}`, "(--max-memory)", http.StatusRequestEntityTooLarge},
		{token, data(30_000), "200000 bytes (--max-event)", http.StatusRequestEntityTooLarge},
		{token, `{"text":"answer at length"}`, "200000 bytes (--max-event)", http.StatusOK},
		{"", data(20_000), "65536 bytes", http.StatusRequestEntityTooLarge},
	} {
		params := `{"message":{"messageId":"1","role":"ROLE_USER","parts":[` + c.part + `]}}`
		for _, answer := range []servertest.Answer{s.A2A(t, c.token, servertest.V1).Call("SendMessage", params), s.Do("POST", "/a2a/rest/message:send", c.token, params)} {
			if answer.Status != c.status || !strings.Contains(answer.Body, c.says) {
				t.Errorf("got %d %.400s, want %d with %q", answer.Status, answer.Body, c.status, c.says)
			}
		}
	}
}

func TestASnapshotThatNoShareHoldsStillBringsItsState(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{PushEvents: "final", Limits: a2apush.Limits{MemoryBytes: 2 << 20}, Executor: agents.Plays{OnExecute: func(turn agents.Turn) {
		for range 3 {
			turn.Chunk(strings.Repeat("x", 1<<20))
		}
		turn.Status(sdk.TaskStateCompleted, "")
	}}})
	hook := servertest.NewWebhook(t)
	s.A2A(t, s.NewAgent("caller").Token, servertest.V1).Call("SendMessage", fmt.Sprintf(
		`{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"go"}]},"configuration":{"returnImmediately":true,"taskPushNotificationConfig":{"url":%q}}}`, hook.URL)).Must()
	assert.Equal(t, "the pushed state", hook.Next().Get("statusUpdate.status.state").Str, string(sdk.TaskStateCompleted))
}

// Many clients send all of a body before they read.
func TestAnUploadThatFindsNoRoomCanBeFinishedAndHearsWhy(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, a2apush.Options{Limits: a2apush.Limits{MemoryBytes: 4 << 20}, Executor: agents.Plays{OnExecute: func(turn agents.Turn) {
		turn.Status(sdk.TaskStateWorking, "")
		<-turn.Ctx.Done()
	}}})
	token := s.NewAgent("caller").Token
	client := s.A2A(t, token, servertest.V1)
	holder := client.Send(servertest.Saying{Text: strings.Repeat("x", 1<<20), NoWait: true}).TaskID()
	defer client.OnTask("CancelTask", holder)

	front := httptest.NewUnstartedServer(s.Handler)
	front.Config.ReadTimeout = 1900 * time.Millisecond // less than the wait for memory, which must not count
	front.Start()
	defer front.Close()
	body := client.Request("SendMessage", client.Params(servertest.Saying{Text: strings.Repeat("x", 24<<20)}))
	request := assert.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, front.URL+"/a2a", strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	conn := assert.Must(net.Dial("tcp", request.Host))
	defer conn.Close()
	assert.NoError(t, request.Write(conn))
	answer, err := http.ReadResponse(bufio.NewReader(conn), request)
	assert.NoError(t, err)
	defer answer.Body.Close()
	assert.Equal(t, "Retry-After", answer.Header.Get("Retry-After"), "1")
	assert.Contains(t, "the refusal", string(assert.Must(io.ReadAll(answer.Body))), "(--max-memory)")
}
