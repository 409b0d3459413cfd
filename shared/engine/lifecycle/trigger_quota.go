package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// checkTriggerQuota holds a tenant to its quota of active triggers, and to as many
// ended ones. A chore deletes the oldest of those to keep to that, so they stop a
// new active trigger only when it has fallen a whole quota behind.
func checkTriggerQuota(quota int, u *store.QuotaCount, before, after *store.Trigger) error {
	endedLimit, what := quota, "ended triggers"
	if after.Active {
		endedLimit, what = u.EndedTriggers-u.ToTrim(quota)+quota, "ended triggers, which are kept for their failed or unfinished fires until you delete them"
	}
	switch {
	case after.Active && (before == nil || !before.Active) && u.Triggers >= quota:
		return refuse.OverQuota(refuse.Conflicting, "active triggers", "triggers", int64(u.Triggers)+1, int64(quota))
	case before == nil && u.EndedTriggers >= endedLimit:
		return refuse.OverQuota(refuse.Conflicting, what, "triggers", int64(u.EndedTriggers)+1, int64(endedLimit))
	}
	return nil
}

// recount keeps a tenant's counts as a trigger is created, when before is nil,
// or deleted, when after is, or changed. It sets after.Ended.
func (tx *Tx) recount(tenant *store.Tenant, before, after *store.Trigger) error {
	if before != nil && after != nil && before.Active == after.Active {
		after.Ended = before.Ended
		return nil
	}
	u, err := tx.QuotaCount(tenant.Name)
	if err == nil && after != nil {
		err = checkTriggerQuota(tenant.MaxTriggers, u, before, after)
	}
	if err != nil {
		return err
	}
	u.EndedOverQuota = u.ToTrim(tenant.MaxTriggers)
	switch {
	case before == nil:
	case before.Active:
		u.Triggers--
	default:
		u.EndedTriggers, u.EndedOverQuota = u.EndedTriggers-1, max(u.EndedOverQuota-1, 0)
		store.EndedTriggers.Delete(tx.W, before.Tenant, before.Ended, before.Name)
	}
	switch {
	case after == nil:
	case after.Active:
		u.Triggers++
		after.Ended = time.Time{}
	default:
		if u.EndedTriggers++; u.EndedTriggers > tenant.MaxTriggers {
			u.EndedOverQuota++
		}
		after.Ended = tx.Now
		store.EndedTriggers.Put(tx.W, &store.EndedTrigger{Tenant: after.Tenant, Ended: after.Ended, Name: after.Name})
	}
	tx.quotaCounts.put(name(tenant.Name), u)
	return nil
}

// orderTrims has the oldest ended triggers deleted of those tenants that have
// too many. It does not restart a chore that is under way.
func (tx *Tx) orderTrims(tenants ...*store.Tenant) error {
	var keys []table.Key
	var over []string
	for _, t := range tenants {
		if u := tx.quotaCounts.known[name(t.Name)]; u != nil && u.ToTrim(t.MaxTriggers) > 0 && !slices.Contains(over, t.Name) {
			keys, over = append(keys, table.Key{tx.pool, t.Name, store.TrimEndedTriggers, ""}), append(over, t.Name)
		}
	}
	chores, err := store.MaintenanceItems.GetMany(store.SkipDamaged(tx.W), keys)
	for i, item := range chores {
		if item == nil {
			tx.requestMaintenance(over[i], store.TrimEndedTriggers, "")
		}
	}
	return err
}

// EndTriggers stops counting triggers as active once their schedule versions have no instant left.
func (tx *Tx) EndTriggers(scheduleVersions []*store.ScheduleVersion) error {
	keys, names := make([]owned, len(scheduleVersions)), make([]name, len(scheduleVersions))
	for i, s := range scheduleVersions {
		keys[i], names[i] = owned{s.Tenant, s.Trigger}, name(s.Tenant)
	}
	if err := cmp.Or(tx.triggers.load(keys...), tx.tenants.load(names...), tx.quotaCounts.load(names...)); err != nil {
		return err
	}
	var tenants []*store.Tenant
	for i, key := range keys {
		before, tenant := tx.triggers.known[key], tx.tenants.known[names[i]]
		if before == nil || tenant == nil || !before.Active || before.Generation != scheduleVersions[i].Generation {
			continue
		}
		after := *before
		after.Active = false
		if err := tx.recount(tenant, before, &after); err != nil {
			return err
		}
		tx.triggers.put(key, &after)
		tenants = append(tenants, tenant)
	}
	return tx.orderTrims(tenants...)
}
