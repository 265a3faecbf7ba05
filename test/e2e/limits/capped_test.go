package limits

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/internal/shares"
	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/binarytest"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

var (
	fullSize = flag.Bool("full-size", false, "run the memory tests at full size and on both stores, under a cap of 512 MiB")
	times    = flag.Int("times", 1, "multiply how many callers, streams and artifacts the memory tests have")
)

const rightCredential = "right"

// sized gives a size at full size, and otherwise an eighth of it.
func sized(size int) int {
	if *fullSize {
		return size
	}
	return max(size/8, 1)
}

// capped is the binary as it would run in a small cgroup, in front of an agent.
type capped struct {
	*binarytest.Server
	t      *testing.T
	capMiB int
	token  string
	// decides has the agent accept only rightCredential, and never answer one that says "slow".
	decides bool
	// proceed lets the agent go on after each task's first event.
	proceed chan struct{}
}

// eachStore runs a test on one store, and at full size on both. The flags choose the store.
func eachStore(t *testing.T, usual string, test func(t *testing.T, flags []string)) {
	for _, store := range []string{"embedded", "redis"} {
		if store == usual || *fullSize {
			t.Run(store, func(t *testing.T) {
				var flags []string
				if store == "redis" {
					flags = []string{"--redis", redistest.New(t).URL()}
				}
				test(t, flags)
			})
		}
	}
}

// onStores is eachStore for what an approved agent does, which must stay within the cap.
func onStores(t *testing.T, usual string, test func(*capped)) {
	eachStore(t, usual, func(t *testing.T, flags []string) {
		c := startCapped(t, flags...)
		c.token = c.Admin(t, "POST", "/admin/v1/agents", `{"name":"large"}`).Must().Get("token").Str
		test(c)
		c.wantPeakWithin(c.capMiB)
	})
}

func startCapped(t *testing.T, flags ...string) *capped {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	c := &capped{t: t, capMiB: 256, decides: slices.Contains(flags, "upstream"), proceed: make(chan struct{})}
	if *fullSize {
		c.capMiB = 512
	}
	agent := httptest.NewServer(http.HandlerFunc(c.play))
	t.Cleanup(agent.Close)
	c.Server = binarytest.Command{
		Args: append([]string{"--upstream", agent.URL}, flags...), Env: []string{fmt.Sprintf("GOMEMLIMIT=%dMiB", c.capMiB*shares.HeapTenths/10)},
	}.Serve(t)
	return c
}

func (c *capped) wantPeakWithin(mostMiB int) {
	peak := peakMiB(c.t, c.PID())
	c.t.Logf("peak: %d MiB", peak)
	if peak > mostMiB {
		c.t.Errorf("the server took %d MiB, want %d at most", peak, mostMiB)
	}
}

func peakMiB(t testing.TB, pid int) (peak int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	assert.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &peak)
	assert.NoError(t, err)
	return peak >> 10
}

// play is an agent that shows the message in its task, as the SDKs do. The message's first part
// says how many files it then sends, and how many bytes of base64 each has.
func (c *capped) play(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		fmt.Fprintf(w, `{"name":"files","capabilities":{"streaming":true},"supportedInterfaces":[{"url":"http://%s","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, r.Host)
		return
	}
	body, _ := io.ReadAll(r.Body)
	if credential := r.Header.Get("Authorization"); c.decides && credential != "Bearer "+rightCredential {
		if strings.Contains(credential, "slow") {
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	message := gjson.GetBytes(body, "params.message")
	var files, size int
	if _, err := fmt.Sscan(message.Get("parts.0.text").Str, &files, &size); err != nil {
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"no such task"}}`)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(result ...string) {
		for _, text := range append(append([]string{`data: {"jsonrpc":"2.0","id":1,"result":`}, result...), "}\n\n") {
			_, _ = io.WriteString(w, text)
		}
		w.(http.Flusher).Flush()
	}
	id := message.Get("messageId").Raw
	send(`{"task":{"id":`, id, `,"contextId":"c","status":{"state":"TASK_STATE_WORKING"},"history":[`, message.Raw, `]}}`)
	select {
	case <-c.proceed:
	case <-r.Context().Done():
	}
	for i, file := 0, strings.Repeat("Zm9v", size/4); i < files; i++ {
		send(`{"artifactUpdate":{"taskId":`, id, fmt.Sprintf(`,"artifact":{"artifactId":"%d","parts":[{"raw":"`, i), file, `"}]}}}`)
	}
	send(`{"statusUpdate":{"taskId":`, id, `,"status":{"state":"TASK_STATE_COMPLETED"}}}`)
}

