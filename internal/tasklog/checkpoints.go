package tasklog

import (
	"cmp"
	"strconv"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2apush/a2apush/internal/db"
)

// A task's checkpoints are a stack, numbered from 1 in the order of the log. They are written in
// the commit of the event that makes one due. Eight small ones merge into a medium one, and eight
// of those into a large one, which is final. When the task ends, the small and medium ones that are
// left merge too. So a part is written to checkpoints three times at most, and only one of them
// holds it at any time.
//
// Checkpoints spare a reader the cost that each line has whatever its size. Long lines gain little
// from that, and are not stored twice.

const (
	// A checkpoint is due after this many messages, parts or bare events, or after fewer once the
	// task has ended.
	checkpointItems, finalItems = 32, 8
	// longItem is the average size above which a stretch is left to the log.
	longItem        = 2 << 10
	checkpointBytes = 256 << 10
	// Checkpoints merge when there are this many of a size, or fewer once the task has ended.
	mergeCount, finalMergeCount = 8, 4
)

// stack is what a head knows of its checkpoints. Format 1 has none, and what it logged gets none.
type stack struct {
	Count int `cbor:"1,keyasint,omitempty"`
	Bytes int `cbor:"2,keyasint,omitempty"`
	// Unmerged counts the small checkpoints at the top, and the medium ones below them.
	Unmerged [2]int `cbor:"3,keyasint,omitzero"`
	Tail     tail   `cbor:"4,keyasint,omitzero"`
}

// tail is the end of the log, for which no checkpoint has been due yet.
type tail struct {
	_            struct{} `cbor:",toarray"`
	First        uint64   // segment
	Items, Bytes int
}

func checkpointName(taskID string, number int) string {
	return "checkpoint:" + taskID + ":" + strconv.Itoa(number)
}

func itemsIn(event sdk.Event) (items int) {
	switch e := event.(type) {
	case *sdk.Task:
		items = len(e.History)
		for _, artifact := range e.Artifacts {
			items += len(artifact.Parts)
		}
	case *sdk.TaskArtifactUpdateEvent:
		items = len(e.Artifact.Parts)
	}
	return max(items, 1)
}

// extendTail notes the entries of the last segment, and writes a checkpoint if one is due.
func (t *Task) extendTail(tx *db.Tx, entries []Entry) {
	end := &t.Checkpoints.Tail
	if end.Items == 0 {
		end.First = t.End.Segment()
	}
	for _, entry := range entries {
		end.Items, end.Bytes = end.Items+itemsIn(entry.Event), end.Bytes+len(entry.Line)
	}
	if end.Items < checkpointItems && !t.State.Terminal() {
		return
	}
	if c := t.foldTail(tx); c != nil {
		t.pushCheckpoint(tx, c)
		t.mergeCheckpoints(tx)
	}
	*end = tail{}
	if unmerged := &t.Checkpoints.Unmerged; t.State.Terminal() {
		if count := unmerged[0] + unmerged[1]; count >= finalMergeCount {
			t.mergeTop(tx, count)
		}
		clear(unmerged[:])
	}
}

// foldTail returns nil where a checkpoint is not worth its room. It does so for a damaged log too,
// which is for readers to report, and must not stop the task.
func (t *Task) foldTail(tx *db.Tx) *checkpoint {
	var d delta
	switch end := t.Checkpoints.Tail; {
	case t.Summary.Spilled == 0 && end.Items >= checkpointItems:
		// The head has it all, so the log need not be read. Pushes of whole tasks use this one.
		whole, err := t.Summary.decode(t.TaskInfo(), ^sections(0))
		if err != nil {
			return nil
		}
		d.add(&whole)
	case t.Summary.Spilled == 0, end.Items < finalItems, end.Bytes > min(end.Items*longItem, checkpointBytes):
		return nil
	default:
		names := t.tailNames(t.End)
		tx.Prefetch(names...)
		for i, name := range names {
			for line := range linesOf(tx.Get(name), end.First+uint64(i)) {
				event, err := decodeLine(t.ID, line)
				if err != nil {
					return nil
				}
				d.add(event)
			}
		}
	}
	c, _ := d.checkpoint(PositionAt(t.Checkpoints.Tail.First, 0), t.End)
	return c
}

// tailNames returns the tail's segments up to a position.
func (t *Task) tailNames(through Position) (names []string) {
	for segment := t.Checkpoints.Tail.First; segment <= through.Segment(); segment++ {
		names = append(names, segmentName(t.ID, segment))
	}
	return names
}

// checkpointNames returns the records from a number to the top of the stack.
func (t *Task) checkpointNames(first int) (names []string) {
	for number := first; number <= t.Checkpoints.Count; number++ {
		names = append(names, checkpointName(t.ID, number))
	}
	return names
}

func (t *Task) pushCheckpoint(tx *db.Tx, c *checkpoint) {
	s := &t.Checkpoints
	s.Count, s.Bytes = s.Count+1, s.Bytes+c.size()
	name := checkpointName(t.ID, s.Count)
	tx.Fresh(name)
	tx.Put(name, c.encode())
}

func (t *Task) mergeCheckpoints(tx *db.Tx) {
	s := &t.Checkpoints
	for level := range s.Unmerged {
		s.Unmerged[level]++
		if s.Unmerged[level] < mergeCount {
			return
		}
		s.Unmerged[level] = 0
		if !t.mergeTop(tx, mergeCount) {
			clear(s.Unmerged[:])
			return
		}
	}
}

// mergeTop replaces the top of the stack with one checkpoint, unless that has a gap or is too large.
func (t *Task) mergeTop(tx *db.Tx, count int) bool {
	s := &t.Checkpoints
	first := s.Count - count + 1
	names := t.checkpointNames(first)
	tx.Prefetch(names...)
	var d delta
	var from, through Position
	size := 0
	for i, name := range names {
		c := decodeCheckpoint(tx.Get(name))
		if c == nil || i > 0 && c.From != through.nextSegment() {
			return false
		}
		events, err := c.events(c.inMemory)
		if err != nil {
			return false
		}
		d.add(events...)
		from, through, size = cmp.Or(from, c.From), c.Through, size+c.size()
	}
	merged, err := d.checkpoint(from, through)
	if err != nil || merged.size() > checkpointBytes {
		return false
	}
	for _, name := range names {
		tx.Delete(name)
	}
	s.Count, s.Bytes = first-1, s.Bytes-size
	t.pushCheckpoint(tx, merged)
	return true
}
