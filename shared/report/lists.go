package report

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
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
			func(a *store.Arrears) position { return position{At: a.First, Name: a.Trigger} },
			func(a *store.Arrears) (wire.BacklogRange, bool) {
				return wire.BacklogRange{Trigger: a.Trigger, First: a.First, Last: a.Last, Count: a.Count}, allows(trigger, a.Trigger)
			})
	})
}

// AuditFilter selects audit entries. A zero field selects all.
type AuditFilter struct {
	Subject string
	Action  string
	Window
}

// TenantAudit lists the changes made to a tenant and what it owns, newest first.
func (s Service) TenantAudit(ctx context.Context, tenant string, filter AuditFilter, page Page) (wire.List[wire.AuditEntry], error) {
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.AuditEntry], error) {
		return audit(v.r, tenant, filter, page)
	})
}

// PoolAudit lists the changes made to a pool, newest first.
func (s Service) PoolAudit(ctx context.Context, pool string, filter AuditFilter, page Page) (wire.List[wire.AuditEntry], error) {
	return viewPool(ctx, s, pool, func(v poolView) (wire.List[wire.AuditEntry], error) {
		return audit(v.r, store.PoolScope(pool), filter, page)
	})
}

func audit(r table.Reader, scope string, filter AuditFilter, page Page) (wire.List[wire.AuditEntry], error) {
	after, limit, err := page.open()
	if err := cmp.Or(err, filter.check()); err != nil {
		return wire.List[wire.AuditEntry]{}, err
	}
	return filteredPage(r, store.Audit, newestFirst(table.Key{scope}, filter.Window, after, table.Key{after.At, after.Name}), limit,
		func(e *store.AuditEntry) position { return position{At: e.At, Name: e.ID} },
		func(e *store.AuditEntry) (wire.AuditEntry, bool) {
			return wire.AuditEntry{
				ID: e.ID, At: e.At, Actor: e.Actor, Action: e.Action, Subject: e.Subject, Why: e.Why,
				Before: json.RawMessage(e.Before), After: json.RawMessage(e.After),
			}, allows(filter.Subject, e.Subject) && allows(filter.Action, e.Action)
		})
}
