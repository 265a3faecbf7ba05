package sink

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
)

// What a token's text starts with. Its number follows, counted apart for each of the two.
const (
	ChunkToken   = "chunk#"
	MessageToken = "message#"
)

type tokenStream struct {
	webhook int
	prefix  string
}

// takeTokens checks that tokens arrive each once and in order, however they are merged.
// Only a task's end counts as an arrival, and only after all its tokens.
func (s *Service) takeTokens(arrival Arrival, r *http.Request, body []byte) {
	total, sent := positionOf(body)
	s.mu.Lock()
	for _, prefix := range []string{ChunkToken, MessageToken} {
		stream := tokenStream{arrival.Webhook, prefix}
		for _, after := range bytes.Split(body, []byte(prefix))[1:] {
			s.tokens[stream]++
			if number, _ := leadingNumber(after); int(number) != s.tokens[stream] {
				s.fault = cmp.Or(s.fault, fmt.Errorf("webhook %d got %s%d in place of %d", arrival.Webhook, prefix, number, s.tokens[stream]))
			}
		}
	}
	if got := s.tokens[tokenStream{arrival.Webhook, ChunkToken}] + s.tokens[tokenStream{arrival.Webhook, MessageToken}]; total > 0 && got != total {
		s.fault = cmp.Or(s.fault, fmt.Errorf("webhook %d got its task's end after %d of %d tokens", arrival.Webhook, got, total))
	}
	s.mu.Unlock()
	if total > 0 {
		arrival.Sent = sent
		s.record(Counted, r, body, arrival)
	}
}
