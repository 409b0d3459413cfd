package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// The driver's own keys have the id 0, which no table gets.
const (
	catalogKey    = "\x00\x00catalog"
	lastCommitKey = "\x00\x00commit"
	ceilingKey    = "\x00\x00ceiling"
)

// catalog gives tables and indexes the short ids that lead their keys, and
// remembers their layout so that stored bytes are never misread.
type catalog struct {
	LastID uint16
	Tables map[string]*storedTable
}

type storedTable struct {
	ID      uint16
	Columns []string
	Indexes map[string]uint16
}

// loadCodecs brings the catalog up to date with the schemas. New indexes are
// filled in the commit that records them, so none is ever seen half built.
func loadCodecs(e engine, schemas []*table.Schema) (map[*table.Schema]*codec, error) {
	from := e.latest()
	defer from.close()
	saved, found, err := from.get([]byte(catalogKey))
	if err != nil {
		return nil, err
	}
	all := catalog{Tables: map[string]*storedTable{}}
	if found {
		if err := json.Unmarshal([]byte(saved.value), &all); err != nil {
			return nil, fmt.Errorf("read the catalog: %w", err)
		}
	}
	var changes batch
	codecs := make(map[*table.Schema]*codec, len(schemas))
	for _, schema := range schemas {
		lastID := all.LastID
		stored, err := all.register(schema)
		if err != nil {
			return nil, err
		}
		c := newCodec(schema, stored)
		codecs[schema] = c
		for _, index := range c.indexes {
			if index.id <= lastID {
				continue
			}
			if err := c.fillIndex(&changes, from, index); err != nil {
				return nil, fmt.Errorf("build an index of table %s: %w", schema.Name, err)
			}
		}
	}
	text, err := json.Marshal(all)
	if err != nil || string(text) == saved.value {
		return codecs, err
	}
	changes.set(catalogKey, text)
	return codecs, applyAndWait(e, &changes)
}

func (c *catalog) register(schema *table.Schema) (*storedTable, error) {
	stored := c.Tables[schema.Name]
	if stored == nil {
		c.LastID++
		stored = &storedTable{ID: c.LastID}
		c.Tables[schema.Name] = stored
	}
	isNew := len(stored.Columns) == 0
	for i := range schema.Columns {
		switch signature := columnSignature(schema, i); {
		case i < len(stored.Columns) && stored.Columns[i] != signature:
			return nil, fmt.Errorf("table %s: column %d is stored as %q, but this version has %q",
				schema.Name, i+1, stored.Columns[i], signature)
		case i == len(stored.Columns) && i < schema.KeyColumns && !isNew:
			return nil, fmt.Errorf("table %s: cannot add %q to the stored key", schema.Name, signature)
		case i == len(stored.Columns):
			stored.Columns = append(stored.Columns, signature)
		}
	}
	// An index that the schema lacks will not be kept up to date. Forget it, so that it is rebuilt if it returns.
	indexes := map[string]uint16{}
	for _, index := range schema.Indexes {
		signature := indexSignature(index)
		if indexes[signature] = stored.Indexes[signature]; indexes[signature] == 0 {
			c.LastID++
			indexes[signature] = c.LastID
		}
	}
	stored.Indexes = indexes
	return stored, nil
}

func columnSignature(schema *table.Schema, at int) string {
	column := schema.Columns[at]
	signature := column.Name + " " + column.SpannerType()
	if at < schema.KeyColumns {
		signature += " KEY"
	}
	if column.Desc {
		signature += " DESC"
	}
	if column.Len > 0 {
		signature += fmt.Sprintf(" OF %d", column.Len)
	}
	return signature
}

func indexSignature(index *table.IndexSchema) string {
	return fmt.Sprint(index.Name, index.Positions)
}

// fillIndex adds an index entry for each row. The caller must not call setCommitTime on the batch, or the
// entries would not have the commit timestamps of their rows.
func (c *codec) fillIndex(b *batch, from source, index *keyspace) error {
	var failure error
	err := c.primary.scanRange(from, table.Range{}, func(e entry) bool {
		row := c.schema.New()
		err := c.primary.decode(row, c.fields, e.key)
		parts, keyErr := table.RowWrite{Schema: c.schema, Row: row}.AppendKey(nil)
		if err = errors.Join(err, keyErr); err != nil {
			failure = err
			return false
		}
		b.writes = append(b.writes, index.encode(b, parts, false))
		return true
	})
	return errors.Join(err, failure)
}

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

// encode adds a write, whose primary key is parts, and its index entries to the batch.
func (c *codec) encode(b *batch, rowWrite table.RowWrite, parts []table.KeyPart) error {
	remove := rowWrite.Op == table.OpDelete
	w := c.primary.encode(b, parts, remove)
	// With a commit timestamp in the key, even a Replace makes a new row, which needs index entries.
	newKey := len(b.commitTimes) > 0 && b.commitTimes[len(b.commitTimes)-1].at >= w.start
	if !remove {
		if err := encodeValue(b, c.fields[c.schema.KeyColumns:], rowWrite.Row); err != nil {
			return err
		}
		w.end = len(b.data)
		c.recordExpiry(rowWrite.Row)
	}
	b.writes = append(b.writes, w)
	if rowWrite.Op != table.OpReplace || newKey {
		for _, index := range c.indexes {
			b.writes = append(b.writes, index.encode(b, parts, remove))
		}
	}
	return nil
}

// decode returns the row even with an error, so that the caller can name its key.
func (c *codec) decode(e entry, withJSON bool) (table.Row, error) {
	row := c.schema.New()
	if err := c.primary.decode(row, c.fields, e.key); err != nil {
		return row, err
	}
	return row, decodeValue(row, c.fields[c.schema.KeyColumns:], e.value, withJSON)
}

// row decodes an entry. If it cannot, it adds the key to damaged and returns nil.
func (c *codec) row(e entry, damaged *table.DamagedRows) table.Row {
	row, err := c.decode(e, true)
	if err != nil {
		damaged.Add(c.schema, c.schema.KeyOf(row), err)
		return nil
	}
	return row
}
