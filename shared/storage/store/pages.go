package store

import (
	"cmp"
	"errors"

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
		span.From, span.After = nil, t.KeyOf(rows[len(rows)-1])[len(span.Prefix):]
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

// Tolerant is a reader that hands rows that cannot be decoded to Report, and
// otherwise treats them as absent.
type Tolerant struct {
	table.Reader
	Report func(*table.DecodeError)
}

// ReadRows implements table.Reader.
func (t Tolerant) ReadRows(s *table.Schema, keys []table.Key) ([]table.Row, error) {
	rows, err := t.Reader.ReadRows(s, keys)
	return rows, t.pardon(err)
}

// ReadRanges implements table.Reader.
func (t Tolerant) ReadRanges(s *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	rows, err := t.Reader.ReadRanges(s, ranges)
	return rows, t.pardon(err)
}

func (t Tolerant) pardon(err error) error {
	if damaged, ok := errors.AsType[*table.DecodeError](err); ok {
		t.Report(damaged)
		return nil
	}
	return err
}
