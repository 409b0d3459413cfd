package migrate

import (
	"context"
	"maps"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// RunInPagesOf is Run with one size for the pages of every conversion.
func RunInPagesOf(ctx context.Context, o Options, rows int) (int, error) {
	resized := map[int][]step{}
	for version, steps := range conversions {
		resized[version] = slices.Clone(steps)
		for i := range steps {
			resized[version][i].rows = rows
		}
	}
	return runWith(ctx, o, resized)
}

// RunWithStep is Run with a last conversion that visits each row of a table.
func RunWithStep[R any](ctx context.Context, o Options, t *table.Table[R], visit func(table.Writer, *R)) (int, error) {
	more := maps.Clone(conversions)
	more[store.FormatVersion] = append(slices.Clone(more[store.FormatVersion]),
		eachRow("the test's step", t, func(tx *pageTx, row *R) error { visit(tx, row); return nil }))
	return runWith(ctx, o, more)
}