// tally is what is kept of a body that may be huge.
type tally struct {
	bytes      int
	head, tail string
}

func (y *tally) Write(piece []byte) (int, error) {
	const kept = 1000
	y.bytes += len(piece)
	y.head += string(piece[:min(len(piece), kept-len(y.head))])
	y.tail += string(piece[max(len(piece)-kept, 0):])
	y.tail = y.tail[max(len(y.tail)-kept, 0):]
	return len(piece), nil
}

func (y *tally) completed() bool {
	return strings.Contains(strings.ToLower(y.head+y.tail), `completed"`)
}

// open sends a JSON-RPC request, again for as long as it is told to retry, and returns the answer's body.
func (c *capped) open(method, params string) io.ReadCloser { return c.openBatch(1, method, params) }

// openBatch is open for so many equal calls in one request.
func (c *capped) openBatch(calls int, method, params string) io.ReadCloser {
	texts := []string{`{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":`, params, "}"}
	if calls > 1 {
		texts = []string{"[", strings.Repeat(","+strings.Join(texts, ""), calls)[1:], "]"}
	}
	for {
		body := io.MultiReader(strings.NewReader(texts[0]), strings.NewReader(texts[1]), strings.NewReader(texts[2]))
		request := assert.Must(http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.URL+"/a2a", body))
		request.Header.Set("Authorization", "Bearer "+c.token)
		if !strings.Contains(method, "/") {
			request.Header.Set("A2A-Version", servertest.V1)
		}
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			c.t.Error(err)
			return http.NoBody
		}
		if answer.Header.Get("Retry-After") == "" {
			return answer.Body
		}
		answer.Body.Close()
	}
}

// wantWhole reads an answer or a stream, which must show a completed task and have at least so many bytes.
func (c *capped) wantWhole(what string, body io.ReadCloser, bytes int) {
	defer body.Close()
	var got tally
	if _, err := io.Copy(&got, body); err != nil || got.bytes < bytes || !got.completed() {
		c.t.Errorf("%s: got %d of %d bytes and %v: %s ... %s", what, got.bytes, bytes, err, got.head, got.tail)
	}
}

func (c *capped) call(method, params string) gjson.Result {
	body := c.open(method, params)
	defer body.Close()
	answer := gjson.ParseBytes(assert.Must(io.ReadAll(body)))
	if !answer.Get("result").Exists() {
		c.t.Fatalf("%s: %s", method, answer.Raw)
	}
	return answer.Get("result")
}

// begin starts a task whose agent is to send files, and returns its id.
func (c *capped) begin(name, files, size int) string {
	return c.call("SendMessage", fmt.Sprintf(
		`{"message":{"messageId":"%d","role":"ROLE_USER","parts":[{"text":"%d %d"}]},"configuration":{"returnImmediately":true}}`, name, files, size,
	)).Get("task.id").Str
}

// webhook returns a URL, and a channel that gets the most bytes of any push once a task has completed.
func (c *capped) webhook() (url string, largest <-chan int) {
	var mu sync.Mutex
	most, done := 0, make(chan int, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var push tally
		_, err := io.Copy(&push, r.Body)
		mu.Lock()
		defer mu.Unlock()
		most = max(most, push.bytes)
		if err == nil && push.completed() && len(done) == 0 {
			done <- most
		}
	}))
	c.t.Cleanup(receiver.Close)
	return receiver.URL, done
}

func together(count int, do func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() { do(i) })
	}
	all.Wait()
}
