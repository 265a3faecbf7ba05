package db

import (
	"context"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/a2apush/a2apush/store"
)

var (
	encoding = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode())
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Table is a kind of record, named by the prefix of its keys and stored as CBOR under the
// `cbor` or else `json` tags of T. Those tags are the stored format: add, never reuse.
type Table[T any] string

// Recurring is a record that one transaction after another changes. The cache keeps a copy of it
// beside its bytes, which spares the next transaction decoding it.
type Recurring interface {
	// Copy returns a value of the same type that shares nothing which a transaction may change. It
	// may return nil for a record that will not be needed again soon.
	Copy() Recurring
}

// Name returns the record name of id.
func (t Table[T]) Name(id string) string {
	if id == "" {
		return string(t)
	}
	return string(t) + ":" + id
}

// Get returns the record, or nil. Within a transaction it is always the same pointer.
func (t Table[T]) Get(tx *Tx, id string) *T {
	record := tx.load(t.Name(id))
	if value, ok := record.decoded.(*T); ok {
		return value
	}
	if record.kept != nil {
		record.decoded = record.kept.Copy()
		return record.decoded.(*T)
	}
	value, err := t.Decode(record.value)
	tx.Fail(err)
	if value != nil {
		record.decoded = value
	}
	return value
}

// GetOrZero is Get with a zero T in place of nil.
func (t Table[T]) GetOrZero(tx *Tx, id string) *T {
	if value := t.Get(tx, id); value != nil {
		return value
	}
	return new(T)
}

// Put stores value as it is when the transaction's function returns.
func (t Table[T]) Put(tx *Tx, id string, value *T) { tx.set(t.Name(id), nil, value) }

// Add is Put for a record that cannot exist yet; see [Tx.Fresh].
func (t Table[T]) Add(tx *Tx, id string, value *T) {
	name := t.Name(id)
	tx.Fresh(name)
	tx.set(name, nil, value)
}

// Delete removes the record.
func (t Table[T]) Delete(tx *Tx, id string) { tx.Delete(t.Name(id)) }

// Read returns the acknowledged record, or nil.
func (t Table[T]) Read(ctx context.Context, db *DB, owner, id string) (*T, error) {
	records, err := db.Get(ctx, store.Key{Owner: owner, Name: t.Name(id)})
	if err != nil {
		return nil, err
	}
	return t.Decode(records[0].Value)
}

// ReadAll reads records of one owner in one round trip, leaving out absent ones.
func (t Table[T]) ReadAll(ctx context.Context, db *DB, owner string, ids []string) ([]*T, error) {
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = store.Key{Owner: owner, Name: t.Name(id)}
	}
	return t.ReadKeys(ctx, db, keys)
}

// ReadKeys is ReadAll for records of any owners.
func (t Table[T]) ReadKeys(ctx context.Context, db *DB, keys []store.Key) ([]*T, error) {
	records, err := db.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	values := make([]*T, 0, len(records))
	for _, record := range records {
		value, err := t.Decode(record.Value)
		if err != nil {
			return nil, err
		}
		if value != nil {
			values = append(values, value)
		}
	}
	return values, nil
}

// Decode reads a value that [DB.Get] returned; an absent one is nil.
func (t Table[T]) Decode(data []byte) (*T, error) {
	if len(data) == 0 {
		return nil, nil
	}
	value := new(T)
	if err := decoding.Unmarshal(data, value); err != nil {
		return nil, fmt.Errorf("store: a %s record is damaged: %w", string(t), err)
	}
	return value, nil
}

// encode turns each changed record into bytes, once however often it was put.
func (tx *Tx) encode() {
	for _, record := range tx.records {
		if record.dirty && record.decoded != nil {
			value, err := encoding.Marshal(record.decoded)
			record.value = value
			if recurring, ok := record.decoded.(Recurring); ok {
				record.kept = recurring.Copy()
			}
			tx.Fail(err)
		}
	}
}
