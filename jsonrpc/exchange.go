package jsonrpc

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/internal/wire"
)

var (
	errStreamInBatch = sdk.NewError(sdk.ErrInvalidRequest, "a streaming method cannot be part of a batch: send it alone")

	jsonContentType = []string{"application/json"}
)

// exchange is one HTTP request and its answer.
type exchange struct {
	*Handler
	*workspace
	w       http.ResponseWriter
	r       *http.Request
	dialect wire.Dialect

	caller        *auth.Caller
	unknownCaller error // why authentication failed
	// ctx is set with the caller, and covered is what the request needs of the memory budget.
	ctx     context.Context
	covered int64

	// stream is set once the answer has become a stream of events.
	stream *httpapi.EventStream
	// spills counts the pieces of large answers that have been sent, and cannot be taken back.
	spills int
	// The HTTP status is that of the first failure with one of its own, unless a call
	// succeeded: then the client must read the answer, and must not send it all again.
	succeeded bool
	status    int
	// longestWait is the failure that asks for the longest pause before a retry.
	longestWait apierr.Error
}

func (x *exchange) serve() {
	var versionErr error
	x.dialect, versionErr = wire.DialectOf(x.r)
	err := cmp.Or(x.readBody(), versionErr)
	calls := x.envelope.calls
	switch {
	case err != nil:
		refused := call{id: nullID, invalid: err}
		if len(calls) == 1 && !x.envelope.batch && calls[0].id != nil {
			refused.id = calls[0].id
		}
		x.answer(&refused)
	case x.envelope.batch:
		x.answerBatch(calls)
	default:
		x.answer(&calls[0])
	}
	if x.stream == nil {
		x.respond()
		return
	}
	defer x.stream.Close()
	if len(x.out) > 0 { // an error, which is the last event
		x.stream.Send(httpapi.EndEvent(append(httpapi.BeginEvent(nil, "", ""), x.out...)))
	}
}

// answerBatch sends a large answer as it grows, so that a batch holds no more than its largest call.
func (x *exchange) answerBatch(calls []call) {
	separator := byte('[')
	for i := range calls {
		// Until a call has succeeded the HTTP status is open, and there are only errors to hold.
		if len(x.out) > limits.SmallWork && x.succeeded {
			if x.sendRest() != nil {
				panic(http.ErrAbortHandler) // The client has gone, or has stopped reading.
			}
			x.out = nil
		}
		if calls[i].id != nil {
			x.out, separator = append(x.out, separator), ','
		}
		x.answer(&calls[i])
	}
	if separator == ',' { // A batch of notifications has no answer.
		x.out = append(x.out, ']')
	}
}

// answer runs a call and appends its response, if it gets one, to x.out.
func (x *exchange) answer(c *call) {
	began, start, spills := time.Now(), len(x.out), x.spills
	name, code := UnknownMethod, 0
	m, err := c.resolve(x.dialect)
	if err == nil {
		name = m.names[wire.V1]
		err = x.run(m, c)
	}
	if err != nil {
		f := x.failureOf(name, err)
		if x.spills > spills || x.stream != nil && x.stream.MidEvent() {
			panic(http.ErrAbortHandler) // only a broken connection can tell the client now
		}
		code = f.RPCCode
		x.status = cmp.Or(x.status, f.status)
		if f.RetryAfter > x.longestWait.RetryAfter {
			x.longestWait = f.Error
		}
		x.out = append(f.appendJSON(appendHead(x.out[:start], c.id, "error"), x.dialect), '}')
		if m != nil && m.stream != nil && c.id != nil {
			x.streamFailure(&f)
		}
	}
	x.succeeded = x.succeeded || err == nil
	if c.id == nil {
		x.out = x.out[:start]
	}
	tracing.Called(x.r.Context(), name, code)
	if x.options.Observe != nil {
		x.options.Observe(name, code, time.Since(began))
	}
}

func (x *exchange) run(m *method, c *call) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if m.stream != nil && x.envelope.batch {
		return errStreamInBatch
	}
	if err := x.authenticate(); err != nil {
		return err
	}
	if !m.anonymous {
		if err := x.caller.Require(auth.ReadOnly); err != nil {
			return err
		}
	}
	if m.stream != nil {
		return x.runStream(m, c)
	}
	x.caller.Spill = x.spill
	if c.id == nil {
		x.caller.Spill = func(answer []byte) ([]byte, error) { return answer[:len(x.out)], nil }
	}
	out, err := m.unary(x, appendHead(x.out, c.id, "result"), x.takeParams(c))
	if err != nil {
		return err
	}
	x.echoExtensions() // An upstream may have activated more.
	out = append(out, '}')
	x.out = out
	return nil
}

func (x *exchange) spill(answer []byte) ([]byte, error) {
	x.w.Header()["Content-Type"] = jsonContentType
	x.spills++
	return answer[:0], httpapi.WriteSteadily(x.ctx, x.w, answer, x.options.StallTimeout)
}

// sendRest sends x.out, which counts against the memory budget for as long as the client takes to read it.
func (x *exchange) sendRest() error {
	if x.caller != nil {
		defer limits.Charge(x.ctx, int64(cap(x.out))).Release()
	}
	_, err := x.spill(x.out)
	return err
}

// respond sends x.out as the answer, or as the rest of it.
func (x *exchange) respond() {
	if x.spills > 0 {
		_ = x.sendRest() // a failed write means that the client has gone
		return
	}
	header, status := x.w.Header(), http.StatusOK
	if !x.succeeded && x.status != 0 {
		status = x.status
	} else if len(x.out) == 0 {
		status = http.StatusNoContent
	}
	if status == http.StatusUnauthorized {
		challenge := `Bearer realm="a2apush"`
		if x.unknownCaller != nil && x.r.Header.Get("Authorization") != "" {
			challenge += `, error="invalid_token"`
		}
		header.Set("WWW-Authenticate", challenge)
	}
	if x.longestWait.RetryAfter > 0 {
		header.Set("Retry-After", x.longestWait.RetryAfterSeconds())
	}
	if len(x.out) > 0 {
		header["Content-Type"] = jsonContentType
		header["Content-Length"] = []string{strconv.Itoa(len(x.out))}
	}
	x.w.WriteHeader(status)
	// A failed write means that the client has gone, and there is nobody to tell.
	if len(x.out) <= httpapi.WriteStep {
		_, _ = x.w.Write(x.out) // it fits the socket's buffer, so it needs no deadline
	} else {
		_ = x.sendRest()
	}
}
