package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/a2apush/a2apush/test/bench"
)

// table is lines of cells, the first of which is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// String pads the cells, so that a terminal shows columns too. A table with only its heading is empty.
func (t table) String() string {
	if len(t) == 1 {
		return ""
	}
	widths := make([]int, len(t[0]))
	for _, cells := range t {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var text strings.Builder
	for line, cells := range t {
		text.WriteString("\n|")
		for i, cell := range cells {
			fmt.Fprintf(&text, " %-*s |", widths[i], cell)
		}
		if line == 0 {
			text.WriteString("\n|")
			for _, width := range widths {
				text.WriteString(strings.Repeat("-", width+2) + "|")
			}
		}
	}
	return text.String() + "\n"
}

func list(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "\n- " + strings.Join(items, "\n- ") + "\n"
}

func cost(f *bench.Figures) string {
	if f == nil {
		return ""
	}
	return number(f.CPU) + " µs"
}

func latency(f *bench.Figures) string {
	if f == nil || f.P99 == 0 {
		return ""
	}
	return number(f.P50/1000) + " / " + number(f.P99/1000) + " ms"
}

func ratio(times float64) string {
	if times == 0 {
		return ""
	}
	return number(times)
}

// number keeps three significant digits, and all of a whole part, in groups of three.
func number(value float64) string {
	switch {
	case value < 0:
		return "-" + number(-value)
	case value < 100:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
