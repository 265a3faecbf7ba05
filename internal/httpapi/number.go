package httpapi

import (
	"bytes"
	"encoding/json"
)

// Number is a JSON number that may come in quotes, as a value does that was read from a
// header or from the environment.
type Number float64

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), (*float64)(n))
}
