package wire

import (
	"errors"
	"io"
	"strconv"

	"github.com/go-faster/jx"
)

const (
	malformed = "is not valid JSON"
	missing   = "is required"
)

func tooDeep(limit int) string { return "nests more than " + strconv.Itoa(limit) + " levels deep" }

// reader walks JSON. It keeps the first failure, after which every loop ends, and each
// enclosing object and array adds its step to the failure's path.
type reader struct {
	json    jx.Decoder
	dialect Dialect
	// request is set for a caller's params, and lenient for another agent's answer. Stored
	// data has neither.
	request bool
	lenient Lenient
	err     *FieldError
	name    [32]byte // room for the longest known field name
	// sparing is set if data and metadata stay JSON once plain, the bytes decoded, reaches plainBytes.
	sparing bool
	plain   int
}

func (d Dialect) reader(data []byte) *reader {
	r := &reader{dialect: d, sparing: len(data) > plainBytes}
	r.json.ResetBytes(data)
	return r
}

func (r *reader) maxDepth() int {
	if r.request {
		return MaxDepth
	}
	return MaxAgentDepth
}

// finish returns what was read, provided that it was sound and nothing follows it.
func finish[T any](r *reader, value T) (T, error) {
	if r.err == nil && (r.json.Next() != jx.Invalid || !errors.Is(r.json.Skip(), io.EOF)) {
		r.fail("is followed by more data")
	}
	if r.err != nil {
		var none T
		return none, r.err
	}
	return value, nil
}

func (r *reader) fail(problem string) { r.failAt("", problem) }

func (r *reader) failAt(field, problem string) {
	if r.err == nil {
		r.err = &FieldError{Field: field, Problem: problem}
	}
}

func (r *reader) require(field string, present bool) {
	if !present {
		r.failAt(field, missing)
	}
}

// check drops the parser's own error, which may quote the input.
func (r *reader) check(err error) {
	if err != nil {
		r.fail(malformed)
	}
}

func (r *reader) expect(want jx.Type, problem string) bool {
	if r.tolerates(want) {
		r.skip()
		return false
	}
	switch r.json.Next() {
	case want:
	case jx.Invalid:
		r.fail(malformed)
	default:
		r.fail(problem)
	}
	return r.err == nil
}

func (r *reader) skip() { r.check(r.json.Skip()) }

// null consumes a null, if that is what comes next.
func (r *reader) null() bool {
	if r.json.Next() != jx.Null {
		return false
	}
	r.skip()
	return true
}

// fields steps through the members of an object that has a schema.
type fields struct {
	r    *reader
	iter jx.ObjIter
	open bool
	// name is the member's name in lower case without underscores, which makes its
	// spellings equal. It is valid until the member's value is read.
	name []byte
}

func (r *reader) fields() fields {
	f := fields{r: r}
	if r.expect(jx.Object, "must be an object") {
		var err error
		f.iter, err = r.json.ObjIter()
		r.check(err)
		f.open = err == nil
	}
	return f
}

// next moves to the next member that is not null.
func (f *fields) next() bool {
	for f.nextOrNull() {
		if !f.r.null() {
			return true
		}
	}
	return false
}

func (f *fields) nextOrNull() bool {
	switch {
	case !f.open:
	case f.r.err != nil:
		// A malformed member may have any name, and only known names are safe to repeat.
		if f.r.err.Problem != malformed {
			f.r.err.within(string(f.iter.Key()))
		}
	case f.iter.Next():
		f.name = f.r.fold(f.iter.Key())
		return true
	default:
		f.r.check(f.iter.Err())
	}
	f.open = false
	return false
}

func (r *reader) fold(key []byte) []byte {
	if len(key) > len(r.name) {
		return nil
	}
	name := r.name[:0]
	for i, c := range key {
		switch {
		case 'A' <= c && c <= 'Z':
			name = append(name, c+'a'-'A')
		case c != '_' || i == 0:
			name = append(name, c)
		}
	}
	return name
}

// readList reads an array. An empty one gives nil.
func readList[T any](r *reader, item func(*reader) T) []T {
	var list []T
	r.each(func() { list = append(list, item(r)) })
	return list
}

// each calls item for every element of an array. The lenient reader leaves out nulls, and takes
// any other value for an array of one.
func (r *reader) each(item func()) {
	if r.tolerates(jx.Array) {
		item()
		return
	}
	if !r.expect(jx.Array, "must be an array") {
		return
	}
	iter, err := r.json.ArrIter()
	r.check(err)
	for i := 0; r.err == nil && iter.Next(); i++ {
		if !r.isLenient() || !r.null() {
			item()
		}
		if r.err != nil && r.err.Problem != malformed {
			r.err.within("[" + strconv.Itoa(i) + "]")
		}
	}
	r.check(iter.Err())
}
