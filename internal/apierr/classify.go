package apierr

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
	"github.com/a2apush/a2apush/store"
)

// Class is an error as a caller may see it.
type Class struct {
	// Error is the answer on the JSON routes. Its message is the same on every transport.
	Error
	// A2A is the specification's error, and RPCCode its JSON-RPC code.
	A2A     error
	RPCCode int
	// Field is set if a field of the request is at fault.
	Field *wire.FieldError
	// Written is set if the error was written for callers, and may have details for them.
	Written *sdk.Error
	// Fault is set for a failure of the server's own. Its text is hidden, and should be logged.
	Fault bool
}

// kind is how one of A2A's errors is answered.
type kind struct {
	a2a             error
	rpcCode, status int
	code            string
}

var internal = kind{sdk.ErrInternalError, -32603, http.StatusInternalServerError, "internal"}

// kinds has the specification's codes. It leaves the last two open, so those are the Go SDK's.
var kinds = []kind{
	{sdk.ErrParseError, -32700, http.StatusBadRequest, "invalid_request"},
	{sdk.ErrInvalidRequest, -32600, http.StatusBadRequest, "invalid_request"},
	{sdk.ErrMethodNotFound, -32601, http.StatusNotFound, "not_found"},
	{sdk.ErrInvalidParams, -32602, http.StatusBadRequest, "invalid_request"},
	{sdk.ErrServerError, -32000, http.StatusInternalServerError, "internal"},
	{sdk.ErrTaskNotFound, -32001, http.StatusNotFound, "not_found"},
	{sdk.ErrTaskNotCancelable, -32002, http.StatusConflict, "wrong_state"},
	{sdk.ErrPushNotificationNotSupported, -32003, http.StatusBadRequest, "unsupported"},
	{sdk.ErrUnsupportedOperation, -32004, http.StatusBadRequest, "unsupported"},
	{sdk.ErrUnsupportedContentType, -32005, http.StatusUnsupportedMediaType, "unsupported"},
	{sdk.ErrInvalidAgentResponse, -32006, http.StatusBadGateway, "invalid_agent_response"},
	{sdk.ErrExtendedCardNotConfigured, -32007, http.StatusBadRequest, "unsupported"},
	{sdk.ErrExtensionSupportRequired, -32008, http.StatusBadRequest, "unsupported"},
	{sdk.ErrVersionNotSupported, -32009, http.StatusBadRequest, "unsupported"},
	{sdk.ErrUnauthenticated, -31401, http.StatusUnauthorized, "unauthenticated"},
	{sdk.ErrUnauthorized, -31403, http.StatusForbidden, "forbidden"},
}

var (
	full        = Error{http.StatusServiceUnavailable, "store_full", "the server's store is full: retry later", 10 * time.Second}
	unavailable = Error{http.StatusServiceUnavailable, "unavailable", "the server or its store is unavailable: retry shortly", time.Second}
)

// Classify returns what to tell a caller of any error. The only texts that it passes on are
// those of an [*Error], a [*limits.Error], a [*limits.TooLarge], a [*wire.FieldError] and an [*sdk.Error].
func Classify(err error) Class {
	class := Class{A2A: internal.a2a, RPCCode: internal.rpcCode}
	tooLarge, isTooLarge := errors.AsType[*limits.TooLarge](err)
	switch limit, limited := errors.AsType[*limits.Error](err); {
	case limited:
		class.Error = Error{http.StatusTooManyRequests, "limit_exceeded", limit.Error(), limit.RetryAfter}
	case isTooLarge:
		class.Error = Error{Status: http.StatusRequestEntityTooLarge, Code: "too_large", Message: tooLarge.Error()}
		class.A2A, class.RPCCode = sdk.ErrInvalidRequest, -32600
	case errors.Is(err, store.ErrFull):
		class.Error = full
	case errors.Is(err, store.ErrUnavailable):
		class.Error = unavailable
	default:
		return classifyA2A(err)
	}
	return class
}

func classifyA2A(err error) Class {
	found := internal
	if i := slices.IndexFunc(kinds, func(k kind) bool { return errors.Is(err, k.a2a) }); i >= 0 {
		found = kinds[i]
	}
	class := Class{Error: Error{Status: found.status, Code: found.code, Message: found.a2a.Error()}, A2A: found.a2a, RPCCode: found.rpcCode, Fault: found == internal}
	class.Field, _ = errors.AsType[*wire.FieldError](err)
	class.Written, _ = errors.AsType[*sdk.Error](err)
	if refusal, ok := errors.AsType[*Error](err); ok {
		class.Error = *refusal
	} else if class.Written != nil && class.Written.Message != "" {
		class.Message = class.Written.Message
	} else if class.Field != nil {
		class.Message = class.Field.Error()
	}
	return class
}

// Of is [Classify] for the JSON routes and MCP. known is false for a fault of the server.
func Of(err error) (refusal *Error, known bool) {
	switch class := Classify(err); {
	case class.Field != nil:
		return Invalid(class.Field.Field, "%s", class.Field.Problem), true
	case errors.Is(class.A2A, sdk.ErrTaskNotFound):
		return NotFound("task"), true
	case class.Fault && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)):
		return new(unavailable), true // these routes wait for nothing but the store
	default:
		return &class.Error, !class.Fault
	}
}

// RetryAfterSeconds rounds the wait up, so that a client which waits that long is not early.
func (e *Error) RetryAfterSeconds() string {
	return strconv.FormatInt(int64((e.RetryAfter+time.Second-1)/time.Second), 10)
}
