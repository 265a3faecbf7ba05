// Package terminal prints other people's text so that it cannot move the cursor, change
// colours, reorder a line or pass for a line of ours.
package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// Safe writes each character that is not visible text as an escape, such as \x1b or \n.
func Safe(text string) string {
	var safe strings.Builder
	for _, c := range text {
		if unicode.IsGraphic(c) {
			safe.WriteRune(c)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return safe.String()
}

// Line prints one line, made safe.
func Line(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Safe(fmt.Sprintf(format, args...)))
}

// JSON prints a value on one line. Characters that are not visible text become JSON's own
// escapes, so a program reads the same value.
func JSON[T any](w io.Writer, value T) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, c := range encoded.String() {
		if unicode.IsGraphic(c) || c == '\n' {
			safe.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}

// Table prints rows in aligned columns. An empty cell is a dash.
func Table(w io.Writer, rows ...[]string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Safe(cell), "-")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // as with Println, nobody is left to tell
}

// Fields prints labels and values, which are given in turn. It leaves out empty values.
func Fields(w io.Writer, labelsAndValues ...string) {
	var rows [][]string
	for i := 0; i+1 < len(labelsAndValues); i += 2 {
		if labelsAndValues[i+1] != "" {
			rows = append(rows, labelsAndValues[i:i+2])
		}
	}
	Table(w, rows...)
}

// Time writes a time in UTC to the second, and nil or zero as "".
func Time(t *time.Time) string {
	if t == nil || t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
