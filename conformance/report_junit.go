package conformance

import (
	"encoding/xml"
	"io"
	"strings"
)

type junitReport struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Group   string        `xml:"classname,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Skipped *junitOutcome `xml:"skipped"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Level   Level  `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML. A failure's type is its level.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: "A2A conformance of " + r.URL, Seconds: r.Seconds,
		Tests: len(r.Checks), Failures: r.Summary.Fail, Skipped: r.Summary.Skip,
	}
	for _, result := range r.Checks {
		group, _, _ := strings.Cut(result.Name, ".")
		testCase := junitCase{Name: result.ID, Group: group, Seconds: result.Seconds}
		switch result.Status {
		case Fail:
			testCase.Failure = &junitOutcome{result.Detail, result.Level, result.String() + "\n" + result.Explain()}
		case Skip:
			testCase.Skipped = &junitOutcome{Message: result.Detail}
		}
		suite.Cases = append(suite.Cases, testCase)
	}
	document, err := xml.MarshalIndent(junitReport{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(document)+"\n")
	return err
}
