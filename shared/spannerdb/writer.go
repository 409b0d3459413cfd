package spannerdb

import (
	"fmt"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/fairlane-scheduler/fairlane/shared/table"
)

type writer struct {
	reader
	buffer    []*spanner.Mutation
	mutations int
	err       error
}

func (*writer) Time() time.Time { return time.Now().UTC() }

func (w *writer) Write(change table.Change) {
	if w.err != nil {
		return
	}
	mutation, err := w.mutation(change)
	if err != nil {
		w.err = fmt.Errorf("write %s: %w", change.Schema.Name, err)
		return
	}
	w.buffer = append(w.buffer, mutation)
}

func (w *writer) mutation(change table.Change) (*spanner.Mutation, error) {
	if w.mutations += change.Mutations(); w.mutations > table.MaxMutations {
		return nil, table.ErrTooManyMutations
	}
	schema := change.Schema
	columns, err := w.db.columnsOf(schema)
	if err != nil {
		return nil, err
	}
	parts, err := change.AppendKey(nil)
	if err != nil {
		return nil, err
	}
	if change.Op == table.OpDelete {
		return spanner.Delete(schema.Name, spannerKey(schema.Key(), parts)), nil
	}
	values, err := encodeRow(schema, change.Row)
	return spanner.InsertOrUpdate(schema.Name, columns, values), err
}
