package db

import (
	"bytes"
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2apush/a2apush/store"
)

const memoOwners = 4096

// Memo spares decoding an owner's one record of a table again while its bytes stay the same. The
// record is still read each time. What a Memo returns is shared, and must not be modified.
type Memo[T any] struct {
	table   Table[T]
	byOwner *lru.Cache[string, decoded[T]]
}

type decoded[T any] struct {
	from  []byte
	value *T
}

// Memo returns a new memo of the table.
func (t Table[T]) Memo() Memo[T] { return Memo[T]{t, must(lru.New[string, decoded[T]](memoOwners))} }

// Get is [Table.Get] of the empty id.
func (m Memo[T]) Get(tx *Tx) *T {
	record := tx.load(m.table.Name(""))
	if value, ok := record.decoded.(*T); ok { // The transaction may have changed it.
		return value
	}
	value, err := m.decode(tx.owner, record.value)
	tx.Fail(err)
	return value
}

// Read is [Table.Read] of the empty id.
func (m Memo[T]) Read(ctx context.Context, db *DB, owner string) (*T, error) {
	records, err := db.Get(ctx, store.Key{Owner: owner, Name: m.table.Name("")})
	if err != nil {
		return nil, err
	}
	return m.decode(owner, records[0].Value)
}

func (m Memo[T]) decode(owner string, data []byte) (*T, error) {
	if known, ok := m.byOwner.Get(owner); ok && bytes.Equal(known.from, data) {
		return known.value, nil
	}
	value, err := m.table.Decode(data)
	if value != nil {
		m.byOwner.Add(owner, decoded[T]{bytes.Clone(data), value})
	}
	return value, err
}
