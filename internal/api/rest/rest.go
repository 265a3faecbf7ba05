// Package rest serves A2A 1.0's HTTP+JSON binding. It only translates: a route and its body become
// a method and its params, which the JSON-RPC handler runs.
//
// a2a-go's own handler is not used because it reads a body of any size, drops the paging of push
// configs, answers a limit with 500, and has no place for the extensions' fields.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/jsonrpc"
)

const (
	a2aJSON      = "application/a2a+json"
	heartbeat    = 15 * time.Second
	stallTimeout = 30 * time.Second
)

// route is a method's place. Its path's wildcards are named after the params that they give.
type route struct{ verb, path, method string }

var routes = []route{
	{"POST", "/message:send", "SendMessage"},
	{"POST", "/message:stream", "SendStreamingMessage"},
	{"GET", "/tasks", "ListTasks"},
	{"GET", "/tasks/{id}", "GetTask"},
	{"POST", "/tasks/{id}", ""}, // The action after the id names the method.
	{"POST", "/tasks/{taskId}/pushNotificationConfigs", "CreateTaskPushNotificationConfig"},
	{"GET", "/tasks/{taskId}/pushNotificationConfigs", "ListTaskPushNotificationConfigs"},
	{"GET", "/tasks/{taskId}/pushNotificationConfigs/{id}", "GetTaskPushNotificationConfig"},
	{"DELETE", "/tasks/{taskId}/pushNotificationConfigs/{id}", "DeleteTaskPushNotificationConfig"},
	{"GET", "/extendedAgentCard", "GetExtendedAgentCard"},
}

// Routes adds the binding's routes under base, such as /a2a/rest.
func Routes(mux *http.ServeMux, base string, methods *jsonrpc.Handler) {
	for _, route := range routes {
		mux.HandleFunc(route.verb+" "+base+route.path, func(w http.ResponseWriter, r *http.Request) {
			ctx, hangUp := context.WithCancel(r.Context())
			defer hangUp()
			x := exchange{w: w, r: r, method: route.method, hangUp: hangUp}
			x.takeAction()
			x.finish(methods.Call(w, r.WithContext(ctx), x.method, x.params, x.send))
		})
	}
}

// exchange is one request and its answer.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	method string
	hangUp func()
	// stream is set once the first event has been sent.
	stream *httpapi.EventStream
	// midway is set while only the start of a result or an event has been sent.
	midway bool
}

// takeAction reads ID:cancel and ID:subscribe, which a pattern cannot tell apart. The specification's
// text subscribes with POST and its protobuf with GET, so both work.
func (x *exchange) takeAction() {
	if x.method != "" && x.method != "GetTask" {
		return
	}
	if id, ok := strings.CutSuffix(x.r.PathValue("id"), ":subscribe"); ok {
		x.method = "SubscribeToTask"
		x.r.SetPathValue("id", id)
	} else if id, ok := strings.CutSuffix(x.r.PathValue("id"), ":cancel"); ok && x.method == "" {
		x.method = "CancelTask"
		x.r.SetPathValue("id", id)
	} else if x.method == "" {
		x.method = jsonrpc.UnknownMethod
	}
}

// params joins the query, the body and the path, of which the last wins. The codec takes numbers and booleans as strings.
func (x *exchange) params(_ context.Context, body []byte) ([]byte, error) {
	params := []byte{'{'}
	add := func(name, value string) {
		if value != "" {
			params = append(wire.AppendString(append(wire.AppendString(params, name), ':'), value), ',')
		}
	}
	for name, values := range x.r.URL.Query() {
		// A POST has its params in the body. Its query may have an API key, which must not become a config's token.
		if x.r.Method != http.MethodPost || name == "tenant" {
			add(name, values[0])
		}
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if len(bytes.TrimSpace(body)) > 0 {
		if kind, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); kind != "" && kind != "application/json" && kind != a2aJSON {
			return nil, sdk.NewError(sdk.ErrUnsupportedContentType, "send Content-Type: application/json")
		}
		if !json.Valid(body) {
			return nil, json.Unmarshal(body, new(struct{})) // It says where.
		}
		body = bytes.TrimSpace(body)
		if body[0] != '{' {
			return nil, apierr.InvalidParams("body", "must be a JSON object")
		}
		if members := bytes.TrimSpace(body[1 : len(body)-1]); len(members) > 0 {
			params = append(append(slices.Grow(params, len(members)+len(x.r.URL.Path)+len(`,"taskId":"","id":""}`)), members...), ',')
		}
	}
	add("taskId", x.r.PathValue("taskId"))
	add("id", x.r.PathValue("id"))
	return append(bytes.TrimSuffix(params, []byte{','}), '}'), nil
}

func (x *exchange) send(ctx context.Context, piece []byte, last bool) bool {
	first := !x.midway
	x.midway = !last
	if x.method != "SendStreamingMessage" && x.method != "SubscribeToTask" {
		if first {
			x.writeHeader(http.StatusOK)
		}
		return httpapi.WriteSteadily(ctx, x.w, piece, stallTimeout) == nil
	}
	if x.stream == nil {
		x.stream = httpapi.NewEventStream(ctx, x.w, stallTimeout)
		x.stream.KeepAlive(heartbeat, x.hangUp)
	}
	var before, after []byte
	if first {
		before = httpapi.BeginEvent(nil, "", "")
	}
	if last {
		after = httpapi.EndEvent(nil)
	}
	if len(piece) <= httpapi.WriteStep {
		return x.stream.Send(slices.Concat(before, piece, after))
	}
	return x.stream.Send(before) && x.stream.Send(piece) && x.stream.Send(after) // Other streams share the piece.
}

func (x *exchange) writeHeader(status int) {
	contentType, accept := "application/json", x.r.Header.Get("Accept")
	if strings.Contains(accept, a2aJSON) || !strings.Contains(accept, contentType) && strings.HasPrefix(x.r.Header.Get("Content-Type"), a2aJSON) {
		contentType = a2aJSON
	}
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Cache-Control", "no-store")
	x.w.WriteHeader(status)
}

func (x *exchange) finish(failure *apierr.Status) {
	if x.stream != nil {
		defer x.stream.Close()
	}
	switch {
	case failure == nil:
	case x.midway:
		panic(http.ErrAbortHandler) // Only a broken connection can tell the client now.
	case x.stream != nil:
		x.stream.Send(httpapi.EndEvent(append([]byte("event: error\ndata: "), encode(failure)...)))
	default:
		failure.SetHeaders(x.w.Header())
		x.writeHeader(failure.Status)
		_, _ = x.w.Write(encode(failure)) // A failed write means that the client has gone.
	}
}

func encode(failure *apierr.Status) []byte {
	type status struct {
		Code    int                   `json:"code"`
		Status  string                `json:"status"`
		Message string                `json:"message"`
		Details []*errordetails.Typed `json:"details"`
	}
	body := status{failure.Status, failure.RPC.String(), failure.Message, failure.Details}
	text, err := json.Marshal(map[string]status{"error": body})
	if err != nil { // An executor's details may not encode, and the error matters more than they.
		body.Details = nil
		text, _ = json.Marshal(map[string]status{"error": body})
	}
	return text
}
