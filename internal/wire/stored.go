package wire

import (
	"bytes"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// The functions here take what this package has encoded as A2A 1.0. They rely on its order of
// members and its lack of spaces to convert the common shapes without decoding them.

// DecodeParts reads an array of parts.
func (d Dialect) DecodeParts(data []byte) (sdk.ContentParts, error) {
	r := d.reader(data)
	return finish(r, r.parts())
}

// AppendStoredPart appends a part that [Dialect.AppendPart] encoded as 1.0.
func (d Dialect) AppendStoredPart(dst, stored []byte) ([]byte, error) {
	if d == V1 {
		return append(dst, stored...), nil
	}
	if text, rest, ok := cutText(stored); ok {
		dst = append(append(dst, `{"kind":"text",`...), text...)
		// 0.3 has no filename or media type for text.
		if i := bytes.Index(rest, []byte(`,"metadata":`)); i >= 0 {
			return append(dst, rest[i:]...), nil
		}
		return append(dst, '}'), nil
	}
	if bytes.HasPrefix(stored, []byte(`{"data":{`)) && !bytes.Contains(stored, []byte(`,"filename":`)) && !bytes.Contains(stored, []byte(`,"mediaType":`)) {
		return append(append(dst, `{"kind":"data",`...), stored[1:]...), nil
	}
	r := V1.reader(stored)
	parts, err := finish(r, r.appendPart(nil))
	if err != nil {
		return dst, err
	}
	return d.AppendPart(dst, parts[0])
}

// AppendStoredMessage appends a message that [Dialect.AppendMessage] encoded as 1.0.
func (d Dialect) AppendStoredMessage(dst, stored []byte) ([]byte, error) {
	if d == V1 {
		return append(dst, stored...), nil
	}
	// Only strings come before the parts, and a quote inside a string is escaped.
	ids, rest, _ := bytes.Cut(stored, []byte(`,"role":"`))
	role, rest, _ := bytes.Cut(rest, []byte(`","parts":[`))
	if text, rest, ok := cutText(rest); ok && string(rest) == "}]}" {
		e := d.encoder(dst)
		e.open("message")
		e.buf = append(e.buf, ids[1:]...)
		writeEnum(&e, `,"role":`, &roles, sdk.MessageRole(role))
		e.raw(`,"parts":[{"kind":"text",`)
		e.buf = append(append(e.buf, text...), rest...)
		return e.result(dst)
	}
	message, err := V1.DecodeMessage(stored)
	if err != nil {
		return dst, err
	}
	return d.AppendMessage(dst, message)
}

// StoredMessageID returns the id of a message that [Dialect.AppendMessage] encoded as 1.0.
func StoredMessageID(stored []byte) (string, error) {
	id, _, _ := bytes.Cut(bytes.TrimPrefix(stored, []byte(`{"messageId":"`)), []byte(`"`))
	if bytes.IndexByte(id, '\\') < 0 {
		return string(id), nil
	}
	message, err := V1.DecodeMessage(stored)
	if err != nil {
		return "", err
	}
	return message.ID, nil
}

// cutText splits JSON that starts with a text part into the member "text" and what follows it.
func cutText(stored []byte) (member, rest []byte, ok bool) {
	const start = `{"text":"`
	if !bytes.HasPrefix(stored, []byte(start)) {
		return nil, nil, false
	}
	for i := len(start); i < len(stored); i++ {
		switch stored[i] {
		case '\\':
			i++
		case '"':
			return stored[1 : i+1], stored[i+1:], true
		}
	}
	return nil, nil, false
}
