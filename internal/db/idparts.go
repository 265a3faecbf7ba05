package db

import "strings"

// IDTailLength is how many characters of an id from [NewID] follow its [IDPrefix].
const IDTailLength = timeLength + randomLength

var digitValues = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(strings.IndexByte(idAlphabet, byte(c)))
	}
	return values
}()

// SplitID returns the two numbers that [NewID] wrote, for a record that stores many ids. ok is
// false for any id but one of this kind and agent.
func SplitID(id, kind, agentID string) (millis, random int64, ok bool) {
	agent := strings.TrimPrefix(agentID, agentPrefix)
	tail := len(kind) + 1 + len(agent)
	if len(id) != tail+IDTailLength || id[:len(kind)] != kind || id[len(kind)] != '_' || id[len(kind)+1:tail] != agent {
		return 0, 0, false
	}
	for i := range timeLength {
		millis = millis<<5 | int64(digitValues[id[tail+i]])
	}
	for i := range randomLength {
		random = random<<5 | int64(digitValues[id[tail+timeLength+i]])
	}
	return millis, random, millis >= 0 && random >= 0 // A character that is no digit leaves the sign set.
}

// JoinID undoes [SplitID].
func JoinID(kind, agentID string, millis, random int64) string {
	var tail [IDTailLength]byte
	for i := range timeLength {
		tail[timeLength-1-i] = idAlphabet[millis>>(5*i)&31]
	}
	for i := range randomLength {
		tail[IDTailLength-1-i] = idAlphabet[random>>(5*i)&31]
	}
	return kind + "_" + strings.TrimPrefix(agentID, agentPrefix) + string(tail[:])
}

// PackedAgentBytes is how many bytes [AppendAgent] writes.
const PackedAgentBytes = agentLength * 5 / 8

// AppendAgent writes an agent's id in its shortest form.
func AppendAgent(dst []byte, agentID string) []byte {
	return must(idEncoding.AppendDecode(dst, []byte(strings.TrimPrefix(agentID, agentPrefix))))
}

// UnpackAgent returns the id that [AppendAgent] wrote at the start of packed.
func UnpackAgent(packed []byte) string {
	return agentPrefix + idEncoding.EncodeToString(packed[:PackedAgentBytes])
}
