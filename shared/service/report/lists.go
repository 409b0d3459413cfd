package report

import (
	"context"
	"maps"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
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
func (s Service) Backlog(ctx context.Context, tenant, trigger string, page paging.Page) (wire.List[wire.BacklogRange], error) {
	after, limit, err := parsePage(page)
	if err != nil {
		return wire.List[wire.BacklogRange]{}, err
	}
	span := table.Range{Prefix: table.Key{tenant}, After: table.Key{after.At, after.Name}}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.BacklogRange], error) {
		rows, last, err := paging.Filter(v.r, store.Backlog, span, limit, func(m *store.MissedRange) bool { return allows(trigger, m.Trigger) })
		list := paging.List(rows, "", func(m *store.MissedRange) wire.BacklogRange {
			return wire.BacklogRange{Trigger: m.Trigger, First: m.First, Last: m.Last, Count: m.Count}
		})
		if last != nil {
			list.Next = paging.Encode(position{At: last.First, Name: last.Trigger})
		}
		return list, err
	})
}
