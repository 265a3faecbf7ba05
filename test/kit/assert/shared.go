package assert

import (
	"reflect"
	"slices"
	"testing"
)

// SharesOnly fills every slice, map and pointer of a record, and fails unless the fields whose memory
// its copy shares are exactly the wanted ones, such as "Queue.Front.Body".
func SharesOnly[T any](t testing.TB, record *T, copyOf func(*T) *T, want ...string) {
	t.Helper()
	fill(reflect.ValueOf(record).Elem())
	other := copyOf(record)
	Equal(t, "the copy", other, record)
	got := shared("", reflect.ValueOf(record).Elem(), reflect.ValueOf(other).Elem())
	Equal(t, "shared fields", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	}
}

func shared(path string, a, b reflect.Value) (paths []string) {
	switch kind := a.Kind(); {
	case kind == reflect.Struct:
		for field, value := range a.Fields() {
			paths = append(paths, shared(path+"."+field.Name, value, b.FieldByIndex(field.Index))...)
		}
	case kind != reflect.Slice && kind != reflect.Map && kind != reflect.Pointer:
	case a.Pointer() == b.Pointer():
		return []string{path[1:]}
	case kind == reflect.Slice:
		return shared(path, a.Index(0), b.Index(0))
	}
	return paths
}
