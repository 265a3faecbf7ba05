package deliverylog

import (
	"bytes"
	"strconv"
	"time"
)

// An inbox's bodies differ only in what their entries say anyway. With a stand-in for each such
// part they are all the same, and a block holds that text once. JSON cannot hold these characters.
const standIns = "\x01\x02\x03\x04\x05"

// knownParts returns what the stand-ins stand for.
func knownParts(e *Entry, agent string) [len(standIns)][]byte {
	return [...][]byte{
		[]byte(e.EventID), []byte(e.TaskID), []byte(agent),
		time.UnixMilli(madeAt(e.EventID)).UTC().AppendFormat(nil, "2006-01-02T15:04:05.000Z"),
		strconv.AppendUint([]byte(`"cursor":`), e.Ref, 10),
	}
}

// withStandIns returns an entry's body with stand-ins. It has to have none yet.
func withStandIns(e *Entry, agent string) []byte {
	body := e.Body
	for i, part := range knownParts(e, agent) {
		if len(part) > 0 {
			body = bytes.Replace(body, part, []byte(standIns[i:i+1]), 1)
		}
	}
	return body
}

// withoutStandIns undoes [withStandIns].
func withoutStandIns(e *Entry, agent string) []byte {
	body, parts := e.Body, knownParts(e, agent)
	for i := len(parts) - 1; i >= 0; i-- {
		body = bytes.Replace(body, []byte(standIns[i:i+1]), parts[i], 1)
	}
	return body
}
