package jsonrpc

import (
	"cmp"
	"fmt"
	"io"
	"net/http"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/limits"
)

const (
	// A message is held as its body, decoded, in the log, in the commit and on its way to an agent.
	copiesOfBody = 6
	// bytesPerValue is what one decoded JSON value takes at most, with the map that holds it.
	bytesPerValue = 200
)

var errAnonymousBody = &statusError{http.StatusRequestEntityTooLarge, sdk.NewError(sdk.ErrInvalidRequest,
	fmt.Sprintf("a request without an approved credential may have %d bytes", limits.SmallWork))}

// receive reads the body, and allocates only for bytes that have arrived. Before it reads more
// than a small body, it finds out who calls and waits for that agent's share of the memory.
func (x *exchange) receive() error {
	limit, declared := x.options.Limiter.BodyBytes, x.r.ContentLength
	if declared > limit {
		return errTooLarge(limit)
	}
	if declared <= limits.SmallWork {
		if complete, err := x.readUpTo(min(limit, limits.SmallWork)); complete || err != nil {
			return err
		}
		declared = limit // its length is unknown
	}
	if err := x.authenticate(); err != nil {
		return err
	}
	if x.caller.Require(auth.Approved) != nil {
		return errAnonymousBody
	}
	if err := x.reserve(copiesOfBody * declared); err != nil {
		return err
	}
	if complete, err := x.readUpTo(limit); !complete {
		return cmp.Or(err, errTooLarge(limit))
	}

	size, memory := int64(x.body.Len()), x.options.Limiter.Memory
	decoded := bytesPerValue * countValues(x.body.Bytes())
	if decoded > memory.Share() {
		return &statusError{http.StatusRequestEntityTooLarge, sdk.NewError(sdk.ErrInvalidRequest,
			fmt.Sprintf("the body has more than %d JSON values, which is what --max-memory allows", memory.Share()/bytesPerValue))}
	}
	x.caller.RequestBytes, x.caller.Lasting = size, 2*size+decoded
	needed := copiesOfBody*size + decoded
	if needed > copiesOfBody*declared {
		return x.reserve(needed)
	}
	x.caller.Memory.Shrink(needed)
	return nil
}

// readUpTo reads on, and reports whether the body ended within limit bytes.
func (x *exchange) readUpTo(limit int64) (complete bool, err error) {
	if _, err := x.body.ReadFrom(io.LimitReader(x.r.Body, limit+1-int64(x.body.Len()))); err != nil {
		return false, errUnreadable
	}
	return int64(x.body.Len()) <= limit, nil
}

func (x *exchange) reserve(bytes int64) (err error) {
	x.caller.Memory.Release()
	x.caller.Memory, err = x.options.Limiter.Memory.Acquire(x.r.Context(), x.caller.AgentID, bytes)
	return err
}

// countValues counts the objects, arrays and members of a JSON text.
func countValues(text []byte) (values int64) {
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case !quoted && (c == ',' || c == '{' || c == '['):
			values++
		}
	}
	return values
}

func errTooLarge(limit int64) error {
	return &statusError{http.StatusRequestEntityTooLarge,
		sdk.NewError(sdk.ErrInvalidRequest, fmt.Sprintf("the body is larger than the limit of %d bytes (--max-body)", limit))}
}
