// Package wire is the JSON codec for the A2A data model, in versions 1.0 and 0.3.
//
// The same value always encodes to the same bytes: one line of valid UTF-8, with map keys
// sorted and timestamps in UTC milliseconds. Whatever is encoded can be decoded again. An
// Append function that fails returns dst as it was given.
//
// Decoding follows ProtoJSON: either spelling of a field name, quoted numbers, enum numbers,
// null for an absent field, both base64 alphabets. It ignores unknown fields, and takes the
// other version's spelling wherever that has only one meaning. Inside data and metadata,
// keys are left alone and values become map[string]any, []any, string, bool, nil and
// [encoding/json.Number], so that no digit is lost. Past a document's first 8 KiB of those, objects and
// arrays stay JSON, in a type that only [Expanded] and encoders look into. Decoded values never share
// memory with the input. Every decoding error is a [*FieldError].
//
// One reader has three levels of strictness. A caller's request must be complete and valid.
// Stored data must have the right shape. From another agent, [Lenient] keeps what it can.
package wire

import (
	"net/http"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// Limits on what is encoded and decoded.
const (
	// MaxDepth is how deeply objects and arrays may nest in a request's data or metadata.
	MaxDepth = 64
	// MaxAgentDepth is the same for what an agent answers, and so for what is stored.
	MaxAgentDepth = 512
	// MaxPageSize is the largest page that a request may ask for.
	MaxPageSize = 100
	// MaxIDLength is the length, in bytes, of the longest id that a request may hold.
	MaxIDLength = 1024
)

// Dialect is a version of A2A's JSON.
type Dialect uint8

// The dialects. Their numbers are stored, and must not change.
const (
	V1 Dialect = iota
	V03
)

// String returns the dialect's A2A-Version: "1.0" or "0.3".
func (d Dialect) String() string {
	if d == V03 {
		return "0.3"
	}
	return "1.0"
}

// ParseVersion reads an A2A-Version value. Empty means 0.3, and a patch number is ignored.
// Any other version is an error that wraps [sdk.ErrVersionNotSupported].
func ParseVersion(version string) (Dialect, error) {
	version = strings.TrimSpace(version)
	if version == "" {
		return V03, nil
	}
	major, rest, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(version), "v"), ".")
	minor, patch, _ := strings.Cut(rest, ".")
	if strings.Trim(patch, "0123456789") == "" {
		switch {
		case major == "1" && (minor == "0" || rest == ""):
			return V1, nil
		case major == "0" && minor == "3":
			return V03, nil
		}
	}
	return V1, sdk.NewError(sdk.ErrVersionNotSupported, "this A2A-Version is not supported: send 1.0 or 0.3")
}

// DialectOf returns the dialect that a request asks for in its A2A-Version header or, without
// one, in the query parameter of that name.
func DialectOf(r *http.Request) (Dialect, error) {
	version := r.Header.Get("A2a-Version") // canonical already, which saves an allocation
	if version == "" && r.URL.RawQuery != "" {
		for name, values := range r.URL.Query() {
			if strings.EqualFold(name, sdk.SvcParamVersion) {
				version = values[0]
			}
		}
	}
	return ParseVersion(version)
}

// FieldError says which field of the input is wrong. It never quotes the field's value.
type FieldError struct {
	// Field is a path such as "message.parts[0]". It is empty when the whole input is wrong.
	Field string
	// Problem completes a sentence that starts with the field: "is required".
	Problem string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return "the value " + e.Problem
	}
	return e.Field + " " + e.Problem
}

// Unwrap returns [sdk.ErrInvalidParams].
func (e *FieldError) Unwrap() error { return sdk.ErrInvalidParams }

// within records that the field was found inside the named member or "[index]".
func (e *FieldError) within(parent string) {
	if e.Field != "" && e.Field[0] != '[' {
		parent += "."
	}
	e.Field = parent + e.Field
}
