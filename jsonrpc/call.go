package jsonrpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/tracing"
	"github.com/a2apush/a2apush/internal/wire"
)

var errNoMoreWanted = errors.New("the binding takes no more of the answer")

type paramsFunc = func(ctx context.Context, body []byte) ([]byte, error)

// Call runs an A2A 1.0 method for another binding, which so has this one's authentication, limits,
// extensions and metrics. params turns the request's body into the method's JSON. send gets the
// result's JSON, or that of each event, a large one in pieces that it must not change, and returns
// false to get no more. Both get the context under which to wait for memory.
// Call sets headers on w but writes nothing, and returns the failure to answer with, if any.
func (h *Handler) Call(w http.ResponseWriter, r *http.Request, name string, params paramsFunc, send func(ctx context.Context, piece []byte, last bool) bool) *apierr.Status {
	began, code := time.Now(), 0
	x := exchange{Handler: h, workspace: &workspace{}, w: w, r: r, dialect: wire.V1}
	defer func() {
		if x.caller != nil {
			x.caller.Memory.Release()
		}
		tracing.Called(r.Context(), name, code)
		if x.options.Observe != nil {
			x.options.Observe(name, code, time.Since(began))
		}
	}()
	err := x.runForBinding(name, params, func(piece []byte, last bool) bool { return send(x.ctx, piece, last) })
	if err == nil || errors.Is(err, errNoMoreWanted) {
		return nil
	}
	f := x.failureOf(name, err)
	code = f.RPCCode
	f.Status = cmp.Or(f.status, f.Status)
	return f.AsStatus(f.typedDetails())
}

func (x *exchange) runForBinding(name string, toParams paramsFunc, send func([]byte, bool) bool) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if version := x.r.Header.Get(sdk.SvcParamVersion); version != "" {
		if dialect, err := wire.ParseVersion(version); err != nil || dialect != wire.V1 {
			return sdk.NewError(sdk.ErrVersionNotSupported, "this binding has A2A 1.0 only: 0.3 is served over JSON-RPC")
		}
	}
	if err := x.receive(); err != nil {
		return err
	}
	if err := x.authenticate(); err != nil {
		return err
	}
	m, unknown := (&call{method: []byte(name)}).resolve(wire.V1)
	if unknown != nil || !m.anonymous {
		if err := cmp.Or(x.caller.Require(auth.ReadOnly), unknown); err != nil {
			return err
		}
	}
	params, err := toParams(x.ctx, x.body.Bytes())
	x.body = bytes.Buffer{}
	if err == nil {
		err = x.coverValues(params)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return errNotJSONAt(syntax)
	} else if err != nil {
		return err
	}
	send = x.echoingFirst(send)
	x.caller.Spill = func(piece []byte) ([]byte, error) {
		if !send(piece, false) {
			return nil, errNoMoreWanted
		}
		return piece[:0], nil
	}
	if m.stream != nil {
		return x.streamForBinding(m, params, send)
	}
	result, err := m.unary(x, nil, params)
	if err == nil {
		send(result, true)
	}
	return err
}

// echoingFirst names the active extensions, which an upstream may have added to, before the answer begins.
func (x *exchange) echoingFirst(send func([]byte, bool) bool) func([]byte, bool) bool {
	echo := sync.OnceFunc(x.echoExtensions)
	return func(piece []byte, last bool) bool {
		echo()
		return send(piece, last)
	}
}

func (x *exchange) streamForBinding(m *method, params []byte, send func([]byte, bool) bool) error {
	replies, err := m.stream(x.ctx, x, params)
	if err != nil {
		return err
	}
	for reply, err := range replies {
		if err != nil {
			return err
		}
		event := reply.Logged // It is the JSON of 1.0, which all streams share.
		if event == nil {
			event, err = reply.AppendJSON(nil, wire.V1)
		}
		if err != nil || !send(event, true) {
			return err
		}
	}
	return nil
}

// errNotJSONIn says where a body stops being JSON. The fast parser does not tell, so this reads it again.
func errNotJSONIn(body []byte) error {
	var unused struct{}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &unused)); ok {
		return errNotJSONAt(syntax)
	}
	return errNotJSON
}

func errNotJSONAt(syntax *json.SyntaxError) error {
	return sdk.NewError(sdk.ErrParseError, fmt.Sprintf("%s (at byte %d)", errNotJSON, syntax.Offset))
}
