package db

import (
	"strings"
	"time"
)

// MadeAt returns when [NewID] made an id. ok is false for any other id.
func MadeAt(id string) (at time.Time, ok bool) {
	_, body, _ := strings.Cut(id, "_")
	if len(body) < agentLength+timeLength+randomLength {
		return time.Time{}, false
	}
	var millis int64
	for i := range timeLength {
		value := digitValues[body[agentLength+i]]
		if value < 0 {
			return time.Time{}, false
		}
		millis = millis<<5 | int64(value)
	}
	return time.UnixMilli(millis), true
}
