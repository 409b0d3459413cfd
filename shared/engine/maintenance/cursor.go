package maintenance

import (
	"encoding/json"
	"fmt"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// nextPage scans the part of a range that follows the chore's cursor, and moves
// the cursor on. After the last page the cursor is empty again.
func nextPage[R any](reader table.Reader, item *store.MaintenanceItem, tab *table.Table[R], r table.Range, limit int) (rows []*R, last bool, err error) {
	if len(item.Cursor) > 0 {
		var previous R
		if err := json.Unmarshal(item.Cursor, &previous); err != nil {
			return nil, false, fmt.Errorf("decode cursor: %w", err)
		}
		r = r.ResumeAfter(tab.KeyOf(&previous))
	}
	r.Limit = limit
	if rows, err = tab.Scan(store.SkipDamaged(reader), r); err != nil {
		return nil, false, err
	}
	item.Cursor = nil
	if len(rows) == limit {
		err = moveCursor(item, rows[limit-1])
	}
	return rows, len(rows) < limit, err
}

// moveCursor has the next page begin after a row.
func moveCursor[R any](item *store.MaintenanceItem, row *R) (err error) {
	item.Cursor, err = json.Marshal(row)
	return err
}

func ofTenant(item *store.MaintenanceItem) table.Range {
	return table.Range{Prefix: table.Key{item.Tenant}}
}
