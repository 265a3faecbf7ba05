package a2apush_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/test/kit/assert"
)

// The CBOR library leaves out both of two fields that share a tag, and reports no error.
func TestNoStoredRecordUsesATagTwice(t *testing.T) {
	t.Parallel()
	tagged := 0
	for _, file := range sources(t) {
		for node := range ast.Preorder(assert.Must(parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution))) {
			record, ok := node.(*ast.StructType)
			if !ok {
				continue
			}
			used := map[string]bool{}
			for _, field := range record.Fields.List {
				if field.Tag == nil {
					continue
				}
				tag, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("cbor"), ",")
				if tag == "" || tag == "-" {
					continue
				}
				if used[tag] || len(field.Names) > 1 {
					t.Errorf("%s: %v shares the tag %s with another field", file, field.Names, tag)
				}
				used[tag] = true
				tagged++
			}
		}
	}
	if tagged == 0 {
		t.Error("found no CBOR tags")
	}
}
