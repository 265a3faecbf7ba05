package bench

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/subject"
)

// hog is the caller that puts a load on the server. Its rig has its own token, client and upstream.
type hog struct {
	rig
	mu sync.Mutex
	// conns keeps connections from being collected, which would close them.
	conns []net.Conn
}

// sendHead opens a connection, which stays open, and sends the head of a JSON-RPC request on it.
func (h *hog) sendHead(ctx context.Context, token string, length int) (net.Conn, error) {
	address := strings.TrimPrefix(h.Public, "https://")
	secure := h.tls.Clone()
	secure.NextProtos = nil
	conn, err := (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	h.conns = append(h.conns, conn)
	h.mu.Unlock()
	_ = conn.SetDeadline(time.Now().Add(4 * patience)) // It fails only on a closed connection, and then so does the write.
	if token != "" {
		token = "Authorization: Bearer " + token + "\r\n"
	}
	const head = "POST /agents/" + hogRole + " HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nA2A-Version: 1.0\r\n%sContent-Length: %d\r\n\r\n"
	_, err = fmt.Fprintf(conn, head, address, token, length)
	return conn, err
}

// open sends a request on a connection of its own, and returns the answer's body unread.
func (h *hog) open(ctx context.Context, request load.Request) (io.Reader, error) {
	conn, err := h.sendHead(ctx, request.Token, len(request.Body))
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, request.Body); err != nil {
		return nil, err
	}
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The connection stays open.
	if err != nil {
		return nil, err
	}
	return answer.Body, nil
}

// grow makes a task whose artifact gets so many chunks of 1 MB, and reads them all on each of so many streams.
func (h *hog) grow(ctx context.Context, megabytes, streams int) (id string, err error) {
	ids, err := h.newTasks(ctx, 1, func(int) load.Request {
		return h.send(subject.Stream, `"returnImmediately":true`, `"TASK_STATE_SUBMITTED"`)
	})
	if err != nil {
		return "", err
	}
	answers := make([]io.Reader, streams)
	_, err = load.Plan{Count: streams, Callers: 8}.Run(ctx, func(i int) (err error) {
		answers[i], err = h.open(ctx, h.rpc("SubscribeToTask", `{"id":"`+ids[0]+`"}`, ""))
		return err
	})
	if err != nil {
		return "", err
	}
	if err := h.release(ctx, subject.Burst{Events: megabytes, Padding: megabyte, Artifacts: true, Appends: true}); err != nil {
		return "", err
	}
	_, err = load.Plan{Count: streams, Callers: streams}.Run(ctx, func(i int) error {
		_, err := io.CopyN(io.Discard, answers[i], int64(megabytes)*megabyte)
		return err
	})
	return ids[0], err
}

// withinLimits sends requests, which may be refused for being over a limit but for nothing else.
func (h *hog) withinLimits(ctx context.Context, plan load.Plan, request func(i int) load.Request) error {
	_, err := plan.Run(ctx, func(i int) error {
		if err := h.client.Do(request(i)); err != nil && !strings.Contains(err.Error(), "over the limit of") {
			return err
		}
		return nil
	})
	return err
}
