package migrate

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// pageRows is the most rows that eachRow reads for one commit.
const pageRows = 200

// transaction is the commit of one page. It cannot read its own writes.
type transaction struct {
	table.Writer
	now    time.Time
	store  lifecycle.Store
	sealer *seal.Sealer
	// migration is the progress that the commit will store.
	migration *store.Migration
}

// step converts one table, a page at a time. It must leave a row that it has
// converted as it is: all steps run again if an old function writes meanwhile.
type step struct {
	// name is shown to the operator, and stored with the progress.
	name string
	// rows is the size of a page. It is halved when a page is too large or too slow to commit.
	rows int
	// page converts the rows that follow a key, and returns the last one's key,
	// or nil at the end of the table.
	page func(tx *transaction, after []table.KeyPart, rows int) (last []table.KeyPart, err error)
}

// eachRow makes a step that visits every readable row of a table, in key order.
func eachRow[R any](name string, t *table.Table[R], convert func(*transaction, *R) error) step {
	return eachPage(name, t, pageRows, func(tx *transaction, rows []*R) error {
		for _, row := range rows {
			if err := convert(tx, row); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachPage is eachRow for a step whose rows are large, or that reads or adds to
// other rows for a whole page at once. No page is empty.
func eachPage[R any](name string, t *table.Table[R], size int, convert func(*transaction, []*R) error) step {
	return step{name: name, rows: size, page: func(tx *transaction, after []table.KeyPart, limit int) (last []table.KeyPart, err error) {
		rows, err := t.Scan(store.SkipDamaged(tx), table.Range{After: keyOf(t.Schema(), after), Limit: limit})
		if err != nil || len(rows) == 0 {
			return nil, err
		}
		if len(rows) == limit {
			if last, err = t.Schema().AppendKey(nil, t.KeyOf(rows[limit-1])); err != nil {
				return nil, err
			}
		}
		return last, convert(tx, rows)
	}}
}

func keyOf(schema *table.Schema, parts []table.KeyPart) table.Key {
	key := make(table.Key, len(parts))
	for i, part := range parts {
		switch schema.Columns[i].Kind {
		case table.Time:
			key[i] = part.Time
		case table.Int:
			key[i] = part.Int
		default:
			key[i] = part.String
		}
	}
	return key
}
