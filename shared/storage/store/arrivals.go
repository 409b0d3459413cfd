package store

import "github.com/fairlane-scheduler/fairlane/shared/storage/table"

// LastJoin changes whenever a tenant joins a pool. While it is unchanged, a pool
// that a snapshot found empty still is, so deleting one need not lock every tenant.
type LastJoin struct {
	Pool string

	ID string
}

// LastJoins is keyed by pool.
var LastJoins = table.Define[LastJoin]("Arrivals", 1)
