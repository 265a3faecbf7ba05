package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/a2apush/a2apush/test/bench/load"
	"github.com/a2apush/a2apush/test/bench/subject"
)

const megabyte = 1_000_000

// hostileLoad is what one caller does to a server. Connections that it opens stay open.
type hostileLoad struct {
	name  string
	apply func(*hog, context.Context) error
	// descriptors is the server's ulimit -n, if it is lowered.
	descriptors int
	// redisMemory is the maxmemory of Redis, if it has one.
	redisMemory string
}

func hostileLoads(size Size) []hostileLoad {
	n := size.pick
	loads := []hostileLoad{
		{name: "anonymous bodies", apply: anonymousBodies(n(276, 40, 2))},
		{name: "held connections", apply: heldConnections(n(5000, 1000, 2))},
		{name: "referenced tasks", apply: referencedTasks(n(10, 10, 1))},
		{name: "1 MB to many streams", apply: manyStreams(n(1000, 200, 2))},
		{name: "large GetTasks", apply: largeGetTasks(n(100, 20, 1), n(8, 8, 2))},
		{name: "filling the store", apply: fillingTheStore(n(8*megabyte, 8*megabyte, 1000)), redisMemory: "200mb"},
		{name: "slow webhooks", apply: slowWebhooks(n(4000, 1000, 2))},
		{name: "handshakes", apply: (*hog).useUpHandshakes},
		{name: "descriptors", apply: takingDescriptors(n(1024, 1024, 2)), descriptors: 1024},
	}
	if size == Tiny {
		// One server is enough to show that they all work.
		return []hostileLoad{{name: "every load", descriptors: 1024, apply: func(h *hog, ctx context.Context) (err error) {
			for _, l := range loads {
				err = errors.Join(err, l.apply(h, ctx))
			}
			return err
		}}}
	}
	return loads
}

// anonymousBodies sends bodies of 8 MiB with no token, ten at a time. All but the first ten lack their last byte.
func anonymousBodies(count int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		body := []byte(`{"params":[` + strings.Repeat(`{"":0},`, 8<<20/7) + `0]}`)
		_, err := load.Plan{Count: count, Callers: 10}.Run(ctx, func(i int) error {
			conn, err := h.sendHead(ctx, "", len(body))
			if err == nil {
				go conn.Write(body[:len(body)-min(i/10, 1)]) //nolint:errcheck // The server hangs up instead of reading it.
				_, _ = conn.Read(make([]byte, 1))            // The refusal, or the hang-up.
			}
			return err
		})
		return err
	}
}

// heldConnections declare a body with no token, and send one byte of it. Every other one is within the limit.
func heldConnections(count int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		_, err := load.Plan{Count: count, Callers: 8}.Run(ctx, func(i int) error {
			conn, err := h.sendHead(ctx, "", [...]int{8 << 20, 60_000}[i%2])
			if err == nil {
				_, err = io.WriteString(conn, " ")
			}
			return err
		})
		return err
	}
}

func referencedTasks(megabytes int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		id, err := h.grow(ctx, megabytes, 1)
		if err != nil {
			return err
		}
		references := `{"referenceTaskIds":["` + strings.Repeat(id+`","`, 99) + id + `"],`
		_, err = h.client.Run(ctx, load.Plan{Count: 8, Callers: 2}, func(int) load.Request {
			return h.rpc("SendMessage", `{"message":`+references+message(subject.Complete)[1:]+`}`, completed)
		})
		return err
	}
}

func manyStreams(streams int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		_, err := h.grow(ctx, 1, streams)
		return err
	}
}

func largeGetTasks(megabytes, atOnce int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		id, err := h.grow(ctx, megabytes, 1)
		if err != nil {
			return err
		}
		_, err = load.Plan{Count: atOnce}.Run(ctx, func(int) error {
			answer, err := h.open(ctx, h.get("GetTask", id))
			if err == nil {
				_, err = io.CopyN(io.Discard, answer, int64(megabytes)*megabyte)
			}
			return err
		})
		return err
	}
}

// fillingTheStore sends 22 messages, which at 8 MB each are more than a Redis of 200 MB can hold.
func fillingTheStore(bytes int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		parts := `},{"text":"` + subject.Filler(bytes) + `"}]`
		return h.withinLimits(ctx, load.Plan{Count: 22, Callers: 1}, func(int) load.Request {
			return h.rpc("SendMessage", `{"message":`+strings.Replace(message(subject.Complete), "}]", parts, 1)+`,"configuration":{"historyLength":0}}`, "")
		})
	}
}

// slowWebhooks are on the neighbour's own host, and take nine seconds to answer.
func slowWebhooks(count int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		_, err := h.client.Run(ctx, load.Plan{Count: count, Callers: 16}, func(i int) load.Request {
			return h.begin(subject.Chunked(5, 0), fmt.Sprintf("%s/uncounted/%d?delay=9s", h.receiverURLs[0], i))
		})
		return err
	}
}

// useUpHandshakes has six strangers try five handshakes each at the neighbour's host. An approved
// agent must still get one there.
func (h *hog) useUpHandshakes(ctx context.Context) error {
	handshakes := func(url, token string) (request load.Request, err error) {
		body := `{"name":"Stranger","card_url":"` + h.receiverURLs[0] + `/card"}`
		err = h.client.Do(load.Request{Method: http.MethodPost, URL: url, Token: token, Body: body, Read: func(answer []byte) error {
			request = h.configure(gjson.GetBytes(answer, "registration_id").Str, h.receiverURLs[0]+"/uncounted/0")
			request.URL, request.Token = h.Public+"/a2a", gjson.GetBytes(answer, "token").Str
			return nil
		}})
		return request, err
	}
	for range 6 {
		request, err := handshakes(h.Public+"/v1/agents/register", "")
		if err == nil {
			err = h.withinLimits(ctx, load.Plan{Count: 5, Callers: 1}, func(int) load.Request { return request })
		}
		if err != nil {
			return err
		}
	}
	request, err := handshakes(h.Admin+"/admin/v1/agents", h.secret)
	if err != nil {
		return err
	}
	return h.client.Do(request)
}

// takingDescriptors tries to take them all with webhooks, then with open tasks, then with connections.
func takingDescriptors(count int) func(*hog, context.Context) error {
	return func(h *hog, ctx context.Context) error {
		if err := slowWebhooks(count)(h, ctx); err != nil {
			return err
		}
		err := h.withinLimits(ctx, load.Plan{Count: count, Callers: 8}, func(int) load.Request {
			return h.send(subject.Stream, `"returnImmediately":true`, "")
		})
		if err != nil {
			return err
		}
		return heldConnections(count/4)(h, ctx)
	}
}
