package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A shape describes JSON and notes how a value departs from it.
type shape func(v value, path string, found *departures)

// departures keeps members that the specification does not know apart from real faults,
// because a reader is meant to ignore them.
type departures struct{ faults, unknown []string }

func (d *departures) fault(path, format string, args ...any) {
	d.faults = append(d.faults, path+" "+fmt.Sprintf(format, args...))
}

func (s shape) measure(v value, path string) departures {
	var found departures
	s(v, path, &found)
	return found
}

func typed[T any](name string) shape {
	return func(v value, path string, found *departures) {
		if _, ok := decode[T](v); !ok {
			found.fault(path, "is %s, not %s", v, name)
		}
	}
}

var (
	aString  = typed[string]("a string")
	aBoolean = typed[bool]("a boolean")
	aNumber  = typed[int64]("a whole number")
	aMap     = typed[map[string]value]("an object")
	aList    = typed[[]value]("an array")
)

func anything(value, string, *departures) {}

func anID(v value, path string, found *departures) {
	if v.text() == "" {
		found.fault(path, "is %s, not an id", v)
	}
}

func aUTCTime(v value, path string, found *departures) {
	if _, err := time.Parse(time.RFC3339Nano, v.text()); err != nil || !strings.HasSuffix(v.text(), "Z") {
		found.fault(path, "is %s, not an ISO 8601 time that ends in Z", v)
	}
}

func enum(names ...string) shape {
	return func(v value, path string, found *departures) {
		if !slices.Contains(names, v.text()) {
			found.fault(path, "is %s, not one of %s", v, strings.Join(names, ", "))
		}
	}
}

func listOf(item shape) shape {
	return func(v value, path string, found *departures) {
		aList(v, path, found)
		for i, each := range v.items() {
			item(each, fmt.Sprintf("%s[%d]", path, i), found)
		}
	}
}

type fields map[string]shape

// record describes an object. As in ProtoJSON, a null member counts as absent.
func record(required, optional fields) shape {
	known := fields{}
	maps.Copy(known, required)
	maps.Copy(known, optional)
	names := slices.Sorted(maps.Keys(known))
	return func(v value, path string, found *departures) {
		members := v.members()
		if members == nil {
			aMap(v, path, found)
			return
		}
		for _, name := range names {
			if members[name].present() {
				known[name](members[name], path+"."+name, found)
			} else if required[name] != nil {
				found.fault(path+"."+name, "is missing")
			}
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if known[name] == nil {
				found.unknown = append(found.unknown, path+"."+name)
			}
		}
	}
}

// oneOf describes a 1.0 union: an object with exactly one of choices, and any of optional.
func oneOf(choices, optional fields) shape {
	all := maps.Clone(choices)
	maps.Copy(all, optional)
	whole, names := record(nil, all), slices.Sorted(maps.Keys(choices))
	return func(v value, path string, found *departures) {
		whole(v, path, found)
		members := v.members()
		chosen := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return members[name] == nil })
		if len(chosen) != 1 {
			found.fault(path, "has %d of %s, not exactly one", len(chosen), strings.Join(names, ", "))
		}
	}
}

// byKind describes a 0.3 union: an object whose "kind" says which of choices it is.
func byKind(choices fields) shape {
	kind := enum(slices.Sorted(maps.Keys(choices))...)
	return func(v value, path string, found *departures) {
		if choice := choices[v.text("kind")]; choice != nil {
			choice(v, path, found)
		} else {
			kind(v.get("kind"), path+".kind", found)
		}
	}
}
