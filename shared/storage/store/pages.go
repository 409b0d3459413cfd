package store

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// PageRows is the most rows that Pages holds at a time, unless told otherwise.
const PageRows = 1000

// Pages visits a whole range in key order, a page at a time. The range's Limit,
// if set, is the size of a page. No page is empty.
func Pages[R any](r table.Reader, t *table.Table[R], span table.Range, visit func([]*R) error) error {
	span.Limit = cmp.Or(span.Limit, PageRows)
	for {
		rows, err := t.Scan(r, span)
		if err != nil || len(rows) == 0 {
			return err
		}
		span = span.ResumeAfter(t.KeyOf(rows[len(rows)-1]))
		if err := visit(rows); err != nil || len(rows) < span.Limit {
			return err
		}
	}
}

// Each is Pages for a visitor of single rows that cannot fail.
func Each[R any](r table.Reader, t *table.Table[R], span table.Range, visit func(*R)) error {
	return Pages(r, t, span, func(rows []*R) error {
		for _, row := range rows {
			visit(row)
		}
		return nil
	})
}
