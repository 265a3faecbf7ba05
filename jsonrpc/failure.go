package jsonrpc

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

// statusError is a refusal that has an HTTP status of its own.
type statusError struct {
	status int
	error
}

func (e *statusError) Unwrap() error { return e.error }

// failure is an error as JSON-RPC answers it.
type failure struct {
	apierr.Class
	// status is zero for HTTP 200, which is what most clients need before they read a body.
	status int
}

// failureOf classifies err, and logs what only an operator should see.
func (x *exchange) failureOf(method string, err error) failure {
	f := failure{Class: apierr.Classify(err)}
	if refusal, ok := errors.AsType[*statusError](err); ok {
		f.status = refusal.status
	} else if f.Status == http.StatusUnauthorized || f.Status == http.StatusRequestEntityTooLarge || f.Status == http.StatusServiceUnavailable {
		f.status = f.Status
	} else if limit, ok := errors.AsType[*limits.Error](err); ok && limit.Quota {
		f.status = f.Status
	}
	if ctx := x.r.Context(); f.Fault && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		x.options.Logger.ErrorContext(ctx, "a JSON-RPC call failed", "method", method, "error", err)
	}
	return f
}

// appendJSON appends the error object.
func (f *failure) appendJSON(dst []byte, dialect wire.Dialect) []byte {
	object := jsonrpc2.Error{Code: int64(f.RPCCode), Message: f.Message}
	var data json.RawMessage
	var err error
	if dialect == wire.V1 {
		data, err = json.Marshal(f.typedDetails())
	} else {
		data, err = wire.AppendMetadata(nil, f.flatDetails())
	}
	if err == nil { // an executor's details may not encode, and the error matters more than they
		object.Data = &data
	}
	text, _ := json.Marshal(object) // a number, a string and valid JSON
	return append(dst, text...)
}

// typedDetails is the error's data in 1.0: google.rpc messages, with ErrorInfo first.
func (f *failure) typedDetails() []*errordetails.Typed {
	const rpc = "type.googleapis.com/google.rpc."
	info := errordetails.NewErrorInfo(sdk.ErrorReason(f.A2A), sdk.ProtocolDomain, nil)
	details := []*errordetails.Typed{info}
	if f.Field != nil {
		violation := map[string]string{"field": f.Field.Field, "description": f.Field.Problem}
		details = append(details, errordetails.NewTyped(rpc+"BadRequest", map[string]any{"fieldViolations": []any{violation}}))
	}
	if f.RetryAfter > 0 {
		details = append(details, errordetails.NewTyped(rpc+"RetryInfo", map[string]any{"retryDelay": f.RetryAfterSeconds() + "s"}))
	}
	if f.Written == nil {
		return details
	}
	if len(f.Written.Details) > 0 {
		details = append(details, errordetails.NewFromStruct(f.Written.Details))
	}
	for _, detail := range f.Written.TypedDetails {
		switch {
		case detail == nil:
		case detail.TypeURL == errordetails.ErrorInfoType:
			maps.Copy(info.Value, detail.Value)
		default:
			details = append(details, detail)
		}
	}
	return details
}

// flatDetails is the error's data in 0.3, whose Go client can read only an object.
func (f *failure) flatDetails() map[string]any {
	details := map[string]any{"reason": sdk.ErrorReason(f.A2A)}
	if f.Field != nil {
		details["field"] = f.Field.Field
	}
	if f.RetryAfter > 0 {
		details["retryDelay"] = f.RetryAfterSeconds() + "s"
	}
	if f.Written != nil {
		maps.Copy(details, f.Written.Details)
	}
	return details
}
