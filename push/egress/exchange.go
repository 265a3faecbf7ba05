package egress

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// maxHead bounds an answer's status line and headers.
	maxHead = 16 << 10
	// maxInterim bounds the 1xx answers before the real one.
	maxInterim = 8
	// maxJoinedBody is the largest body that is copied behind the head to save a write.
	maxJoinedBody = 14 << 10
	// chunked is the length that fasthttp gives a chunked body. A lower one lasts until the close.
	chunked = -1
)

var errInterimFlood = errors.New("the server sent too many 1xx answers")

// wire is the memory that one exchange needs. Idle connections hold none.
//
// Only fasthttp's parser is used: its client cannot be canceled by a context, and pools by host
// where the guard needs a pool by address.
type wire struct {
	out    []byte
	reader *bufio.Reader
	head   fasthttp.ResponseHeader
}

var wires = sync.Pool{New: func() any { return &wire{reader: bufio.NewReaderSize(nil, maxHead)} }}

// exchange sends a request, reads its answer, and releases or discards the connection. Stale
// says that the outcome is that of a connection which the server had closed beforehand.
func (c *Client) exchange(ctx context.Context, link *conn, request *Request, deadline time.Time) (response Response, stale bool, err error) {
	w := wires.Get().(*wire)
	w.reader.Reset(link.Conn)
	stop := context.AfterFunc(ctx, link.abort)
	reusable := false
	defer func() {
		if stop() && reusable {
			c.pool.release(link, time.Now())
		} else {
			c.pool.discard(link)
		}
		w.reader.Reset(nil)
		wires.Put(w)
	}()

	sendErr := link.SetDeadline(deadline)
	if sendErr == nil {
		sendErr = w.send(link, request)
	}
	// A server may answer and close before it has read the body, so read even if sending failed.
	if _, err := w.reader.Peek(1); err != nil {
		failed := c.failure(ctx, "waiting for the answer", err)
		return Response{}, failed.Reason == Network && failed.cause == nil, failed
	}
	if err := w.readHead(); err != nil {
		failed := c.failure(ctx, "reading the answer", err)
		if !time.Now().Before(deadline) {
			failed = c.failure(ctx, "reading the answer", context.DeadlineExceeded)
		}
		return Response{}, false, failed
	}
	response = Response{
		Status:      w.head.StatusCode(),
		ContentType: string(w.head.ContentType()),
		RetryAfter:  string(w.head.Peek("Retry-After")),
	}
	keepAlive := sendErr == nil && !w.head.ConnectionClose() && response.Status != http.StatusSwitchingProtocols
	if hasBody(request.Method, response.Status) {
		keepAlive = keepAlive && w.head.ContentLength() >= chunked
		response.Body, response.Truncated = w.readBody(request.MaxBody)
	}
	reusable = keepAlive && !response.Truncated && w.reader.Buffered() == 0
	// Some servers announce the close of an idle connection with a 408.
	return response, response.Status == http.StatusRequestTimeout && !keepAlive, nil
}

func hasBody(method string, status int) bool {
	return method != http.MethodHead && status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

func (w *wire) send(link *conn, request *Request) error {
	w.out = request.appendHead(w.out[:0])
	rest := request.Body
	if len(rest) <= maxJoinedBody {
		w.out, rest = append(w.out, rest...), nil
	}
	_, err := link.Write(w.out)
	if err == nil && rest != nil {
		_, err = link.Write(rest)
	}
	return err
}

func (w *wire) readHead() error {
	w.head.SetNoDefaultContentType(true)
	for range maxInterim + 1 {
		if err := w.head.Read(w.reader); err != nil {
			return err
		}
		if status := w.head.StatusCode(); status >= http.StatusOK || status == http.StatusSwitchingProtocols {
			return nil
		}
	}
	return errInterimFlood
}

func (w *wire) readBody(limit int) (body []byte, truncated bool) {
	length := w.head.ContentLength()
	if length >= 0 {
		body = make([]byte, min(length, limit))
		n, _ := io.ReadFull(w.reader, body)
		return body[:n], n < length
	}
	var source io.Reader = w.reader
	if length == chunked {
		source = httputil.NewChunkedReader(w.reader)
	}
	body, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(body) > limit {
		return body[:limit], true
	}
	if err == nil && length == chunked {
		err = w.head.ReadTrailer(w.reader)
	}
	return body, err != nil
}
