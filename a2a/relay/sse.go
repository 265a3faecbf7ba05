package relay

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// serverSentData yields the data of each server-sent event in r, none larger than limit.
// A stream that ends cleanly may leave out the blank line after its last event.
func serverSentData(r io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewReader(r)
		var data, line []byte
		for {
			var err error
			line, err = readLine(lines, line[:0], limit-len(data))
			ended := errors.Is(err, io.EOF)
			if err != nil && !ended {
				yield(nil, err)
				return
			}
			if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				data = append(append(data, value...), '\n')
			}
			if len(line) == 0 || ended {
				if event := bytes.TrimSpace(data); len(event) > 0 && !yield(event, nil) || ended {
					return
				}
				data = nil
			}
		}
	}
}

// readLine appends the next line to line. Unlike bufio.Scanner, it searches each byte once
// however long the line is.
func readLine(r *bufio.Reader, line []byte, limit int) ([]byte, error) {
	for {
		piece, err := r.ReadSlice('\n')
		if len(line)+len(piece) > limit {
			return nil, errTooLarge
		}
		line = append(line, piece...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimRight(line, "\r\n"), err
		}
	}
}
