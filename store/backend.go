// Package store is the contract between a2apush and what keeps its data. A [Backend] only reads,
// and commits under guards; a commit that it acknowledges is whole and durable. Every rule of the
// product lives above it, so a new kind of store needs none of them. Package storetest checks a
// backend against this contract.
package store

import (
	"context"
	"errors"
)

// Format is the version of the stored format that this build writes. It reads all earlier ones.
const Format = 2

// FormatRecord is the record of [System] that holds a store's format. Before a commit sets it, a
// backend that nodes share shuts out the running nodes of earlier formats.
const FormatRecord = "format"

// Errors that a [Backend] reports. Each may be wrapped.
var (
	// ErrConflict means that a guard did not hold, so nothing of the commit was applied.
	ErrConflict = errors.New("store: a guarded record has changed")
	// ErrUnavailable means that the store did not answer in time. A commit that ends with
	// it was applied whole or not at all, and the caller cannot tell which.
	ErrUnavailable = errors.New("store: unavailable")
	// ErrFull means that the store has no room, so nothing of the commit was applied.
	ErrFull = errors.New("store: full")
)

// Key names a record, a counter or an index entry. The three do not share names.
type Key struct {
	// Owner decides the partition: usually an agent id. It holds only the characters
	// a-z, 0-9, '_', '-', '.' and ':'.
	Owner string
	// Name is any non-empty UTF-8 text.
	Name string
}

// Record is a stored value and the version that its last write gave it.
type Record struct {
	// Version is zero when there is no such record. Versions are never reused.
	Version uint64
	// Value must not be modified.
	Value []byte
}

// Range selects the entries of one owner's index with From <= name < To, in byte order.
type Range struct {
	Owner    string
	From, To string
	// Limit is the most entries to return. A scan needs one; a count ignores it.
	Limit int
	// Reverse starts from the greatest name.
	Reverse bool
}

// Guard holds when the record has exactly this version; zero demands that it is absent.
type Guard struct {
	Key     Key
	Version uint64
}

// Op is what a [Write] does.
type Op uint8

// The writes that a commit can hold. Removing what is absent, or inserting what is
// present, changes nothing.
const (
	OpPut    Op = iota + 1 // set the record to Value and Version
	OpDelete               // delete the record
	OpInsert               // add Key.Name to the owner's index
	OpRemove               // take Key.Name out of the owner's index
	OpAdd                  // add Delta to the counter; a counter at zero takes no room
	OpDrop                 // delete every record, counter and index entry of Key.Owner
)

// Write is one change in a [Commit].
type Write struct {
	Op      Op
	Key     Key
	Value   []byte
	Version uint64
	Delta   int64
}

// Commit is applied whole if all its guards hold, and otherwise not at all.
type Commit struct {
	// Partition is the partition of every owner that the commit names.
	Partition int
	Guards    []Guard
	// Writes touch each record, counter and index entry at most once, so their order
	// does not matter, except that drops take effect last.
	Writes []Write
	// Hints are topics, without spaces, that other nodes hear of once the commit is applied.
	Hints []string
	// AllowWhenFull marks work that empties the store. It is let through when the store is full.
	AllowWhenFull bool
}

// Backend is what a store has to do: read, and commit under guards. Every rule of the
// product lives above it. Reads are safe for concurrent use, may name owners of any
// partitions, see every commit that has been acknowledged, and answer in the order asked.
// Get and Scan never show a commit that is not durable yet: they wait for it, or fail.
//
// A backend with several servers may also have a method ShardOf(partition int) string, which
// names a partition's server without blocking. Commit is then called concurrently for different
// servers, though never for one partition.
type Backend interface {
	// Get reads records. Those of one owner are read at one moment.
	Get(ctx context.Context, keys []Key) ([]Record, error)
	// Counters reads counters; one that was never written is zero. Like Count it is a gauge,
	// which may include a commit that is on its way.
	Counters(ctx context.Context, keys []Key) ([]int64, error)
	// Scan reads the names in each range.
	Scan(ctx context.Context, ranges []Range) ([][]string, error)
	// Count counts the names in a range.
	Count(ctx context.Context, r Range) (int64, error)
	// Sizes reads the lengths of records' values; an absent one has zero.
	Sizes(ctx context.Context, keys []Key) ([]int, error)
	// Room returns about how many more bytes a partition's server would take, or [math.MaxInt64].
	Room(ctx context.Context, partition int) (int64, error)

	// Commit applies a batch and returns one result for each commit. Commits of one
	// partition are applied in order, and each sees those before it. A nil result means
	// that the commit, and all that its guards saw, is durable. Commit is never called
	// concurrently, and returns within a few seconds even when the store is away.
	Commit(ctx context.Context, batch []Commit) []error

	// Listen is called once, and does not block. From then on, hear gets the hints of
	// other nodes' commits. Hints may be lost; an empty topic says that some may have been.
	Listen(hear func(topic string))
	// Dump visits, in no fixed order, the puts, inserts and adds that would rebuild the
	// store. Nothing else may write meanwhile.
	Dump(ctx context.Context, visit func(Write) error) error
	// Ping reports whether the store would take a commit now.
	Ping(ctx context.Context) error
	// Close releases the store.
	Close() error
}
