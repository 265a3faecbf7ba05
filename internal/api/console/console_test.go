package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryReasonIsExplained(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../delivery/reason.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	reasons := 0
	for node := range ast.Preorder(file) {
		if declaration, ok := node.(*ast.GenDecl); ok && declaration.Tok == token.CONST {
			reasons += len(declaration.Specs)
		}
	}
	if reasons != len(explanations) {
		t.Errorf("push has %d reasons, and the console explains %d", reasons, len(explanations))
	}
}

func TestHistoryAddsUpNodesAndForgetsOldAttempts(t *testing.T) {
	var h history
	reading := func(delivered, failed, waiting int64) bucket {
		return bucket{Delivered: delivered, Failed: failed, Waiting: waiting}
	}
	h.add(1000, reading(5, 0, 1))
	h.add(1000, reading(2, 1, 4))
	h.add(1002, reading(3, 0, 0))
	h.add(1001, reading(1, 1, 3)) // This node's clock is behind.
	if got, want := h.Buckets[bucketCount-4:], []bucket{{}, reading(7, 1, 4), reading(0, 0, 4), reading(4, 1, 3)}; !slices.Equal(got, want) {
		t.Errorf("the last buckets are %v, want %v", got, want)
	}
	if chart := attemptsChart(h.Buckets[:]); chart.Delivered != 11 || chart.Failed != 2 || chart.Top != 10 {
		t.Errorf("the chart is %+v", chart)
	}
	h.add(1002+bucketCount, reading(1, 0, 0))
	if chart := attemptsChart(h.Buckets[:]); chart.Delivered != 1 || chart.Failed != 0 {
		t.Errorf("ten minutes later the chart is %+v", chart)
	}
}

func TestVisibleKeepsWritingAndShowsTheRest(t *testing.T) {
	for _, text := range []string{"Zoe\u0308", "می\u200cخواهم", "👩\u200d👩\u200d👧 ❤\ufe0f", "हिन्दी", "ที่นี่", "שָׁלוֹם", "a\n\tb"} {
		if got := visible(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{
		">\u200b<": ">[U+200B]<", ">\u200d\ufe0f<": ">[U+200D][U+FE0F]<", "a\u202eb\u2066": "a[U+202E]b[U+2066]", "\u3164\u2800": "[U+3164][U+2800]",
		"\x1b[2J\r\u0085": "[U+001B][2J[U+000D][U+0085]", "a" + strings.Repeat("\u0301", 99) + "b": "a\u0301\u0301\u0301\u0301…b",
	} {
		if got := visible(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestFormats(t *testing.T) {
	now := time.Now()
	for _, test := range [][2]string{
		{number(999), "999"}, {number(1234567), "1,234,567"}, {number(-123456), "-123,456"},
		{count(1, "event"), "1 event"}, {count(0, "event"), "0 events"},
		{distance(now.Add(-300*time.Millisecond), now), "just now"},
		{distance(now.Add(-3*time.Hour), now), "3 h ago"},
		{distance(now.Add(7*24*time.Hour-time.Second), now), "in 7 days"},
		{indent([]byte(`{"a":"[\"["}`), 1), "{\n  \"a\": \"[\\\"[\"\n}"},
		{indent([]byte(strings.Repeat("[", 600)+strings.Repeat("]", 600)), 1)[1020:], "]]]]\n… cut here; the whole has 1,200 bytes"},
		{size(0), "0 bytes"}, {size(1023), "1023 bytes"}, {size(1536), "1.5 KiB"}, {size(10 << 30), "10 GiB"}, {size(1 << 50), "1024 TiB"},
		{sentence("échec"), "Échec."}, {sentence(""), ""},
		{place("https://example.com/hook?***"), "example.com/hook"},
		{explain("http_599").Label, "599"}, {explain("of_a_later_version").Label, "of_a_later_version"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}
