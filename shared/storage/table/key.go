package table

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
)

// maxKeyBytes is Spanner's limit on a key. Every driver enforces it on writes.
const maxKeyBytes = 8 << 10

// Key is the values of key columns, in order: string kinds, integer kinds and
// time.Time. In a key that this package returns, each has its field's type.
type Key []any

// Range selects rows in key order. The bounds are optional, and hold the key parts that follow Prefix. A
// bound may be shorter than a key, and then stands for all the rows that begin with it. On a descending
// column the order is reversed, so From is the greatest value.
type Range struct {
	Prefix Key
	// From is inclusive and After exclusive. Set at most one.
	From, After Key
	// Before is exclusive and Through inclusive. Set at most one.
	Before, Through Key
	// Limit is the most rows to return; 0 means all.
	Limit int
}

// ResumeAfter returns the rest of the range after the row with the given primary key.
func (r Range) ResumeAfter(key Key) Range {
	r.From, r.After = nil, key[len(r.Prefix):]
	return r
}

// Bound is one end of a range, with the prefix included.
type Bound struct {
	Key       Key
	Inclusive bool
}

// Bounds resolves the range into its two ends.
func (r Range) Bounds() (start, end Bound, err error) {
	switch {
	case len(r.From) > 0 && len(r.After) > 0:
		err = fmt.Errorf("range has both From %v and After %v", r.From, r.After)
	case len(r.Before) > 0 && len(r.Through) > 0:
		err = fmt.Errorf("range has both Before %v and Through %v", r.Before, r.Through)
	case r.Limit < 0:
		err = fmt.Errorf("range has the negative Limit %d", r.Limit)
	}
	return r.bound(r.From, r.After), r.bound(r.Through, r.Before), err
}

func (r Range) bound(inclusive, exclusive Key) Bound {
	switch {
	case len(exclusive) > 0:
		return Bound{Key: slices.Concat(r.Prefix, exclusive)}
	case len(inclusive) > 0:
		return Bound{Key: slices.Concat(r.Prefix, inclusive), Inclusive: true}
	}
	return Bound{Key: r.Prefix, Inclusive: true}
}

// KeyPart is the value of one key column, in a form that needs no reflection. The column's Kind says which
// field is set.
type KeyPart struct {
	String string
	Int    int64
	Time   time.Time
}

// AppendKeyParts checks a whole or partial key against its columns and appends
// its values to parts.
func AppendKeyParts(parts []KeyPart, columns []Column, key Key) ([]KeyPart, error) {
	if len(key) > len(columns) {
		return nil, fmt.Errorf("key %v has %d parts, want at most %d", key, len(key), len(columns))
	}
	for i, value := range key {
		part, ok := partOf(columns[i].Kind, value)
		if !ok {
			return nil, fmt.Errorf("key column %s is a %v, got %T", columns[i].Name, columns[i].Type, value)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func partOf(kind Kind, value any) (KeyPart, bool) {
	if t, ok := value.(time.Time); ok {
		return KeyPart{Time: t}, kind == Time
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return KeyPart{String: v.String()}, kind == String
	case v.CanInt():
		return KeyPart{Int: v.Int()}, kind == Int
	case v.CanUint():
		return KeyPart{Int: int64(v.Uint())}, kind == Int
	}
	return KeyPart{}, false
}

// AppendKey is [AppendKeyParts] for a whole primary key.
func (s *Schema) AppendKey(parts []KeyPart, key Key) ([]KeyPart, error) {
	if len(key) != s.KeyColumns {
		return nil, fmt.Errorf("key %v has %d parts, want %d", key, len(key), s.KeyColumns)
	}
	return AppendKeyParts(parts, s.Key(), key)
}

// AppendKey appends the primary key of the write, and refuses one that Spanner could not store.
func (w RowWrite) AppendKey(parts []KeyPart) ([]KeyPart, error) {
	s, first := w.Schema, len(parts)
	if w.Row == nil {
		var err error
		if parts, err = s.AppendKey(parts, w.Key); err != nil {
			return nil, err
		}
	} else {
		for i := range s.KeyColumns {
			parts = append(parts, s.Columns[i].part(w.Row))
		}
	}
	const timeBytes = 12 // the most that Spanner counts for a part that is not a string
	size := 0
	for i, part := range parts[first:] {
		size += max(len(part.String), timeBytes)
		switch name := s.Columns[i].Name; {
		case size > maxKeyBytes:
			return nil, fmt.Errorf("key column %s: key is longer than %d bytes", name, maxKeyBytes)
		case !utf8.ValidString(part.String):
			return nil, fmt.Errorf("key column %s: %q is not UTF-8", name, part.String)
		}
		if err := CheckTime(part.Time); err != nil {
			return nil, fmt.Errorf("key column %s: %w", s.Columns[i].Name, err)
		}
	}
	return parts, nil
}

func (c *Column) part(row Row) KeyPart {
	switch field := c.Field(row); {
	case c.Kind == Time:
		return KeyPart{Time: *(*time.Time)(c.Pointer(row))}
	case c.Kind == String:
		return KeyPart{String: field.String()}
	case field.CanInt():
		return KeyPart{Int: field.Int()}
	default:
		return KeyPart{Int: int64(field.Uint())}
	}
}

// Value returns the field that a column of the given kind uses.
func (p KeyPart) Value(kind Kind) any {
	switch kind {
	case String:
		return p.String
	case Time:
		return p.Time
	default:
		return p.Int
	}
}

// KeyOf returns the primary key of a row.
func (s *Schema) KeyOf(row Row) Key {
	key := make(Key, s.KeyColumns)
	for i := range key {
		key[i] = s.Columns[i].Field(row).Interface()
	}
	return key
}

// CheckTime refuses a time that Spanner could not store.
func CheckTime(t time.Time) error {
	const startOfYear1, startOfYear10000 = -62135596800, 253402300800
	if seconds := t.Unix(); seconds < startOfYear1 || seconds >= startOfYear10000 {
		return fmt.Errorf("%v is outside the years 1 to 9999", t)
	}
	return nil
}
