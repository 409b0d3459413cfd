package store

import (
	"context"
	"errors"
	"log/slog"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Tolerant is a reader that hands rows that cannot be decoded to Report, and
// otherwise treats them as absent. One damaged row then stops only what it describes.
type Tolerant struct {
	table.Reader
	Report func(*table.DecodeError)
}

// SkipDamaged returns a Tolerant reader that logs the damaged rows.
func SkipDamaged(r table.Reader) table.Reader {
	return Tolerant{r, func(damaged *table.DecodeError) { LogDamaged(r.Context(), damaged) }}
}

// LogDamaged tells the operator which rows need mending.
func LogDamaged(ctx context.Context, damaged *table.DecodeError) {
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
		LogDamaged(r.Context(), damaged)
	}}, keys)
	return rows, anyDamaged, err
}
