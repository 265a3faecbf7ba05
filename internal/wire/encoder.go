package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// AppendString appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(dst []byte, s string) []byte {
	if isPlain(s) { // most are, and a jx.Writer costs an allocation
		return append(append(append(dst, '"'), s...), '"')
	}
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	w := jx.Writer{Buf: dst}
	w.Str(s)
	return w.Buf
}

// isPlain reports whether s is ASCII that needs no escapes.
func isPlain[S string | []byte](s S) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// encoder appends JSON to buf. It keeps the first failure, so that callers check only once.
type encoder struct {
	buf     []byte
	dialect Dialect
	err     error
}

func (d Dialect) encoder(dst []byte) encoder { return encoder{buf: dst, dialect: d} }

// result returns the encoding, or the untouched dst and the first failure.
func (e *encoder) result(dst []byte) ([]byte, error) {
	if e.err != nil {
		return dst, fmt.Errorf("cannot encode as A2A %s: %w", e.dialect, e.err)
	}
	return e.buf, nil
}

func (e *encoder) fail(problem string) {
	if e.err == nil {
		e.err = errors.New(problem)
	}
}

func (e *encoder) raw(text string) { e.buf = append(e.buf, text...) }

func (e *encoder) string(s string) {
	e.makeRoom(len(s))
	e.buf = AppendString(e.buf, s)
}

// makeRoom grows the buffer for a large value and the little that usually follows it, which
// would otherwise make append copy the value once more.
func (e *encoder) makeRoom(bytes int) {
	if bytes > plainBytes {
		e.buf = slices.Grow(e.buf, bytes+plainBytes/4)
	}
}

// open starts an object. In 0.3 it names the object's kind first.
func (e *encoder) open(kind string) {
	e.raw("{")
	if e.dialect == V03 {
		e.raw(`"kind":"`)
		e.raw(kind)
		e.raw(`",`)
	}
}

// close ends an object or array whose every member was followed by a comma.
func (e *encoder) close(bracket byte) {
	if last := len(e.buf) - 1; e.buf[last] == ',' {
		e.buf = e.buf[:last]
	}
	e.buf = append(e.buf, bracket)
}

// member writes a string. As everywhere in the encoder, label is JSON text that ends in a
// colon, and starts with a comma unless it is the object's first.
func (e *encoder) member(label, value string) {
	e.raw(label)
	e.string(value)
}

func (e *encoder) optional(label, value string) {
	if value != "" {
		e.member(label, value)
	}
}

func (e *encoder) flag(label string, value bool) {
	e.raw(label)
	e.buf = strconv.AppendBool(e.buf, value)
}

func writeStrings[S ~string](e *encoder, label string, values []S) {
	if len(values) == 0 {
		return
	}
	e.raw(label)
	e.raw("[")
	for _, s := range values {
		e.string(string(s))
		e.raw(",")
	}
	e.close(']')
}

func writeEnum[T ~string](e *encoder, label string, of *enum[T], value T) {
	n := of.number(string(value))
	if n < 0 {
		e.fail("a state or role " + of.problem)
		return
	}
	e.raw(label)
	e.raw(`"`)
	e.raw(of.values[n].names[e.dialect])
	e.raw(`"`)
}

// representable reports whether a protobuf Timestamp can hold t.
func representable(t time.Time) bool {
	year := t.UTC().Year()
	return year >= 1 && year <= 9999
}

func (e *encoder) timestamp(t time.Time) {
	if !representable(t) {
		e.fail("a timestamp is outside the years 1 to 9999")
		return
	}
	e.buf = append(AppendTime(append(e.buf, '"'), t), '"')
}

// AppendTime appends the text of a timestamp: in UTC, with milliseconds.
func AppendTime(dst []byte, t time.Time) []byte {
	// The time package has a fast path for RFC3339, but for no layout with milliseconds.
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / int(time.Millisecond)
	return append(dst[:len(dst)-len("Z")], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

func (e *encoder) metadata(m map[string]any) {
	if len(m) > 0 {
		e.raw(`,"metadata":`)
		e.value(m, 0)
	}
}

// value writes a free-form value that lies inside depth objects and arrays.
func (e *encoder) value(v any, depth int) {
	switch v := v.(type) {
	case nil:
		e.raw("null")
	case string:
		e.string(v)
	case bool:
		e.buf = strconv.AppendBool(e.buf, v)
	case int:
		e.buf = strconv.AppendInt(e.buf, int64(v), 10)
	case int64:
		e.buf = strconv.AppendInt(e.buf, v, 10)
	case uint64:
		e.buf = strconv.AppendUint(e.buf, v, 10)
	case float64:
		e.float(v)
	case json.Number:
		e.number(v)
	case verbatim:
		if e.enter(depth + v.depth - 1) {
			e.makeRoom(len(v.text))
			e.buf = append(e.buf, v.text...)
		}
	case map[string]any:
		if e.enter(depth) {
			e.raw("{")
			e.members(v, depth+1)
			e.close('}')
		}
	case []any:
		if e.enter(depth) {
			e.raw("[")
			for _, item := range v {
				e.value(item, depth+1)
				e.raw(",")
			}
			e.close(']')
		}
	default:
		e.value(e.plain(v), depth)
	}
}

// enter reports whether one more level may be written. It also ends the walk of a cycle.
func (e *encoder) enter(depth int) bool {
	if depth >= MaxAgentDepth {
		e.fail("data or metadata " + tooDeep(MaxAgentDepth))
	}
	return e.err == nil
}

// members writes the entries of m in the order of their keys, each followed by a comma.
func (e *encoder) members(m map[string]any, depth int) {
	keys := make([]string, 0, 16)
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		e.string(key)
		e.raw(":")
		e.value(m[key], depth)
		e.raw(",")
	}
}

func (e *encoder) float(f float64) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		e.fail("JSON has no NaN or infinity")
		return
	}
	w := jx.Writer{Buf: e.buf}
	w.Float64(f)
	e.buf = w.Buf
}

func (e *encoder) number(n json.Number) {
	start := len(e.buf)
	e.raw(string(n))
	text := e.buf[start:]
	// Valid JSON that starts like a number and ends in a digit is one bare number.
	if n == "" || (n[0] != '-' && !isDigit(n[0])) || !isDigit(n[len(n)-1]) || !json.Valid(text) {
		e.fail("a json.Number does not hold a number")
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// plain turns any Go value into what decoding its JSON gives, so that the order, depth and
// encoding rules hold for structs and raw JSON too.
func (e *encoder) plain(v any) any {
	text, err := json.Marshal(v)
	if err != nil {
		if e.err == nil {
			e.err = err
		}
		return nil
	}
	r := V1.reader(text)
	v = r.free(MaxAgentDepth)
	if r.err != nil {
		e.fail("data or metadata " + r.err.Problem)
		return nil
	}
	return v
}
