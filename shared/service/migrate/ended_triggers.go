package migrate

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// countEndedTriggers leaves a tenant all that it has, however far over its quota.
var countEndedTriggers = eachPage("count the triggers that have ended", store.Triggers, pageRows, func(tx *transaction, triggers []*store.Trigger) error {
	ended := map[string]int{} // by tenant
	for _, t := range triggers {
		if t.Active || !t.Ended.IsZero() {
			continue
		}
		// The time was not kept, and only the order matters.
		t.Ended = t.Updated
		if end := cmp.Or(t.Schedule.At, t.Schedule.EndAt); end.After(t.Ended) && end.Before(tx.now) {
			t.Ended = end
		}
		store.Triggers.Replace(tx, t)
		store.EndedTriggers.Put(tx, &store.EndedTrigger{Tenant: t.Tenant, Ended: t.Ended, Name: t.Name})
		ended[t.Tenant]++
	}
	var keys []table.Key
	for tenant := range ended {
		keys = append(keys, table.Key{tenant})
	}
	tenants, tenantErr := store.Tenants.GetMany(store.SkipDamaged(tx), keys)
	usages, usageErr := store.QuotaCounts.GetMany(store.SkipDamaged(tx), keys)
	if err := cmp.Or(tenantErr, usageErr); err != nil {
		return err
	}
	for i, tenant := range tenants {
		if tenant == nil {
			continue
		}
		u := cmp.Or(usages[i], &store.QuotaCount{Tenant: tenant.Name})
		u.EndedTriggers += ended[tenant.Name]
		store.QuotaCounts.Put(tx, u)
	}
	return nil
})
