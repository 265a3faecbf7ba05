package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2aevent"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	eventStream = "text/event-stream"
	// maxErrorBytes bounds what is read of an answer whose status is not 2xx.
	maxErrorBytes = 1 << 20
)

// exchange makes an HTTP request of either binding and yields its answers.
func (u *upstream) exchange(ctx context.Context, to *endpoint, req request, method string, target *url.URL, body []byte) iter.Seq[answer] {
	return func(yield func(answer) bool) {
		header := req.serviceParams(to)
		header.Set("Accept", "application/json")
		if req.op.streams() {
			header.Set("Accept", eventStream)
		}
		if body != nil {
			header.Set("Content-Type", "application/json")
		}
		response, err := u.request(ctx, method, target, header, req.credential, body)
		if err != nil {
			yield(answer{err: err})
			return
		}
		defer response.Body.Close()
		noteActivated(ctx, response.Header.Values)
		if response.StatusCode/100 != 2 {
			yield(u.readFailure(to, response))
			return
		}
		isSSE := strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), eventStream)
		empty := errNotJSON
		if req.op.streams() && (isSSE || response.ContentLength == 0) {
			empty = errEmptyStream
		}
		in := &intake{ctx: ctx, body: response.Body}
		u.readAnswers(in, to, frames(in, limits.MaxEvent(ctx), isSSE, u.deviates), empty, yield)
	}
}

func (u *upstream) reader(of *endpoint) wire.Lenient {
	return wire.Lenient{Proto03: of.dialect == wire.V03 && of.protocol != overJSONRPC, Report: u.deviates}
}

// readAnswers yields the events in JSON frames, and skips frames that hold none. empty is the
// error if there is no frame at all.
func (u *upstream) readAnswers(in *intake, from *endpoint, frames iter.Seq2[[]byte, error], empty error, yield func(answer) bool) {
	defer in.next()
	reader := u.reader(from)
	last := empty // It is yielded if the frames end here.
	for frame, err := range frames {
		if err != nil {
			yield(answer{err: err})
			return
		}
		said, err := in.decode(reader, frame)
		switch _, refused := errors.AsType[*noRoom](err); {
		case refused:
			yield(answer{err: err})
			return
		case err != nil:
			u.deviates(unreadableFrame)
			last = errUnreadable
		case said.Error != nil:
			if !yield(answer{err: newAgentError(*said.Error, nil, 0)}) {
				return
			}
			if !errors.Is(last, errUnreadable) {
				last = nil
			}
		case len(said.Events) == 0 && said.Text != "" && (errors.Is(last, errNotJSON) || errors.Is(last, errEmptyStream)):
			u.deviates(foreignFrame)
			last = fmt.Errorf("%w: it holds no task or message, and says %q", errMalformed, said.Text)
		case len(said.Events) == 0:
			u.deviates(foreignFrame)
			if errors.Is(last, errNotJSON) {
				last = fmt.Errorf("%w: it holds no task or message", errMalformed)
			}
		}
		for _, event := range said.Events {
			if !yield(answer{event: event, final: said.Final, afterGap: errors.Is(last, errUnreadable), handled: in.handled()}) {
				return
			}
			last = nil
		}
		in.next()
	}
	if last != nil {
		yield(answer{err: last})
	}
}

// readFailure reads an answer whose status is not 2xx. Agents send errors with any status, and
// some send a failed task with 500. A refused credential is told by its status alone.
func (u *upstream) readFailure(from *endpoint, response *http.Response) answer {
	status := newStatusError(response)
	if status.unauthorized() {
		return answer{err: status}
	}
	quiet := wire.Lenient{Proto03: u.reader(from).Proto03, Report: func(wire.Deviation) {}} // It may be a gateway's page.
	var body bytes.Buffer
	for frame, err := range frames(io.TeeReader(io.LimitReader(response.Body, maxErrorBytes), &body), maxErrorBytes, false, quiet.Report) {
		if err != nil {
			break
		}
		said, _ := quiet.Decode(frame)
		if len(said.Events) > 0 && said.Events[0].TaskInfo().TaskID != "" && a2aevent.IsFinal(said.Events[0]) {
			return answer{event: said.Events[0]}
		}
		if said.Error != nil || said.Text != "" {
			return answer{err: newAgentError(*cmp.Or(said.Error, &wire.AgentError{Message: said.Text}), status, 0)}
		}
	}
	// A page of HTML tells no more than its status, and "not found" may repeat a secret path.
	if text := strings.Join(strings.Fields(body.String()), " "); !strings.HasPrefix(text, "<") && !status.noSuchEndpoint() {
		status.detail = cmp.Or(status.detail, text)
	}
	return answer{err: status}
}
