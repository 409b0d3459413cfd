package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ReclaimedAttempt is an attempt that lost its slot after its worker was told to
// stop. It keeps its gates until the worker reports or Until passes.
type ReclaimedAttempt struct {
	Pool   string
	Serial int64
	Until  time.Time
	Tenant string

	// Slot is the row that the attempt would have in Slots.
	Slot Slot
}

// Reclaimed is keyed first by what a callback token names.
var Reclaimed = table.Define[ReclaimedAttempt]("Reclaimed", 4)

// ReclaimedByUntil lists a pool's reclaimed attempts in the order that they time out.
var ReclaimedByUntil = Reclaimed.Index("ReclaimedByUntil", "Pool", "Until", "Serial", "Tenant")

// ReclaimedByTenant lists one tenant's.
var ReclaimedByTenant = Reclaimed.Index("ReclaimedByTenant", "Tenant", "Pool", "Serial", "Until")

// APICheck is what a pool's sweep has learnt by calling the API as workers do.
type APICheck struct {
	Pool string

	// Token lets the sweep make that call, and nothing else.
	Token string
	// GapFrom and GapUntil bound the last time in which the calls failed.
	// GapUntil is zero while they still do.
	GapFrom, GapUntil time.Time
}

// APIChecks is keyed by pool.
var APIChecks = table.Define[APICheck]("APIChecks", 1)

// Reclaimable reports whether a worker that was told to stop has had its time.
func (s *Slot) Reclaimable(now time.Time) bool {
	return !s.ReclaimAt.IsZero() && !now.Before(s.ReclaimAt)
}
