package jsonrpc

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
	"github.com/a2apush/a2apush/internal/wire"
)

const (
	// A message is held as its body, decoded, in the log, in the commit and on its way to an agent, and
	// twice for as long as its task runs. Most of that counts while it arrives, or unfinished bodies would
	// fill the budget and leave no room to finish any.
	copiesArriving, copiesOfBody, copiesLasting = 4, 6, 2

	tinyBody, bodyPiece = 4 << 10, 256 << 10
)

var errAnonymousBody = tooLarge(fmt.Sprintf("a request without an approved credential may have %d bytes, whatever --max-body says", limits.SmallWork))

// receive reads the body, and allocates only for bytes that have arrived. Before it reads more
// than a small body, it finds out who calls.
func (x *exchange) receive() error {
	limit, flag := x.options.Limiter.BodyBytes, "--max-body"
	if event := x.options.Limiter.EventBytes; event < limit { // A message becomes an event of its task.
		limit, flag = event, "--max-event"
	}
	if x.r.ContentLength > limit {
		return errTooLarge(limit, flag)
	}
	if x.r.ContentLength > tinyBody || x.r.ContentLength < 0 {
		_ = x.authenticate() // It fails again for the call. Once it succeeds, the body no longer counts among strangers'.
	}
	if x.r.ContentLength <= limits.SmallWork {
		small := min(limit, limits.SmallWork)
		if _, err := x.body.ReadFrom(io.LimitReader(x.r.Body, small+1)); err != nil {
			return errUnreadable
		} else if size := int64(x.body.Len()); size <= small {
			if x.caller != nil {
				x.caller.RequestBytes = size
			}
			return nil
		}
	}
	if err := x.authenticate(); err != nil {
		return err
	}
	if x.caller.Require(auth.Approved) != nil {
		return errAnonymousBody
	}
	size, err := x.receiveLarge(limit)
	if err == nil && size > limit {
		return errTooLarge(limit, flag)
	}
	return err
}

// receiveLarge reads the rest of a large body as its agent's share of the memory allows, but
// hardly more than limit bytes.
func (x *exchange) receiveLarge(limit int64) (size int64, err error) {
	pieces, rest := [][]byte{x.body.Bytes()}, io.LimitedReader{R: x.r.Body, N: limit + 1 - int64(x.body.Len())}
	timer := httpapi.NewReadTimer(x.w, x.r)
	for size = int64(x.body.Len()); rest.N > 0; {
		want := min(max(size, limits.SmallWork), bodyPiece)
		timer.Pause() // The wait for memory is not the client's.
		x.caller.Memory, err = limits.GrowBody(x.ctx, x.caller.Memory, copiesArriving*(size+want))
		timer.Resume()
		if err != nil {
			// Unless the rest is read, a client that is still sending sees a reset and not the refusal.
			x.caller.Memory.Release()
			x.caller.Memory = nil
			_, _ = io.Copy(io.Discard, &rest)
			return 0, err
		}
		piece := bytes.NewBuffer(make([]byte, 0, want+bytes.MinRead))
		n, err := piece.ReadFrom(io.LimitReader(&rest, want))
		if err != nil {
			return 0, errUnreadable
		}
		pieces, size = append(pieces, piece.Bytes()), size+n
		if n < want {
			timer.Pause()
			x.body, x.caller.RequestBytes = *bytes.NewBuffer(slices.Concat(pieces...)), size
			return size, x.cover(copiesOfBody*size, copiesLasting*size)
		}
	}
	return size, nil
}

// cover has the request's grant hold so many bytes, of which some last for as long as its task runs.
func (x *exchange) cover(bytes, lasting int64) (err error) {
	x.caller.Lasting += lasting
	x.covered += bytes
	x.caller.Memory, err = limits.GrowBody(x.ctx, x.caller.Memory, x.covered)
	return err
}

// coverValues waits for room to decode the JSON of a large request.
func (x *exchange) coverValues(text []byte) error {
	if len(text) <= limits.SmallWork || x.caller == nil {
		return nil
	}
	bytes := wire.BytesPerValue * wire.DecodedValues(text)
	if err := limits.CheckValues(x.ctx, bytes); err != nil {
		return err
	}
	return x.cover(bytes, bytes)
}

// takeParams returns a call's params. It lets go of a large body, which decoding then makes garbage,
// although the call may go on for hours.
func (x *exchange) takeParams(c *call) []byte {
	params := c.params
	if x.body.Len() > maxPooledBytes && !x.envelope.batch {
		c.id, c.method, c.params, x.body = bytes.Clone(c.id), nil, nil, bytes.Buffer{}
		x.envelope.json.ResetBytes(nil)
	}
	return params
}

func errTooLarge(limit int64, flag string) error {
	return tooLarge(fmt.Sprintf("the body is larger than the limit of %d bytes (%s)", limit, flag))
}

func tooLarge(message string) error {
	return &statusError{http.StatusRequestEntityTooLarge, sdk.NewError(sdk.ErrInvalidRequest, message)}
}
