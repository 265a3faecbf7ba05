package relay

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/a2apush/a2apush/internal/wire"
)

// frames yields the JSON objects in a body, none larger than limit, each valid until the next.
// Agents label and frame their streams in every way, so the body decides how it is read: it may
// be one JSON value, JSON lines, an array or server-sent events. An object that is cut off is
// yielded as it is, for the caller to fail on. isSSE is what the body's label says.
func frames(body io.Reader, limit int, isSSE bool, report func(wire.Deviation)) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := lineReader{Reader: bufio.NewReader(body), limit: limit}
		objects := splitter{yield: func(object []byte) bool { return yield(object, nil) }}
		inEvent, inError := false, false
		for {
			line, err := lines.next()
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
			payload, isData := eventData(line)
			more := true
			switch {
			case len(line) == 0 && inEvent && err == nil:
				more, inEvent, inError = objects.flush(), false, false
			case !isData && isEventField(line) && !objects.inString:
				if name, isName := bytes.CutPrefix(line, []byte("event:")); isName {
					inError = string(bytes.TrimSpace(name)) == "error"
				}
			case inError && isData && len(payload) > 0 && objects.depth == 0 && !startsJSON(payload):
				more, inEvent, inError = objects.yield(errorObject(payload)), true, false
			default:
				if isData != isSSE && startsJSON(payload) && objects.depth == 0 {
					report(mislabeledStream)
				}
				more, inEvent = objects.feed(payload), inEvent || isData
			}
			if len(objects.pending) > limit {
				err = tooLarge(limit)
			}
			switch {
			case !more:
				return
			case errors.Is(err, io.EOF):
				objects.flush()
				return
			case errors.Is(err, errTooLarge):
				yield(nil, err)
				return
			case err != nil:
				yield(nil, fmt.Errorf("%w: %w", errBroken, err))
				return
			}
		}
	}
}

// eventData strips a line's "data:". Code that writes the prefix and a library that adds it give two.
func eventData(line []byte) (payload []byte, isData bool) {
	for bytes.HasPrefix(line, []byte("data:")) {
		line, isData = bytes.TrimPrefix(line[len("data:"):], []byte(" ")), true
	}
	return line, isData
}

// errorObject gives the text of an event named "error" the shape of other errors.
func errorObject(text []byte) []byte {
	return append(wire.AppendString([]byte(`{"error":`), string(text)), '}')
}

func isEventField(line []byte) bool {
	name, _, found := bytes.Cut(line[:min(len(line), len("retry:"))], []byte(":"))
	return found && (len(name) == 0 || string(name) == "event" || string(name) == "id" || string(name) == "retry")
}

func startsJSON(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\x1e[,") // 0x1e begins each record of a JSON text sequence.
	return len(text) > 0 && text[0] == '{'
}

// splitter finds the outermost objects in lines of JSON, by counting braces.
type splitter struct {
	yield func([]byte) bool
	// pending is the start of an object that began on an earlier line.
	pending  []byte
	depth    int
	inString bool
}

// feed takes the next line, and reports whether more are wanted.
func (s *splitter) feed(line []byte) bool {
	if s.depth > 0 && s.isFreshStart(line) && !s.flush() {
		return false
	}
	if s.depth == 0 && !startsJSON(line) {
		return true // It is a word such as [DONE].
	}
	start := 0
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case s.inString && c == '\\':
			i++
		case s.inString:
			s.inString = c != '"'
		case c == '{':
			if s.depth == 0 {
				start = i
			}
			s.depth++
		case s.depth == 0:
		case c == '"':
			s.inString = true
		case c == '}':
			s.depth--
			if s.depth == 0 && !s.complete(line[start:i+1]) {
				return false
			}
		}
	}
	if s.depth > 0 {
		s.pending = append(append(s.pending, line[start:]...), '\n')
	}
	return true
}

// isFreshStart reports whether line begins an object that cannot be a part of the pending one.
func (s *splitter) isFreshStart(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("{")) {
		return false
	}
	before := bytes.TrimSpace(s.pending)
	return s.inString || bytes.HasPrefix(line, []byte(`{"jsonrpc"`)) || !bytes.ContainsAny(before[len(before)-1:], "[,:")
}

func (s *splitter) complete(end []byte) bool {
	if s.pending != nil {
		end, s.pending = append(s.pending, end...), nil
	}
	return s.yield(end)
}

// flush gives up on the pending object, and reports whether more are wanted.
func (s *splitter) flush() bool {
	s.depth, s.inString = 0, false
	return s.pending == nil || s.complete(nil)
}

// lineReader reads lines that end in LF, CR or both. Unlike bufio.Scanner, it searches each byte
// once however long the line is.
type lineReader struct {
	*bufio.Reader
	limit   int
	afterCR bool
}

// next returns a line that is valid until the next call. With an error, it is what came before that.
func (r *lineReader) next() ([]byte, error) {
	var pieces [][]byte // Joined at the end, a long line is copied once.
	size := 0
	for {
		if _, err := r.Peek(1); err != nil {
			return slices.Concat(pieces...), err
		}
		buffered, _ := r.Peek(r.Buffered())
		end := bytes.IndexByte(buffered, '\n')
		if r.afterCR && end == 0 {
			r.afterCR = false
			_, _ = r.Discard(1)
			continue
		}
		if end < 0 {
			end = len(buffered)
		}
		cr := bytes.IndexByte(buffered[:end], '\r')
		r.afterCR = cr >= 0
		if r.afterCR {
			end = cr
		}
		_, _ = r.Discard(min(end+1, len(buffered)))
		switch {
		case size+end > r.limit:
			return nil, tooLarge(r.limit)
		case end == len(buffered):
			pieces, size = append(pieces, bytes.Clone(buffered)), size+end
		case pieces == nil:
			return buffered[:end], nil
		default:
			return slices.Concat(append(pieces, buffered[:end])...), nil
		}
	}
}
