package push

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/a2apush/a2apush/push/signature"
)

const (
	// keptAnswer is how many bytes of a failed attempt's answer the log keeps.
	keptAnswer = 1024
	// Any run of secretPiece bytes from a secret is removed, so one that the receiver has cut
	// short, wrapped or escaped in its own way does not get through.
	secretPiece = 8
	redacted    = "[redacted]"
)

// publicHeaders are those that hold no secret. Any other is taken to hold one.
var publicHeaders = []string{
	"Content-Type", headerTest, signature.HeaderEventID, signature.HeaderAttempt, signature.HeaderSequence,
	"webhook-id", "webhook-timestamp", "traceparent", "tracestate",
}

// secrets returns what the latest attempt told the receiver, or the receiver knows, that the
// operator must not learn.
func (to *recipient) secrets() []string {
	secrets := []string{to.token, to.credentials}
	if login, err := base64.StdEncoding.DecodeString(to.credentials); err == nil && strings.EqualFold(to.scheme, "Basic") {
		_, password, _ := strings.Cut(string(login), ":")
		secrets = append(secrets, string(login), password)
	}
	for _, header := range to.sent {
		if !slices.ContainsFunc(publicHeaders, func(name string) bool { return strings.EqualFold(name, header.Name) }) {
			value := header.Value
			if header.Name == "Authorization" {
				_, value, _ = strings.Cut(value, " ") // "Bearer token expired" has to stay readable.
			}
			secrets = append(secrets, value)
		}
	}
	_, query, _ := strings.Cut(to.target.URL, "?")
	secrets = append(secrets, query)
	for parameter := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(parameter, "=")
		if len(value) >= secretPiece/2 { // Removing every "1" for the sake of v=1 would leave nothing to read.
			plain, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, plain)
		}
	}
	return secrets
}

// spellingsOf returns a secret as receivers are likely to repeat it.
func spellingsOf(secret string) []string {
	quoted, _ := json.Marshal(secret) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	spellings := []string{secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret)}
	if len(secret) >= secretPiece/2 {
		spellings = append(spellings, hex.EncodeToString([]byte(secret)))
	}
	for shift := range min(3, len(secret)) { // Within a longer text, base64 can start at any of three bytes.
		if encoded := base64.RawStdEncoding.EncodeToString([]byte(secret[shift:])); len(encoded) >= secretPiece {
			spellings = append(spellings, encoded, base64.RawURLEncoding.EncodeToString([]byte(secret[shift:])))
		}
	}
	return slices.Compact(spellings)
}

// redact returns the start of an answer as valid UTF-8, without the secrets in any letter case.
func redact(answer []byte, secrets []string) string {
	text := lowerASCII(string(answer[:min(len(answer), keptAnswer+secretPiece)])) // A piece may lie across the cut.
	hidden := make([]bool, len(text))
	hide := func(at, length int) {
		for i := range length {
			hidden[at+i] = true
		}
	}
	// Most answers are far shorter than a signature's spellings, so it is their pieces that are kept.
	isSecret := map[string]bool{}
	for i := 0; i+secretPiece <= len(text); i++ {
		isSecret[text[i:i+secretPiece]] = false
	}
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(secrets))) {
		for _, spelling := range spellingsOf(secret) {
			spelling = lowerASCII(spelling)
			for i := 0; i+secretPiece <= len(spelling); i++ {
				piece := spelling[i : i+secretPiece]
				if _, said := isSecret[piece]; said {
					isSecret[piece] = true
				}
			}
			for i := 0; spelling != "" && len(spelling) < secretPiece && i < len(text); i++ {
				if strings.HasPrefix(text[i:], spelling) {
					hide(i, len(spelling))
				}
			}
		}
	}
	for i := 0; i+secretPiece <= len(text); i++ {
		if isSecret[text[i:i+secretPiece]] {
			hide(i, secretPiece)
		}
	}
	var kept []byte
	for i := range min(len(answer), keptAnswer) {
		if !hidden[i] {
			kept = append(kept, answer[i])
		} else if i == 0 || !hidden[i-1] {
			kept = append(kept, redacted...)
		}
	}
	valid := strings.ToValidUTF8(string(kept), "\uFFFD")
	return strings.ToValidUTF8(valid[:min(len(valid), keptAnswer)], "")
}

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
