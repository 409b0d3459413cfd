package store

import (
	"context"
	"fmt"

	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// FormatVersion is the version of the stored data that this program writes.
const FormatVersion = 1

// Format is the one row that says how the rest is to be read.
type Format struct {
	Product string
	Version int
}

// Formats is keyed by the product's name.
var Formats = table.Define[Format]("Formats", 1)

const product = "fairlane"

// Prepare refuses data of a newer format, and gives a new database its format
// version and its default pool.
func Prepare(ctx context.Context, db table.DB) error {
	return db.Update(ctx, func(w table.Writer) error {
		format, err := Formats.Get(w, product)
		switch {
		case err != nil:
			return fmt.Errorf("read the data's format version: %w", err)
		case format == nil:
			Formats.Put(w, &Format{Product: product, Version: FormatVersion})
			Pools.Put(w, NewPool(DefaultPool))
		case format.Version > FormatVersion:
			return fmt.Errorf("the data has format version %d, but this Fairlane reads only up to %d: run a newer one",
				format.Version, FormatVersion)
		}
		return nil
	})
}
