package embedded

import (
	"encoding/json"
	"errors"
	"fmt"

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
	// An index that is left out goes stale, so it is forgotten, id and all.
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

// fillIndex adds an entry for each row. The batch must not be stamped, so that
// the rows keep their commit timestamps.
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
