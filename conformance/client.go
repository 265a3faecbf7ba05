package conformance

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
)

const (
	// maxBody bounds what is read of any answer or delivery.
	maxBody = 8 << 20
	// maxQuickRequests bounds the requests in flight, apart from sends, which may last as long as their task.
	maxQuickRequests = 8
)

// request is one HTTP request to the server under test.
type request struct {
	method, url string
	token       string
	version     string
	extension   string
	body        []byte
	// slow marks a request that may last as long as a task.
	slow bool
	// enough ends the reading of an event stream once it returns true for an event.
	enough func(data value) bool
}

// reply is the outcome of a request.
type reply struct {
	exchange
	status int
	events []value // the data of each server-sent event
	err    error   // set if no whole answer came
}

func (r reply) result() value { return r.answer.body.get("result") }

// code is the JSON-RPC error code, or 0.
func (r reply) code() int64 { return r.answer.body.number("error", "code") }

// succeeded reports whether a JSON-RPC result came, even a null one.
func (r reply) succeeded() bool {
	return r.status == http.StatusOK && r.result() != nil && !r.answer.body.get("error").present()
}

// refused reports whether the server answered with a refusal, in HTTP or JSON-RPC.
func (r reply) refused() bool { return r.code() != 0 || r.status/100 == 4 }

// denied reports whether the server refused the caller rather than the request.
func (r reply) denied() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden ||
		r.code() == codeUnauthenticated || r.code() == codeUnauthorized
}

// String says in a few words what came back.
func (r reply) String() string {
	message := r.answer.body.text("error", "message")
	switch {
	case r.err != nil:
		return "no answer (" + r.err.Error() + ")"
	case r.code() != 0:
		return fmt.Sprintf("error %d (%s)", r.code(), message)
	case r.succeeded():
		return "a result"
	case message != "":
		return fmt.Sprintf("HTTP %d (%s)", r.status, message)
	}
	return fmt.Sprintf("HTTP %d", r.status)
}

type client struct {
	http  *http.Client
	quick chan struct{}
}

func newClient(s settings) *client {
	return &client{
		quick: make(chan struct{}, maxQuickRequests),
		http: &http.Client{
			Transport: s.Transport,
			Timeout:   s.Timeout,
			CheckRedirect: func(next *http.Request, via []*http.Request) error {
				if len(via) > 5 || !sameOrigin(next.URL, via[0].URL) {
					return http.ErrUseLastResponse
				}
				return nil
			},
		},
	}
}

func (c *client) do(ctx context.Context, req request) reply {
	header := http.Header{}
	for name, text := range map[string]string{"A2A-Version": req.version, "A2A-Extensions": req.extension} {
		if text != "" {
			header.Set(name, text)
		}
	}
	if req.token != "" {
		header.Set("Authorization", "Bearer "+req.token)
	}
	if req.body != nil {
		header.Set("Content-Type", "application/json")
	}
	header.Set("Accept", "application/json")
	if req.enough != nil {
		header.Set("Accept", "text/event-stream")
	}
	header.Set("User-Agent", "a2apush-conformance")

	if !req.slow {
		c.quick <- struct{}{}
		defer func() { <-c.quick }()
	}
	var r reply
	r.request = httpMessage{line: req.method + " " + req.url, header: header, body: req.body}
	r.answer.line = "no answer"
	r.err = c.roundTrip(ctx, req, &r)
	if wrapped := (*url.Error)(nil); errors.As(r.err, &wrapped) {
		r.err = wrapped.Err // The request is shown beside it.
	}
	return r
}

func (c *client) roundTrip(ctx context.Context, req request, r *reply) error {
	httpRequest, err := http.NewRequestWithContext(ctx, req.method, req.url, bytes.NewReader(req.body))
	if err != nil {
		return err
	}
	httpRequest.Header = r.request.header
	response, err := c.http.Do(httpRequest)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	r.status = response.StatusCode
	r.answer = httpMessage{line: "HTTP " + response.Status, header: response.Header}

	var body bytes.Buffer
	source := io.TeeReader(io.LimitReader(response.Body, maxBody), &body)
	if req.enough != nil && r.answer.mediaType() == "text/event-stream" {
		r.events, err = readEvents(source, req.enough)
	} else {
		_, err = io.Copy(io.Discard, source)
	}
	r.answer.body = body.Bytes()
	return err
}

// readEvents returns the data of server-sent events until the stream ends or enough is true.
func readEvents(stream io.Reader, enough func(data value) bool) ([]value, error) {
	var (
		events []value
		data   []string
	)
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		if text, ok := strings.CutPrefix(lines.Text(), "data:"); ok {
			data = append(data, strings.TrimPrefix(text, " "))
		} else if lines.Text() == "" && data != nil {
			event := value(strings.Join(data, "\n"))
			events, data = append(events, event), nil
			if enough(event) {
				break
			}
		}
	}
	return events, lines.Err()
}

// envelope returns a well-formed JSON-RPC request with a fresh id.
func envelope(method string, params object) []byte {
	encodedParams := json.RawMessage(params.encode())
	encoded, err := json.Marshal(jsonrpc2.Request{
		ID:     jsonrpc2.ID{Str: rand.Text()[:8], IsString: true},
		Method: method,
		Params: &encodedParams,
	})
	if err != nil {
		panic(err) // The parameters have just been encoded.
	}
	return encoded
}
