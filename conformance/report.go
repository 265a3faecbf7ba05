package conformance

import (
	"encoding/json"
	"io"
	"slices"
	"time"
)

// Status is how a check ended.
type Status string

// The ways a check can end.
const (
	Pass Status = "pass"
	Fail Status = "fail"
	// Skip means that the check could not run, so nothing is known of the behaviour.
	Skip Status = "skip"
)

// Result is the outcome of one check.
type Result struct {
	Check
	Status Status `json:"status"`
	// Detail is what went wrong, or why the check was skipped.
	Detail string `json:"detail,omitempty"`
	// Exchanges are the requests and answers that show a failure.
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Seconds   float64    `json:"seconds"`
}

// Exchange is a request and its answer, as text: the suite's request to the server, or the
// server's to the suite's webhook.
type Exchange struct {
	Request string `json:"request"`
	Answer  string `json:"answer"`
}

// Summary counts a report's results.
type Summary struct {
	Pass int `json:"pass"`
	Fail int `json:"fail"`
	Skip int `json:"skip"`
	// FailedMust is how many of the failures break a requirement of the specification.
	FailedMust int `json:"failedMust"`
}

// Report is the outcome of a run.
type Report struct {
	URL string `json:"url"`
	// Notes say what the suite made of the card.
	Notes   []string `json:"notes,omitempty"`
	Summary Summary  `json:"summary"`
	Seconds float64  `json:"seconds"`
	Checks  []Result `json:"checks"`
}

func newReport(url string, notes []string, results []Result, took time.Duration) *Report {
	return &Report{URL: url, Notes: slices.Compact(notes), Summary: summarize(results), Seconds: seconds(took), Checks: results}
}

func summarize(results []Result) Summary {
	var s Summary
	for _, result := range results {
		switch result.Status {
		case Pass:
			s.Pass++
		case Skip:
			s.Skip++
		case Fail:
			s.Fail++
			if result.Level == Must {
				s.FailedMust++
			}
		}
	}
	return s
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
