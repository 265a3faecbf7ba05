package limits

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/a2apush/a2apush/test/kit/assert"
	"github.com/a2apush/a2apush/test/kit/redistest"
	"github.com/a2apush/a2apush/test/kit/servertest"
)

// crowd opens connections that each send the same bytes, with their own number for NUMBER, and then nothing.
// It returns once the server has accepted them all, which it shows by answering a later one.
func (c *capped) crowd(address string, count int, sent string) {
	address = strings.TrimPrefix(address, "http://")
	for i := range count {
		conn := assert.Must(net.Dial("tcp", address))
		defer conn.Close()
		go func() {
			_, _ = io.WriteString(conn, strings.Replace(sent, "NUMBER", strconv.Itoa(i), 1)) // The server may close it at any point.
			_, _ = io.Copy(io.Discard, conn)
		}()
	}
	last := assert.Must(net.Dial("tcp", address))
	defer last.Close()
	fmt.Fprint(last, "GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
	_, _ = io.Copy(io.Discard, last)
}

func post(path, header string, declared int, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nA2A-Version: 1.0\r\n%sContent-Length: %d\r\n\r\n%s", path, header, declared, body)
}

// unfinishedCalls is an HTTP/2 connection with as many gRPC calls as it may have, none of them complete.
func unfinishedCalls() string {
	var sent, block bytes.Buffer
	sent.WriteString(http2.ClientPreface)
	frames, fields := http2.NewFramer(&sent, nil), hpack.NewEncoder(&block)
	_ = frames.WriteSettings()
	for stream := uint32(1); stream < 500; stream += 2 {
		block.Reset()
		for _, field := range [][2]string{
			{":method", "POST"}, {":scheme", "http"}, {":authority", "x"}, {":path", "/lf.a2a.v1.A2AService/SendMessage"}, {"content-type", "application/grpc"},
		} {
			_ = fields.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
		}
		_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true})
		_ = frames.WriteData(stream, false, append([]byte{0, 0, 0, 0xff, 0}, make([]byte, 200)...))
	}
	return sent.String()
}

func TestStrangersStayWithin128MiB(t *testing.T) {
	const large, small = 8 << 20, 64 << 10
	values := func(size int) string {
		return `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"data":[` +
			strings.Repeat(`{"":0},`, size/7-30) + `0]}]}}}`
	}
	var fields strings.Builder
	for i := 0; fields.Len() < 60<<10; i++ {
		fields.WriteString(strconv.FormatInt(int64(i), 36) + ":\r\n")
	}
	modes, paths := []string{"token"}, []string{"/a2a", "/mcp"}
	if *fullSize {
		modes, paths = append(modes, "upstream"), append(paths, "/a2a/rest/message:send", "/v1/agents/register", "/v1/tools/whoami")
	}
	for _, mode := range modes {
		run := func(t *testing.T, flags []string) {
			grpc := fmt.Sprint("127.0.0.1:", assert.Must(redistest.FreePort()))
			c, crowd, header := startCapped(t, append(flags, "--auth", mode, "--grpc-listen", grpc)...), 300**times, ""
			if mode == "upstream" {
				header = "Authorization: Bearer wrong\r\n"
			}
			for _, path := range paths {
				c.crowd(c.URL, 10, post(path, header, len(values(large)), values(large)))
				c.crowd(c.URL, crowd, post(path, header, 256<<10, strings.Repeat(" ", 256<<10-1)))
				c.crowd(c.URL, crowd, post(path, header, small, strings.Repeat(" ", small-1)))
				c.crowd(c.URL, sized(crowd), post(path, header, len(values(small)), values(small)))
			}
			if *fullSize {
				c.crowd(c.URL, 5000, post("/a2a", header, large, " "))
				c.crowd(c.AdminURL, crowd, post("/admin/v1/agents", header, large, strings.Repeat(" ", 1<<20)))
				c.crowd(c.AdminURL, crowd, post("/console/sign-in", "", large, strings.Repeat("a&", 1<<19)))
			}
			c.crowd(c.URL, crowd, "GET / HTTP/1.1\r\n"+fields.String())
			c.crowd(c.AdminURL, crowd, "GET / HTTP/1.1\r\n"+fields.String())
			c.crowd(grpc, sized(crowd), unfinishedCalls())
			if mode == "upstream" {
				for _, credential := range []string{"slow", "slowNUMBER", "slowNUMBER" + strings.Repeat("x", 30<<10)} {
					c.crowd(c.URL, 4*crowd, post("/a2a", "Authorization: Bearer "+credential+"\r\n", large, strings.Repeat(" ", 8<<10)))
				}
			}
			assert.Equal(t, "the server's health", servertest.Do(t, http.MethodGet, c.URL+"/healthz", "", "").Status, http.StatusOK)
			c.wantPeakWithin(128)
			if mode == "upstream" {
				c.token = rightCredential
				close(c.proceed)
				file := strings.Repeat("Zm9v", 20*megabyte/3)
				c.wantWhole("a new caller's first request", c.open("SendMessage",
					`{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"0 0"},{"raw":"`+file+`"}]}}`), len(file))
			}
		}
		t.Run(mode, func(t *testing.T) { eachStore(t, "embedded", run) })
	}
}
