package console

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html/template"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/a2apush/a2apush/internal/db"
)

// A tone is the stylesheet's class for how well something is going.
type tone string

const (
	plain tone = "plain"
	info  tone = "info"
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
)

// tones are those of the states of agents, webhooks, tasks and proofs.
var tones = map[string]tone{
	"approved": good, "active": good, "completed": good, "verified": good, "delivered": good, "up": good,
	"pending": info, "submitted": info, "working": info, "waiting": info,
	"retrying": warn, "failing": warn, "held": warn, "paused": warn, "behind": warn, "missed events": warn,
	"input required": warn, "auth required": warn,
	"suspended": bad, "unverified": bad, "failed": bad, "rejected": bad, "declined": bad, "lapsed": bad,
	"dead": bad, "discarded": bad, "down": bad,
}

type badge struct {
	Tone tone
	Text string
}

// moment is a time, and how far it is from now.
type moment struct {
	At       time.Time
	Distance string
}

// confirmation is a button whose action cannot be undone, and the dialog that asks first.
type confirmation struct{ ID, Label, Subject, Action, Consequence string }

func newConfirmation(label, subject, action, consequence string) confirmation {
	return confirmation{"confirm-" + db.Digest(action), label, subject, action, consequence}
}

func discarding(eventID, deadLetterID string) confirmation {
	return newConfirmation("Discard", eventID, Root+"/dead-letters/"+deadLetterID+"/discard", "The dead letter is removed, and can no longer be replayed.")
}

func templateFuncs(now func() time.Time) template.FuncMap {
	return template.FuncMap{
		"badge": func(state string) badge {
			text := words(state)
			if known, ok := tones[text]; ok {
				return badge{known, text}
			}
			return badge{plain, text}
		},
		"moment":  func(at time.Time) moment { return moment{at.UTC(), distance(at, now())} },
		"explain": explain, "words": words, "sentence": sentence, "number": number, "count": count,
		"indent": indent, "place": place, "capitalized": capitalized, "confirmation": newConfirmation,
		"formID": rand.Text, "outcome": outcome, "answer": answerOf, "discarding": discarding, "agentTabs": agentTabs,
	}
}

// words turns a wire name, such as input-required, into words.
func words(name string) string {
	return strings.NewReplacer("_", " ", "-", " ").Replace(name)
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return capitalized(strings.TrimSuffix(text, ".")) + "."
}

// number groups digits in threes.
func number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

var sizeUnits = []string{"bytes", "KiB", "MiB", "GiB", "TiB"}

// sizeUnit returns how many bytes a unit has, or 0 if it is none.
func sizeUnit(name string) int64 {
	if power := slices.Index(sizeUnits, name); power >= 0 {
		return 1 << (10 * power)
	}
	return 0
}

func size(bytes int64) string {
	power := min(max(bits.Len64(uint64(bytes))-1, 0)/10, len(sizeUnits)-1)
	amount := strconv.FormatFloat(float64(bytes)/float64(sizeUnit(sizeUnits[power])), 'f', 1, 64)
	return strings.TrimSuffix(amount, ".0") + " " + sizeUnits[power]
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func distance(at, now time.Time) string {
	switch d := now.Sub(at); {
	case d <= -time.Second:
		return "in " + span(-d)
	case d < time.Second:
		return "just now"
	default:
		return span(d) + " ago"
	}
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	}
	return fmt.Sprintf("%d days", d.Round(day)/day)
}

// place is a URL as short as a table needs it: its host and the start of its path.
func place(address string) string {
	const longest = 48
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	if path := []rune(parsed.Path); len(path) > longest {
		return parsed.Host + string(path[:longest]) + "…"
	}
	return parsed.Host + parsed.Path
}

// Indenting multiplies the size of JSON by its depth, so beyond these it is shown as it is.
const longestIndented, deepestIndented = 4 << 20, 32

// nesting returns how deep a body's objects and arrays go.
func nesting(body []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}', c == ']':
			depth--
		}
	}
	return deepest
}

// indent lays JSON out for reading. It cuts it after so many KiB, and says so.
func indent(body json.RawMessage, kibibytes int) string {
	longest := kibibytes << 10
	var out bytes.Buffer
	if len(body) > longestIndented || nesting(body) > deepestIndented || json.Indent(&out, body, "", "  ") != nil {
		out.Reset()
		out.Write(body)
	}
	if out.Len() > longest {
		return strings.ToValidUTF8(out.String()[:longest], "") + "\n… cut here; the whole has " + count(int64(len(body)), "byte")
	}
	return out.String()
}
