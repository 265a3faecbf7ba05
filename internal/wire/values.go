package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// bytes returns a string's bytes, which may be part of the input.
func (r *reader) bytes() []byte {
	if r.tolerates(jx.String) {
		return r.scalar()
	}
	if !r.expect(jx.String, "must be a string") {
		return nil
	}
	text, err := r.json.StrBytes()
	r.check(err)
	return text
}

func (r *reader) string() string { return r.text(r.bytes()) }

func (r *reader) text(b []byte) string {
	if !utf8.Valid(b) {
		if r.request {
			r.fail("must be UTF-8")
		}
		b = bytes.ToValidUTF8(b, []byte("\uFFFD"))
	}
	return string(b)
}

func (r *reader) id() string {
	id := r.string()
	if r.request && len(id) > MaxIDLength {
		r.fail("must be at most " + strconv.Itoa(MaxIDLength) + " bytes long")
	}
	return id
}

// scalar returns the text of a value, without the quotes if it is a string.
func (r *reader) scalar() []byte {
	if r.json.Next() == jx.String {
		return r.bytes()
	}
	text, err := r.json.Raw()
	r.check(err)
	return bytes.TrimSpace(text)
}

func (r *reader) bool() bool {
	text := r.scalar()
	value := bytes.EqualFold(text, []byte("true"))
	switch {
	case value || bytes.EqualFold(text, []byte("false")):
	case r.isLenient():
		r.deviate(WrongType)
		value = string(text) == "1"
	default:
		r.fail("must be true or false")
	}
	return value
}

// int reads a whole number from low to high, in any notation: 5, "5", 5.0 or 5e0.
func (r *reader) int(low, high int, problem string) int {
	n, err := strconv.ParseFloat(string(bytes.TrimSpace(r.scalar())), 64)
	if err != nil || n != math.Trunc(n) || n < float64(low) || n > float64(high) {
		r.fail(problem)
		return low
	}
	return int(n)
}

func readEnum[T ~string](r *reader, of *enum[T]) T {
	if r.json.Next() != jx.String {
		return of.values[r.int(0, len(of.values)-1, of.problem)].value
	}
	return enumNamed(r, of, r.bytes())
}

func enumNamed[T ~string](r *reader, of *enum[T], name []byte) T {
	n := of.number(string(name))
	if n < 0 {
		r.fail(of.problem)
		return ""
	}
	return of.values[n].value
}

// timestamp reads RFC 3339. A time without a zone, as Python's isoformat writes it, is UTC.
func (r *reader) timestamp() *time.Time {
	var text string
	if r.isLenient() {
		text = string(r.scalar())
	} else {
		text = r.string()
	}
	text = strings.ToUpper(strings.TrimSpace(text))
	if text == "" {
		return nil
	}
	text = strings.Replace(text, " ", "T", 1)
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05", text)
	}
	if err != nil || !representable(t) {
		if r.isLenient() {
			r.deviate(BadTimestamp)
			return unixTime(text)
		}
		r.fail("must be an RFC 3339 time, such as 2030-01-31T12:00:00Z")
	}
	return new(t.UTC())
}

// base64 reads either alphabet, padded or not.
func (r *reader) base64() []byte {
	given := r.bytes()
	text := bytes.TrimRight(given, "=\r\n")
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.AppendDecode([]byte{}, text)
	if err != nil && r.isLenient() {
		r.deviate(BadBase64)
		return notBase64(given)
	} else if err != nil {
		r.fail("must be base64")
	}
	return decoded
}

// metadata reads a free-form object. An empty one gives nil.
func (r *reader) metadata() map[string]any {
	if r.tolerates(jx.Object) {
		return r.strayMetadata()
	}
	if !r.expect(jx.Object, "must be an object") {
		return nil
	}
	if m := r.object(r.maxDepth()); len(m) > 0 {
		return m
	}
	return nil
}

// value reads a free-form value in which objects and arrays nest at most levels deep.
// Failures get no path within it, since its keys are the user's data.
func (r *reader) value(levels int) any {
	kind := r.json.Next()
	if levels == 0 && (kind == jx.Object || kind == jx.Array) {
		if r.isLenient() {
			r.deviate(TooDeep)
			return r.text(r.scalar())
		}
		r.fail(tooDeep(r.maxDepth()))
		return nil
	}
	switch kind {
	case jx.String:
		return r.string()
	case jx.Number:
		return json.Number(r.scalar())
	case jx.Bool:
		return r.bool()
	case jx.Object:
		return r.object(levels)
	case jx.Array:
		return r.array(levels)
	default:
		r.skip()
		return nil
	}
}

func (r *reader) object(levels int) map[string]any {
	m := map[string]any{}
	iter, err := r.json.ObjIter()
	r.check(err)
	for r.err == nil && iter.Next() {
		key := r.text(iter.Key())
		m[key] = r.free(levels - 1)
	}
	r.check(iter.Err())
	return m
}

func (r *reader) array(levels int) []any {
	list := []any{}
	iter, err := r.json.ArrIter()
	r.check(err)
	for r.err == nil && iter.Next() {
		list = append(list, r.value(levels-1))
	}
	r.check(iter.Err())
	return list
}
