package report

import (
	"context"
	"maps"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Reasons lists every reason and its meaning, by name.
func Reasons() wire.List[wire.ReasonMeaning] {
	var list wire.List[wire.ReasonMeaning]
	for _, reason := range slices.Sorted(maps.Keys(fire.Meanings)) {
		list.Items = append(list.Items, wire.ReasonMeaning{Reason: reason, Meaning: fire.Meanings[reason]})
	}
	return list
}

// Backlog lists the missed ranges of a tenant, or of one trigger, oldest first.
func (s Service) Backlog(ctx context.Context, tenant, trigger string, page Page) (wire.List[wire.BacklogRange], error) {
	after, limit, err := page.open()
	if err != nil {
		return wire.List[wire.BacklogRange]{}, err
	}
	span := table.Range{Prefix: table.Key{tenant}, After: table.Key{after.At, after.Name}}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.BacklogRange], error) {
		return filteredPage(v.r, store.Backlog, span, limit,
			func(missed *store.MissedRange) position { return position{At: missed.First, Name: missed.Trigger} },
			func(missed *store.MissedRange) (wire.BacklogRange, bool) {
				return wire.BacklogRange{Trigger: missed.Trigger, First: missed.First, Last: missed.Last, Count: missed.Count}, allows(trigger, missed.Trigger)
			})
	})
}
