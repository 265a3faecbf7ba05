package egress

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// maxHead bounds an answer's status line and headers, with those of any 1xx answers before it.
	maxHead = 16 << 10
	// maxInterim bounds the 1xx answers before the real one.
	maxInterim = 8
	// maxBlankBytes bounds the stray line ends that are skipped before an answer.
	maxBlankBytes = 64
	// maxJoinedBody is the largest body that is copied behind the head to save a write.
	maxJoinedBody = 14 << 10
)

var (
	errInterimFlood = errors.New("the server sent too many 1xx answers")
	errLongHead     = errors.New("the answer's headers were too long")
	errTwoAnswers   = errors.New("the server sent more than one answer")
	errSpeaksHTTP2  = errors.New("the server answered in HTTP/2")
)

// wire is the memory that one HTTP/1.1 exchange needs. Idle connections hold none.
//
// Only net/http's parser is used. Its client hands each request between three goroutines,
// which adds about a third to the CPU time of a push.
type wire struct {
	out    []byte
	reader *bufio.Reader
	source io.LimitedReader // beneath reader
	asked  http.Request     // tells the parser the method
}

var wires = sync.Pool{New: func() any {
	return &wire{out: make([]byte, 0, 2<<10), reader: bufio.NewReaderSize(nil, maxHead)}
}}

// exchangeHTTP1 sends a request and reads its answer. Reusable says that the connection is good for another.
func (c *Client) exchangeHTTP1(ctx context.Context, link *conn, w *wire, request *Request, deadline time.Time) (response Response, reusable bool, err error) {
	w.source = io.LimitedReader{R: link.Conn, N: maxHead}
	w.reader.Reset(&w.source)
	_ = link.SetDeadline(deadline) // It fails only on a closed connection, and then so does the read.
	defer func() {
		w.source.R = nil
		_ = link.SetDeadline(time.Time{}) // Its timer would otherwise wake a thread for nothing.
	}()
	if ctx.Done() != nil {
		stop := context.AfterFunc(ctx, link.interrupt)
		defer func() { reusable = stop() && reusable }()
	}

	sending := w.send(link, request)
	// A server may answer and close before it has read the body, so read even if sending failed.
	answer, err := w.readHead(request.Method) //nolint:bodyclose // Close would read an endless body to its end.
	if err != nil {
		sending.abandon(link)
		_ = sending.wait()
		return Response{}, false, err
	}
	response = readResponse(answer, request.MaxBody)
	accepted := response.Status/100 == 2
	if !accepted {
		sending.abandon(link)
	}
	sendErr := sending.wait()
	if accepted && isTimeout(sendErr) {
		return Response{}, false, sendErr // It cannot acknowledge a body that it does not take.
	}
	switch rest, _ := w.reader.Peek(w.reader.Buffered()); {
	case response.Truncated, response.Status == http.StatusSwitchingProtocols:
		return response, false, nil
	case answer.Body == http.NoBody && request.Method != http.MethodHead && announcesBody(answer):
		return response, false, nil // The next request would take that body for its answer.
	case !isBlank(rest):
		c.quirks.note(link.route.origin, sendsSurplus)
		if link.reused { // The first of the two may be left over from the request before.
			return Response{}, false, errTwoAnswers
		}
		return response, false, nil
	}
	return response, sendErr == nil && !answer.Close, nil
}

// send writes a request. A long body is written in the background, because a server that refuses
// it, as with a 413, may answer and then neither read on nor close.
func (w *wire) send(link *conn, request *Request) upload {
	w.out = request.appendHead(w.out[:0])
	body := request.Body
	if len(body) <= maxJoinedBody {
		w.out, body = append(w.out, body...), nil
	}
	if _, err := link.Write(w.out); err != nil || body == nil {
		return upload{err: err}
	}
	underWay := make(chan error, 1)
	go func() {
		_, err := link.Write(body)
		underWay <- err
	}()
	return upload{underWay: underWay}
}

// upload is the writing of a request. It has ended with err, unless underWay is set.
type upload struct {
	err      error
	underWay <-chan error
}

func (u upload) wait() error {
	if u.underWay == nil {
		return u.err
	}
	return <-u.underWay
}

// abandon leaves unwritten what is left of the request.
func (u upload) abandon(link *conn) {
	if u.underWay != nil {
		_ = link.socket.SetWriteDeadline(longAgo)
	}
}

func (r *Request) appendHead(head []byte) []byte {
	head = append(append(append(head, r.Method...), ' '), r.Target.path...)
	head = append(head, " HTTP/1.1\r\n"...)
	head = Header{"Host", r.Target.authority}.appendTo(head)
	for header := range r.allHeaders {
		head = header.appendTo(head)
	}
	if len(r.Body) > 0 || r.Method != http.MethodGet && r.Method != http.MethodHead {
		head = strconv.AppendInt(append(head, "Content-Length: "...), int64(len(r.Body)), 10)
		head = append(head, "\r\n"...)
	}
	return append(head, "\r\n"...)
}

func (h Header) appendTo(head []byte) []byte {
	return append(append(append(append(head, h.Name...), ": "...), h.Value...), "\r\n"...)
}

func (w *wire) readHead(method string) (*http.Response, error) {
	defer func() { w.source.N = math.MaxInt64 }()
	w.asked.Method = method
	for range maxInterim + 1 {
		if err := w.awaitStatusLine(); err != nil {
			return nil, err
		}
		answer, err := http.ReadResponse(w.reader, &w.asked)
		switch {
		case err != nil && w.source.N == 0:
			return nil, errLongHead
		case err != nil, answer.StatusCode >= http.StatusOK, answer.StatusCode == http.StatusSwitchingProtocols:
			return answer, err
		}
	}
	return nil, errInterimFlood
}

// awaitStatusLine skips the line ends that some servers write after a body.
func (w *wire) awaitStatusLine() error {
	for range maxBlankBytes {
		next, err := w.reader.Peek(1)
		switch {
		case err != nil:
			return err
		case next[0] == 0: // An HTTP/2 server opens with a short frame, whose length begins so.
			return errSpeaksHTTP2
		case !isBlank(next):
			return nil
		}
		_, _ = w.reader.Discard(1)
	}
	return nil
}

// announcesBody reports whether bytes may follow a head, even if its status rules a body out.
func announcesBody(answer *http.Response) bool {
	length := answer.Header.Get("Content-Length")
	return length != "" && length != "0" || answer.TransferEncoding != nil
}
