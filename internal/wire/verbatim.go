package wire

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-faster/jx"
)

// plainBytes is how much of one document's data and metadata is decoded into maps and slices,
// which take up to sixty times the room of their JSON.
const plainBytes = 8 << 10

// verbatim is an object or array within data or metadata that was left as JSON. Its text is what
// encoding the decoded value would give.
type verbatim struct {
	text  []byte
	depth int
}

// MarshalJSON implements [encoding/json.Marshaler].
func (v verbatim) MarshalJSON() ([]byte, error) { return v.text, nil }

// free reads a free-form value in which objects and arrays nest at most levels deep.
func (r *reader) free(levels int) any {
	if kind := r.json.Next(); !r.sparing || levels == 0 || kind != jx.Object && kind != jx.Array {
		return r.value(levels)
	}
	text, err := r.json.Raw()
	if err != nil {
		r.check(err)
		return nil
	}
	inner := &reader{dialect: r.dialect, request: r.request, lenient: r.lenient}
	inner.json.ResetBytes(text)
	defer func() { r.err = cmp.Or(r.err, inner.err) }()
	if r.plain+len(text) <= plainBytes {
		r.plain += len(text)
		return inner.value(levels)
	}
	c := copier{reader: inner, out: make([]byte, 0, len(text))}
	depth := c.copy(levels)
	return verbatim{c.out, depth}
}

// copier writes what a reader reads as the encoder would, without making Go values of it.
type copier struct {
	*reader
	out []byte
	// starts has where each member of the open objects begins in out.
	starts []int32
}

// copy returns how deeply the value nests.
func (c *copier) copy(levels int) (depth int) {
	switch kind := c.json.Next(); {
	case kind == jx.String:
		c.copyText(c.bytes())
	case kind != jx.Object && kind != jx.Array:
		c.out = append(c.out, c.scalar()...)
	case levels == 0:
		text, _ := c.value(0).(string) // It fails, or is lenient and gives the JSON as text.
		c.out = AppendString(c.out, text)
	case kind == jx.Object:
		return c.copyObject(levels) + 1
	default:
		return c.copyArray(levels) + 1
	}
	return 0
}

func (c *copier) copyText(text []byte) {
	if isPlain(text) {
		c.out = append(append(append(c.out, '"'), text...), '"')
	} else {
		c.out = AppendString(c.out, c.text(text))
	}
}

func (c *copier) copyArray(levels int) (depth int) {
	iter, err := c.json.ArrIter()
	c.check(err)
	c.out = append(c.out, '[')
	for c.err == nil && iter.Next() {
		depth = max(depth, c.copy(levels-1))
		c.out = append(c.out, ',')
	}
	c.check(iter.Err())
	c.out = append(bytes.TrimSuffix(c.out, []byte{','}), ']')
	return depth
}

func (c *copier) copyObject(levels int) (depth int) {
	iter, err := c.json.ObjIter()
	c.check(err)
	c.out = append(c.out, '{')
	first, sorted := len(c.starts), true
	for c.err == nil && iter.Next() {
		c.starts = append(c.starts, int32(len(c.out)))
		c.copyText(iter.Key())
		if last := len(c.starts) - 1; sorted && last > first {
			sorted = compareKeys(c.out[c.starts[last-1]:], c.out[c.starts[last]:]) < 0
		}
		c.out = append(c.out, ':')
		depth = max(depth, c.copy(levels-1))
		c.out = append(c.out, ',')
	}
	c.check(iter.Err())
	if !sorted && c.err == nil {
		c.sortMembers(c.starts[first:])
	}
	c.starts, c.out = c.starts[:first], append(bytes.TrimSuffix(c.out, []byte{','}), '}')
	return depth
}

// sortMembers orders the members at the end of out. Of those with one key the last stays, as in a map.
func (c *copier) sortMembers(starts []int32) {
	base := starts[0]
	members := bytes.Clone(c.out[base:])
	member := func(i int32) []byte {
		if int(i) == len(starts)-1 {
			return members[starts[i]-base:]
		}
		return members[starts[i]-base : starts[i+1]-base]
	}
	order := make([]int32, len(starts))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(compareKeys(member(a), member(b)), cmp.Compare(b, a)) })
	c.out = c.out[:base]
	for _, i := range slices.CompactFunc(order, func(a, b int32) bool { return compareKeys(member(a), member(b)) == 0 }) {
		c.out = append(c.out, member(i)...)
	}
}

// compareKeys compares the JSON strings that two members begin with.
func compareKeys(a, b []byte) int { return bytes.Compare(keyOf(a), keyOf(b)) }

func keyOf(member []byte) []byte {
	key := member[1 : 1+bytes.IndexByte(member[1:], '"')]
	if bytes.IndexByte(key, '\\') >= 0 {
		key, _ = jx.DecodeBytes(member).StrBytes() // The copier has written it.
	}
	return key
}

// soleMember returns what a free-form object holds under name, if it holds nothing else.
func soleMember(object any, name string) (value any, sole bool) {
	v, isVerbatim := object.(verbatim)
	if !isVerbatim {
		members, _ := object.(map[string]any)
		value, found := members[name]
		return value, found && len(members) == 1
	}
	rest, found := bytes.CutPrefix(v.text, []byte(`{"`+name+`":`))
	if !found {
		return nil, false
	}
	r := V1.reader(rest[:len(rest)-1])
	r.sparing, r.plain = true, plainBytes
	value, err := finish(r, r.free(v.depth))
	return value, err == nil
}

// Member returns what a decoded object holds under name, if that is a string. It does not make Go
// values of the rest of a large object.
func Member(object any, name string) (text string) {
	v, isVerbatim := object.(verbatim)
	if !isVerbatim {
		members, _ := object.(map[string]any)
		text, _ = members[name].(string)
		return text
	}
	_ = jx.DecodeBytes(v.text).ObjBytes(func(d *jx.Decoder, key []byte) (err error) { // An array has no members.
		if string(key) != name || d.Next() != jx.String {
			return d.Skip()
		}
		text, err = d.Str()
		return err
	})
	return text
}
