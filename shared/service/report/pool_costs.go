package report

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// What the figures spend of the API's memory budget, in bytes.
const (
	// tenantCost covers a tenant's rows, its sums and its line of a report.
	tenantCost = 2500
	// listedCost covers the histograms and the answer of a tenant that a status lists.
	listedCost = 24 << 10
	// figureRowCost covers an hour's use, or a histogram with its sketch.
	figureRowCost = 600
	// smallRowCost covers a place in a queue or at a gate, or a slot.
	smallRowCost = 300
)

func spend(r table.Reader, rows, cost int) error { return budget.Charge(r.Context(), rows*cost) }

// countDue is store.CountDue within the budget.
func countDue(r table.Reader, counters []*store.Counter, now time.Time) (due []store.DueCounts, exact bool, err error) {
	var entries int64
	for _, c := range counters {
		for _, n := range c.DueAtMost(now) {
			entries += n
		}
	}
	if err := spend(r, int(min(entries, store.MaxEntriesCounted)), smallRowCost); err != nil {
		return nil, false, err
	}
	return store.CountDue(r, counters, now)
}
