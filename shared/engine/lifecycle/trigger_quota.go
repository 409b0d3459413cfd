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
func checkTriggerQuota(quota int, u *store.Usage, before, after *store.Trigger) error {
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
func (c *Change) recount(tenant *store.Tenant, before, after *store.Trigger) error {
	if before != nil && after != nil && before.Active == after.Active {
		after.Ended = before.Ended
		return nil
	}
	u, err := c.Usage(tenant.Name)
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
		store.EndedTriggers.Delete(c.W, before.Tenant, before.Ended, before.Name)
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
		after.Ended = c.Now
		store.EndedTriggers.Put(c.W, &store.EndedTrigger{Tenant: after.Tenant, Ended: after.Ended, Name: after.Name})
	}
	c.usages.put(name(tenant.Name), u)
	return nil
}

// orderTrims has the oldest ended triggers deleted of those tenants that have
// too many. It does not restart a chore that is under way.
func (c *Change) orderTrims(tenants ...*store.Tenant) error {
	var keys []table.Key
	var over []string
	for _, t := range tenants {
		if u := c.usages.known[name(t.Name)]; u != nil && u.ToTrim(t.MaxTriggers) > 0 && !slices.Contains(over, t.Name) {
			keys, over = append(keys, table.Key{c.pool, t.Name, store.TrimChore, ""}), append(over, t.Name)
		}
	}
	chores, err := store.Readable(store.Chores.GetMany(c.W, keys))
	for i, chore := range chores {
		if chore == nil {
			c.order(over[i], store.TrimChore, "")
		}
	}
	return err
}

// Retire stops counting triggers as active once their stints have no instant left.
func (c *Change) Retire(stints []*store.Stint) error {
	keys, names := make([]owned, len(stints)), make([]name, len(stints))
	for i, s := range stints {
		keys[i], names[i] = owned{s.Tenant, s.Trigger}, name(s.Tenant)
	}
	if err := cmp.Or(c.triggers.load(keys...), c.tenants.load(names...), c.usages.load(names...)); err != nil {
		return err
	}
	var tenants []*store.Tenant
	for i, key := range keys {
		before, tenant := c.triggers.known[key], c.tenants.known[names[i]]
		if before == nil || tenant == nil || !before.Active || before.Generation != stints[i].Generation {
			continue
		}
		after := *before
		after.Active = false
		if err := c.recount(tenant, before, &after); err != nil {
			return err
		}
		c.triggers.put(key, &after)
		tenants = append(tenants, tenant)
	}
	return c.orderTrims(tenants...)
}
