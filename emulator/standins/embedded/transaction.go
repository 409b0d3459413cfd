package embedded

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

type reader struct {
	ctx    context.Context
	db     *DB
	source source
	// parts and key are scratch space.
	parts []table.KeyPart
	key   []byte
}

func (r *reader) Context() context.Context { return r.ctx }

func (r *reader) codec(schema *table.Schema) (*codec, error) {
	c := r.db.codecs[schema]
	if c == nil {
		return nil, fmt.Errorf("table %s is not among the schemas that the store was opened with", schema.Name)
	}
	return c, r.ctx.Err()
}

func (r *reader) ReadRows(schema *table.Schema, keys []table.Key) ([]table.Row, error) {
	c, err := r.codec(schema)
	if err != nil {
		return nil, err
	}
	var damaged table.DamagedRows
	rows := make([]table.Row, len(keys))
	for i, key := range keys {
		if r.parts, err = schema.AppendKey(r.parts[:0], key); err != nil {
			return nil, fmt.Errorf("read %s: %w", schema.Name, err)
		}
		r.key = c.primary.appendKey(r.key[:0], r.parts)
		found, ok, err := r.source.get(r.key)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", schema.Name, err)
		}
		if ok {
			rows[i] = c.row(found, &damaged)
		}
	}
	return rows, damaged.Err()
}

func (r *reader) ReadRanges(schema *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	c, err := r.codec(schema)
	if err != nil {
		return nil, err
	}
	var damaged table.DamagedRows
	each := make([][]table.Row, len(ranges))
	for i, keyRange := range ranges {
		err := c.primary.scanRange(r.source, keyRange, func(e entry) bool {
			row := c.row(e, &damaged)
			if row != nil {
				each[i] = append(each[i], row)
			}
			return row != nil
		})
		if err != nil {
			return nil, fmt.Errorf("scan %s: %w", schema.Name, err)
		}
	}
	return each, damaged.Err()
}

func (r *reader) ReadIndex(index *table.IndexSchema, keyRange table.Range) ([]table.Key, error) {
	schema := index.Table
	c, err := r.codec(schema)
	if err != nil {
		return nil, err
	}
	var (
		damaged table.DamagedRows
		keys    []table.Key
	)
	space, row := c.indexes[slices.Index(schema.Indexes, index)], schema.New()
	err = space.scanRange(r.source, keyRange, func(e entry) bool {
		if err := space.decode(row, c.fields, e.key); err != nil {
			damaged.Add(schema, schema.KeyOf(row), err)
			return false
		}
		keys = append(keys, schema.KeyOf(row))
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("scan %s: %w", index.Name, err)
	}
	return keys, damaged.Err()
}

type view struct {
	reader
	version *version
	time    int64
}

func (v *view) Time() time.Time {
	v.time = v.db.timeline.reserveTime(v.version, v.time)
	return time.Unix(0, v.time).UTC()
}

type writer struct {
	reader
	size table.CommitSize
	err  error
}

func (w *writer) Time() time.Time { return w.db.timeline.now().UTC() }

func (w *writer) Write(rowWrite table.RowWrite) {
	if w.err != nil {
		return
	}
	if err := w.encode(rowWrite); err != nil {
		w.err = fmt.Errorf("write %s: %w", rowWrite.Schema.Name, err)
	}
}

func (w *writer) encode(rowWrite table.RowWrite) error {
	c, err := w.codec(rowWrite.Schema)
	if err != nil {
		return err
	}
	if w.parts, err = rowWrite.AppendKey(w.parts[:0]); err != nil {
		return err
	}
	before := len(w.db.batch.data)
	if err := c.encode(&w.db.batch, rowWrite, w.parts); err != nil {
		return err
	}
	return w.size.Add(rowWrite, len(w.db.batch.data)-before)
}

// Together implements table.Reader. A local read does not wait, so there is nothing to overlap.
func (r *reader) Together(reads ...func() error) (first error) {
	for _, read := range reads {
		first = cmp.Or(first, read())
	}
	return first
}
