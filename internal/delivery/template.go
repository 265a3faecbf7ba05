package delivery

import (
	"strconv"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/wire"
)

// An inbox's bodies differ only in what their events say anyway. A template has a stand-in for each
// such part, so it is shorter, and the delivery log keeps it once. JSON cannot hold these characters.
// They are stored.
const (
	// TimeStandIn is when the event's id was made.
	TimeStandIn = '\x01' + iota
	CursorStandIn
	EventStandIn
	AgentStandIn
)

// Fill returns the body that a template stands for.
func Fill(template []byte, eventID string, cursor uint64) []byte {
	const usualParts = 128
	body := make([]byte, 0, len(template)+usualParts)
	for _, c := range template {
		switch c {
		case TimeStandIn:
			made, _ := db.MadeAt(eventID)
			body = wire.AppendTime(body, made)
		case CursorStandIn:
			body = strconv.AppendUint(body, cursor, 10)
		case EventStandIn:
			body = append(body, eventID...)
		case AgentStandIn:
			body = append(body, db.AgentOf(eventID)...)
		default:
			body = append(body, c)
		}
	}
	return body
}
