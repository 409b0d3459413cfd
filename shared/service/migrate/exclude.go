package migrate

import (
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	errSettling    obstacle = "requests that the old functions had begun may not have ended"
	errOtherWriter obstacle = "a function of the old release is still writing: deploy the new functions first"

	// handover is how long a lease must have been free to show that no standby is about to take it.
	handover = 2 * time.Second
)

// heldUntil is the end of a lease that a migration holds. Dispatchers of every
// release stand by while a lease lasts, whatever they know of formats.
var heldUntil = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// leases returns a lease for every pool, also for one that has never run.
func leases(r table.Reader) (all []*store.Lease, err error) {
	err = store.Pages(r, store.Pools, table.Range{}, func(pools []*store.Pool) error {
		keys := make([]table.Key, len(pools))
		for i, pool := range pools {
			keys[i] = table.Key{pool.Name}
		}
		found, err := store.Leases.GetMany(r, keys)
		for i, lease := range found {
			if lease == nil {
				lease = &store.Lease{Pool: pools[i].Name}
			}
			all = append(all, lease)
		}
		return err
	})
	return all, err
}

// takeLeases begins a migration, unless a dispatcher runs or a call is open.
func (r *run) takeLeases(tx *transaction) error {
	all, err := leases(tx)
	if err != nil {
		return err
	}
	for _, lease := range all {
		if !r.Alone && !lease.Until.Equal(heldUntil) && lease.Until.Add(handover).After(tx.now) {
			return obstacle(fmt.Sprintf("a dispatcher runs the pool %q: pause the ticks, and it ends within three minutes", lease.Pool))
		}
		hold(tx, lease)
	}
	return store.Pages(store.Tolerant{Reader: tx, Report: func(*table.DecodeError) {}}, store.Slots, table.Range{},
		func(slots []*store.Slot) error { return r.checkCalls(tx, slots) })
}

// holdNewPools takes the leases of pools that were created after the migration began.
func holdNewPools(tx *transaction) error {
	all, err := leases(tx)
	for _, lease := range all {
		hold(tx, lease)
	}
	return err
}

// hold takes a lease. The new epoch fails the next commit of a dispatcher that had only stalled.
func hold(tx *transaction, lease *store.Lease) {
	if lease.Until.Equal(heldUntil) {
		return
	}
	if lease.RoundAt.IsZero() {
		// Format 1 did not store it. The next dispatcher measures the gap in
		// service from it, and its sweep makes that gap up to running workers.
		lease.RoundAt = span.Earlier(lease.Until, tx.now)
	}
	lease.Epoch++
	lease.Until = heldUntil
	store.Leases.Put(tx, lease)
}

func releaseLeases(tx *transaction) error {
	all, err := leases(tx)
	for _, lease := range all {
		lease.Until = lease.RoundAt
		store.Leases.Put(tx, lease)
	}
	return err
}

// checkCalls objects to an open call. A claim that has run out is that of a dead
// function, which the first sweep after the migration ends.
func (r *run) checkCalls(tx *transaction, slots []*store.Slot) error {
	for _, slot := range slots {
		if !r.Alone && slot.Claimant != "" && !slot.Detached && !slot.Expired(tx.now) {
			return obstacle(fmt.Sprintf("a call of the tenant %q is still open", slot.Tenant))
		}
	}
	return nil
}

// voidTasks gives each unclaimed slot a new serial, so that no task which is
// still in a queue can open a call. The sweep sends new tasks afterwards.
func (r *run) voidTasks() step {
	return eachPage("void the tasks that are still queued", store.Slots, pageRows, func(tx *transaction, slots []*store.Slot) (err error) {
		if err := r.checkCalls(tx, slots); err != nil {
			return err
		}
		var lease *store.Lease
		for _, slot := range slots {
			if slot.Claimant != "" {
				continue
			}
			if lease == nil || lease.Pool != slot.Pool {
				if lease, err = store.Leases.Get(tx, slot.Pool); err != nil {
					return err
				} else if lease == nil {
					continue
				}
			}
			lease.Serial++
			slot.Serial = lease.Serial
			store.Leases.Replace(tx, lease)
			store.Slots.Replace(tx, slot)
		}
		return nil
	})
}

// checkInboxes looks for a letter that came after the migration's last commit.
// Whatever changes work, a tenant or a pool writes one, and nothing reads them meanwhile.
func checkInboxes(tx *transaction, lastCommit time.Time) error {
	var ranges []table.Range
	if err := store.Each(tx, store.Pools, table.Range{}, func(pool *store.Pool) {
		for shard := range store.Shards {
			ranges = append(ranges, table.Range{Prefix: table.Key{pool.Name, shard}, After: table.Key{lastCommit}, Limit: 1})
		}
	}); err != nil {
		return err
	}
	letters, err := store.Inbox.ScanEach(store.SkipDamaged(tx), ranges)
	if len(slices.Concat(letters...)) > 0 {
		return errOtherWriter
	}
	return err
}

// checkAuditLogs finds the changes that write no letter, such as a trigger's new target.
var checkAuditLogs = eachPage("look for changes that were made meanwhile", store.Tenants, pageRows, func(tx *transaction, tenants []*store.Tenant) error {
	ranges := make([]table.Range, len(tenants))
	for i, tenant := range tenants {
		ranges[i] = table.Range{Prefix: table.Key{tenant.Name}, Before: table.Key{tx.migration.QuietSince}, Limit: 1}
	}
	entries, err := store.Audit.ScanEach(store.SkipDamaged(tx), ranges)
	if len(slices.Concat(entries...)) > 0 {
		return errOtherWriter
	}
	return err
})
