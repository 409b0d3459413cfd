package spannerdb

import (
	"fmt"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

type writer struct {
	reader
	buffer []*spanner.Mutation
	size   table.CommitSize
	err    error
}

func (*writer) Time() time.Time { return time.Now().UTC() }

func (w *writer) Write(change table.RowWrite) {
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

func (w *writer) mutation(change table.RowWrite) (*spanner.Mutation, error) {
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
		return spanner.Delete(schema.Name, spannerKey(schema.Key(), parts)), w.size.Add(change, 0)
	}
	values, err := encodeRow(schema, change.Row)
	if err != nil {
		return nil, err
	}
	return spanner.InsertOrUpdate(schema.Name, columns, values), w.size.Add(change, variableBytes(values))
}

// variableBytes leaves out the values of fixed size, which the limit on
// mutations keeps under 1 MiB together.
func variableBytes(values []any) (n int) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			n += len(value)
		case []byte:
			n += len(value)
		case spanner.NullString:
			n += len(value.StringVal)
		}
	}
	return n
}
