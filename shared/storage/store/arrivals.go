package store

import "github.com/fairlane-scheduler/fairlane/shared/storage/table"

// Arrival changes whenever a tenant joins a pool. While it is unchanged, a pool
// that a snapshot found empty still is, so deleting one need not lock every tenant.
type Arrival struct {
	Pool string

	ID string
}

// Arrivals is keyed by pool.
var Arrivals = table.Define[Arrival]("Arrivals", 1)
