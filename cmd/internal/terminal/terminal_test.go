package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/a2apush/a2apush/cmd/internal/terminal"
)

const hostile = "é日本 \x1b[2J\r\n\t\u009b\u202e\u2028\U000e0041'\\"

func TestSafeKeepsTextAndEscapesTheRest(t *testing.T) {
	want := `é日本 \x1b[2J\r\n\t\u009b\u202e\u2028\U000e0041'\` + "\ufffd"
	if got := terminal.Safe(hostile + "\x9b"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONIsSafeAndMeansTheSame(t *testing.T) {
	var printed strings.Builder
	if err := terminal.JSON(&printed, hostile); err != nil {
		t.Fatal(err)
	}
	line := strings.TrimSuffix(printed.String(), "\n")
	var read string
	if err := json.Unmarshal([]byte(line), &read); err != nil || read != hostile || terminal.Safe(line) != line {
		t.Errorf("%q reads as %q, %v", line, read, err)
	}
}
