package conformance

import (
	"fmt"
	"io"
	"strings"
)

// String is the result on one line.
func (r Result) String() string {
	return fmt.Sprintf("%-4s  %-6s  %-35s  %s", strings.ToUpper(string(r.Status)), r.Level, r.ID, r.Source)
}

// Explain says what a failed check expected and what happened, with the requests and answers.
func (r Result) Explain() string {
	var text strings.Builder
	field := func(label, content string) {
		fmt.Fprintf(&text, "  %-9s %s\n", label, strings.ReplaceAll(content, "\n", "\n            "))
	}
	field("Expected", r.Expected)
	field("Found", r.Detail)
	for _, exchange := range r.Exchanges {
		field("Request", exchange.Request)
		field("Answer", exchange.Answer)
	}
	return text.String()
}

// WriteText writes what a person needs after the run: each failure in full, the skipped checks
// by reason, and the totals.
func (r *Report) WriteText(w io.Writer) error {
	var (
		text    strings.Builder
		reasons []string
		skipped = map[string][]string{}
	)
	for _, result := range r.Checks {
		switch result.Status {
		case Fail:
			fmt.Fprintf(&text, "\n%s\n%s", result, result.Explain())
		case Skip:
			if skipped[result.Detail] == nil {
				reasons = append(reasons, result.Detail)
			}
			skipped[result.Detail] = append(skipped[result.Detail], result.ID)
		}
	}
	for _, reason := range reasons {
		fmt.Fprintf(&text, "\nSKIP  %s\n%s", reason, wrap(skipped[reason]))
	}
	text.WriteString("\n")
	for _, note := range r.Notes {
		text.WriteString(note + "\n")
	}
	fmt.Fprintf(&text, "%s: %d passed, %d failed (%d MUST), %d skipped in %.1f s\n",
		r.URL, r.Summary.Pass, r.Summary.Fail, r.Summary.FailedMust, r.Summary.Skip, r.Seconds)
	_, err := io.WriteString(w, text.String())
	return err
}

// wrap sets words in indented lines of about 100 characters.
func wrap(words []string) string {
	const indent, width = "     ", 100
	var text strings.Builder
	line := indent
	for _, word := range words {
		if len(line)+len(word) >= width {
			text.WriteString(line + "\n")
			line = indent
		}
		line += " " + word
	}
	return text.String() + line + "\n"
}
