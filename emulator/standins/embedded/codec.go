package embedded

import (
	"sync/atomic"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// codec turns the rows of one table into entries and back.
type codec struct {
	schema  *table.Schema
	fields  []field
	primary keyspace
	// indexes is aligned with those of the schema.
	indexes []*keyspace
	// expiry is the column tagged "expires", if there is one.
	expiry *table.Column
	// noExpiryBefore is a Unix time before which no row of the table expires.
	noExpiryBefore atomic.Int64
}

func newCodec(schema *table.Schema, stored *storedTable) *codec {
	c := &codec{
		schema:  schema,
		primary: keyspace{id: stored.ID, columns: schema.Key()},
	}
	for _, column := range schema.Columns {
		c.fields = append(c.fields, newField(column))
	}
	for i := range schema.KeyColumns {
		c.primary.positions = append(c.primary.positions, i)
	}
	for _, index := range schema.Indexes {
		space := &keyspace{id: stored.Indexes[indexSignature(index)], columns: index.Columns, positions: index.Positions}
		c.indexes = append(c.indexes, space)
	}
	if at := schema.ExpiryColumn(); at >= 0 {
		c.expiry = &schema.Columns[at]
		c.noExpiryBefore.Store(unknownExpiry)
	}
	return c
}

// encode adds a change, whose primary key is parts, to the batch.
func (c *codec) encode(b *batch, change table.RowWrite, parts []table.KeyPart) error {
	remove := change.Op == table.OpDelete
	w := c.primary.encode(b, parts, remove)
	// A commit timestamp in the key makes a new row even of a replacement.
	newKey := len(b.stamps) > 0 && b.stamps[len(b.stamps)-1].at >= w.start
	if !remove {
		if err := encodeValue(b, c.fields[c.schema.KeyColumns:], change.Row); err != nil {
			return err
		}
		w.end = len(b.data)
		c.noteExpiry(change.Row)
	}
	b.writes = append(b.writes, w)
	if change.Op != table.OpReplace || newKey {
		for _, index := range c.indexes {
			b.writes = append(b.writes, index.encode(b, parts, remove))
		}
	}
	return nil
}

// decode returns the row even with an error, for the sake of its key.
func (c *codec) decode(e entry, withJSON bool) (table.Row, error) {
	row := c.schema.New()
	if err := c.primary.decode(row, c.fields, e.key); err != nil {
		return row, err
	}
	return row, decodeValue(row, c.fields[c.schema.KeyColumns:], e.value, withJSON)
}

// row returns nil for an entry that it has to add to damage.
func (c *codec) row(e entry, damage *table.DamagedRows) table.Row {
	row, err := c.decode(e, true)
	if err != nil {
		damage.Add(c.schema, c.schema.KeyOf(row), err)
		return nil
	}
	return row
}
