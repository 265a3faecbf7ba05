package tracing

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// packedBytes is a traceparent's version (1), trace id (16), span id (8) and flags (1).
const packedBytes = 26

// Pack returns a trace in half its bytes, for a record that stores many.
func (t Trace) Pack() []byte {
	parent, state, _ := strings.Cut(string(t), " ")
	packed, _ := hex.DecodeString(strings.ReplaceAll(parent, "-", "")) // [Of] wrote it.
	return append(packed, state...)
}

// Unpack undoes [Trace.Pack].
func Unpack(b []byte) Trace {
	if len(b) < packedBytes {
		return ""
	}
	return Trace(strings.TrimSuffix(fmt.Sprintf("%x-%x-%x-%x %s", b[:1], b[1:17], b[17:25], b[25:packedBytes], b[packedBytes:]), " "))
}
