package admin

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/a2apush/a2apush/internal/apierr"
)

const day = 24 * time.Hour

// The layouts of a time, once a T parts it from its date. Seconds may have a fraction.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04Z0700", "2006-01-02T15:04", time.DateOnly,
}

// amount is one part of a length of time, such as "1.5h" or "2 days".
var amount = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(ms|[a-z]+?)s?(?:[ ,]+|$|(\d))`)

var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day, "w": 7 * day, "week": 7 * day,
}

// parseTime reads a time as people type it. No text is the zero time.
func parseTime(field, text string, now time.Time) (time.Time, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	switch text {
	case "":
		return time.Time{}, nil
	case "now":
		return now, nil
	case "today":
		return now.Truncate(day), nil
	case "yesterday":
		return now.Truncate(day).Add(-day), nil
	}
	spelled := strings.TrimSuffix(strings.ToUpper(text), " UTC")
	// These are times as the console shows them, and times of today.
	year, today := now.UTC().Format("2006 "), now.UTC().Format("2006-01-02 ")
	for _, short := range []struct{ missing, layout string }{
		{"", "2 Jan 2006, 15:04:05"}, {year, "2006 2 Jan 15:04:05"}, {today, time.DateTime}, {today, "2006-01-02 15:04"},
	} {
		if at, err := time.Parse(short.layout, short.missing+spelled); err == nil {
			return at, nil
		}
	}
	if date := len(time.DateOnly); len(spelled) > date { // A query turns the + of an offset into a space.
		spelled = spelled[:date] + "T" + strings.NewReplacer(" +", "+", " -", "-", " ", "+").Replace(spelled[date+1:])
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, spelled); err == nil {
			return at, nil
		}
	}
	if ago, ok := parseLength(strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-")); ok {
		return now.Add(-ago), nil
	}
	return time.Time{}, apierr.Invalid(field, "must be a time such as 2027-01-31T09:30:00Z, a date, or how long ago, such as 90m or 2d")
}

// IsTime reports whether a filter would take a text as a time.
func IsTime(text string) bool {
	at, _ := parseTime("", text, time.Now())
	return !at.IsZero()
}

func parseLength(text string) (length time.Duration, ok bool) {
	const century = 36500 * day // Much more would overflow.
	for text != "" {
		part := amount.FindStringSubmatch(text)
		if part == nil || timeUnits[part[2]] == 0 {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64) // It is digits, and too many give infinity.
		length = time.Duration(min(float64(length)+count*float64(timeUnits[part[2]]), float64(century)))
		text, ok = text[len(part[0])-len(part[3]):], true
	}
	return length, ok
}
