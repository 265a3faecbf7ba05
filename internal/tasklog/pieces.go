package tasklog

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/a2apush/a2apush/internal/db"
	"github.com/a2apush/a2apush/internal/limits"
)

// A large segment is stored as a row of segments: a marker, its pieces, and the marker again, at
// which its lines stand. A reader so learns the size before it reads the bytes, and can wait for
// memory. It also keeps records small, which a store copies whole each time that it moves one.

const (
	pieceBytes = 256 << 10
	// uncutBytes keeps markers out of any tail that is short enough to be read record by record.
	uncutBytes = checkpointBytes + 1<<lineBits
	// No line of JSON begins with these.
	beforePieces, afterPieces = 1, 2
)

// cut returns the records that hold a segment.
func cut(segment []byte) [][]byte {
	if len(segment) <= uncutBytes {
		return [][]byte{segment}
	}
	marker := func(kind byte) []byte { return binary.AppendUvarint([]byte{kind}, uint64(len(segment))) }
	return append(slices.AppendSeq([][]byte{marker(beforePieces)}, slices.Chunk(segment, pieceBytes)), marker(afterPieces))
}

func isMarker(record []byte) bool { return record[0] == beforePieces || record[0] == afterPieces }

// joined is a whole segment. A large one has a grant, and its bytes are shared by all its readers.
type joined struct {
	number uint64
	text   []byte
	grant  *limits.Grant
}

// join reads the segment that a marker with this number stands for.
func join(ctx context.Context, database *db.DB, taskID string, number uint64, marker []byte) (j joined, err error) {
	size, _ := binary.Uvarint(marker[1:])
	pieces := (size + pieceBytes - 1) / pieceBytes
	j.number = number
	if marker[0] == beforePieces {
		j.number += pieces + 1
	}
	j.text, j.grant, err = limits.Once(ctx, limits.Key{Name: taskID, Place: j.number, Form: formSegment}, func() ([]byte, *limits.Grant, error) {
		grant, err := limits.Hold(ctx, int64(size))
		if err != nil {
			return nil, nil, err
		}
		text := make([]byte, 0, size)
		for next := j.number - pieces; next < j.number; next += firstRead {
			end := limits.BeginLargeRead(ctx)
			records, err := readSegments(ctx, database, taskID, next, min(firstRead, j.number-next), false)
			end()
			if err != nil {
				return nil, grant, err
			}
			for _, piece := range records {
				text = append(text, piece...)
			}
		}
		return text, grant, nil
	})
	return j, err
}

// yieldLines yields the lines past after and up to through, and reports whether more are wanted. It
// releases the segment.
func (j joined) yieldLines(after, through Position, yield func(Line, error) bool) bool {
	defer j.grant.Release()
	for line := range linesOf(j.text, j.number) {
		line.Grant = j.grant
		if line.At > through || line.At > after && !yield(line, nil) {
			return false
		}
	}
	return true
}
