package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// PageRows is the most rows that Pages holds at a time, unless told otherwise.
const PageRows = 1000

// Pages visits a whole range in key order, a page at a time. The range's Limit,
// if set, is the size of a page. No page is empty.
func Pages[R any](r table.Reader, t *table.Table[R], keys table.Range, visit func([]*R) error) error {
	keys.Limit = cmp.Or(keys.Limit, PageRows)
	for {
		rows, err := t.Scan(r, keys)
		if err != nil || len(rows) == 0 {
			return err
		}
		keys = keys.ResumeAfter(t.KeyOf(rows[len(rows)-1]))
		if err := visit(rows); err != nil || len(rows) < keys.Limit {
			return err
		}
	}
}

// Each is Pages for a visitor of single rows that cannot fail.
func Each[R any](r table.Reader, t *table.Table[R], keys table.Range, visit func(*R)) error {
	return Pages(r, t, keys, func(rows []*R) error {
		for _, row := range rows {
			visit(row)
		}
		return nil
	})
}

// Tolerant is a reader that hands rows that cannot be decoded to Report, and
// otherwise treats them as absent. One damaged row then stops only what it describes.
type Tolerant struct {
	table.Reader
	Report func(*table.DecodeError)
}

// SkipDamaged returns a Tolerant reader that logs the damaged rows.
func SkipDamaged(r table.Reader) table.Reader {
	return Tolerant{r, func(damaged *table.DecodeError) { logDamaged(r.Context(), damaged) }}
}

func logDamaged(ctx context.Context, damaged *table.DecodeError) {
	slog.ErrorContext(ctx, "unreadable rows", "table", damaged.Table, "keys", damaged.Keys, "error", damaged)
}

// Strict undoes Tolerant, for a caller that must tell a damaged row from an absent one.
func Strict(r table.Reader) table.Reader {
	if t, ok := r.(Tolerant); ok {
		return t.Reader
	}
	return r
}

// ReadRows implements table.Reader.
func (t Tolerant) ReadRows(s *table.Schema, keys []table.Key) ([]table.Row, error) {
	rows, err := t.Reader.ReadRows(s, keys)
	return rows, t.reportDamage(err)
}

// ReadRanges implements table.Reader.
func (t Tolerant) ReadRanges(s *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	rows, err := t.Reader.ReadRanges(s, ranges)
	return rows, t.reportDamage(err)
}

func (t Tolerant) reportDamage(err error) error {
	if damaged, ok := errors.AsType[*table.DecodeError](err); ok {
		t.Report(damaged)
		return nil
	}
	return err
}

// GetManyOrDamaged is GetMany on a Tolerant reader. It also reports whether any
// of the nil rows is damaged, and not absent.
func GetManyOrDamaged[R any](r table.Reader, t *table.Table[R], keys []table.Key) (rows []*R, anyDamaged bool, err error) {
	rows, err = t.GetMany(Tolerant{r, func(damaged *table.DecodeError) {
		anyDamaged = true
		logDamaged(r.Context(), damaged)
	}}, keys)
	return rows, anyDamaged, err
}

// ErrTooManyRows is what a CountingReader returns once it has reached its limit.
var ErrTooManyRows = errors.New("there are more rows than one request may read")

// CountingReader is a reader that counts the rows that it passes on.
type CountingReader struct {
	table.Reader
	Rows int
	// Limit, if set, is the count at which further reads are refused.
	Limit int
}

func (c *CountingReader) atLimit() bool { return c.Limit > 0 && c.Rows >= c.Limit }

// ReadRows implements table.Reader. A key counts whether it has a row or not.
func (c *CountingReader) ReadRows(s *table.Schema, keys []table.Key) ([]table.Row, error) {
	if c.atLimit() {
		return nil, ErrTooManyRows
	}
	c.Rows += len(keys)
	return c.Reader.ReadRows(s, keys)
}

// ReadRanges implements table.Reader.
func (c *CountingReader) ReadRanges(s *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	if c.atLimit() {
		return nil, ErrTooManyRows
	}
	each, err := c.Reader.ReadRanges(s, ranges)
	for _, rows := range each {
		c.Rows += len(rows)
	}
	return each, err
}

// ReadIndex implements table.Reader.
func (c *CountingReader) ReadIndex(index *table.IndexSchema, keys table.Range) ([]table.Key, error) {
	if c.atLimit() {
		return nil, ErrTooManyRows
	}
	found, err := c.Reader.ReadIndex(index, keys)
	c.Rows += len(found)
	return found, err
}
