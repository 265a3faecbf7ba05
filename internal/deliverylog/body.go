package deliverylog

import (
	"bytes"
	"slices"
	"strconv"
	"time"
)

// An inbox's bodies differ only in what their entries say anyway. With a stand-in for each such
// part they are all the same, and a block holds that text once. JSON cannot hold these characters.
const standIns = "\x01\x02\x03\x04\x05"

const usualBodyBytes = 512

// appendPart appends what the stand-in of a number stands for.
func appendPart(dst []byte, standIn int, e *Entry, agent string) []byte {
	switch standIn {
	case 0:
		return time.UnixMilli(madeAt(e.EventID)).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000Z")
	case 1:
		return strconv.AppendUint(append(dst, `cursor":`...), e.Ref, 10)
	}
	return append(dst, [...]string{e.EventID, e.TaskID, agent}[standIn-2]...)
}

// withStandIns returns an entry's body with stand-ins, in scratch if it fits. It has to have none yet.
func withStandIns(scratch []byte, e *Entry, agent string) []byte {
	var buffer [64]byte
	body := scratch[:0]
	body = append(body, e.Body...)
	for i := range len(standIns) {
		part := appendPart(buffer[:0], i, e, agent)
		if at := bytes.Index(body, part); at >= 0 && len(part) > 0 {
			body = slices.Replace(body, at, at+len(part), standIns[i])
		}
	}
	return body
}

// withoutStandIns undoes [withStandIns].
func withoutStandIns(e *Entry, agent string) []byte {
	var buffer [64]byte
	body := append(make([]byte, 0, len(e.Body)+3*len(buffer)), e.Body...)
	for i := len(standIns) - 1; i >= 0; i-- {
		if at := bytes.IndexByte(body, standIns[i]); at >= 0 {
			body = slices.Replace(body, at, at+1, appendPart(buffer[:0], i, e, agent)...)
		}
	}
	return body
}
