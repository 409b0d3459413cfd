package migrate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	errNotQuietYet waitReason = "requests that the old functions had begun may not have ended"
	errOtherWriter waitReason = "a function of the old release is still writing: deploy the new functions first"

	// standbyDelay is how long a lease must have been free to show that no standby is about to take it.
	standbyDelay = 2 * time.Second
)

// migrationLeaseEnd is the Until of a lease that a migration holds. This keeps out the dispatchers of every
// release, even those that know nothing of formats.
var migrationLeaseEnd = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// readLeases returns a lease for every pool, and makes one up for a pool that has never run.
func readLeases(r table.Reader) (all []*store.Lease, err error) {
	err = store.Pages(r, store.Pools, table.Range{}, func(pools []*store.Pool) error {
		found, err := table.GetEach(r, store.Leases, pools, store.Pools.KeyOf)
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
func (m *migrator) takeLeases(tx *pageTx) error {
	all, err := readLeases(tx)
	if err != nil {
		return err
	}
	for _, lease := range all {
		if !m.Alone && !lease.Until.Equal(migrationLeaseEnd) && lease.Until.Add(standbyDelay).After(tx.now) {
			return waitReason(fmt.Sprintf("a dispatcher runs the pool %q: pause the ticks, and it ends within three minutes", lease.Pool))
		}
		takeLease(tx, lease)
	}
	return store.Pages(store.Tolerant{Reader: tx, Report: func(*table.DecodeError) {}}, store.Slots, table.Range{},
		func(slots []*store.Slot) error { return m.checkNoOpenCall(tx, slots) })
}

// takeNewLeases takes the leases of pools that were created after the migration began.
func takeNewLeases(tx *pageTx) error {
	all, err := readLeases(tx)
	for _, lease := range all {
		takeLease(tx, lease)
	}
	return err
}

// takeLease raises the epoch, which fails the next commit of a dispatcher that had only stalled.
func takeLease(tx *pageTx, lease *store.Lease) {
	if lease.Until.Equal(migrationLeaseEnd) {
		return
	}
	if lease.RoundAt.IsZero() {
		// Format 1 did not store it. The next dispatcher measures the outage from it,
		// and gives running workers that much more time.
		lease.RoundAt = span.Earlier(lease.Until, tx.now)
	}
	lease.Epoch++
	lease.Until = migrationLeaseEnd
	store.Leases.Put(tx, lease)
}

func releaseLeases(tx *pageTx) error {
	all, err := readLeases(tx)
	for _, lease := range all {
		lease.Until = lease.RoundAt
		store.Leases.Put(tx, lease)
	}
	return err
}

// checkNoOpenCall returns a reason to wait if one of the slots has a call in progress. A claim that has
// expired belongs to a dead function, and the first sweep after the migration ends it.
func (m *migrator) checkNoOpenCall(tx *pageTx, slots []*store.Slot) error {
	for _, slot := range slots {
		if !m.Alone && slot.Claimant != "" && !slot.Detached && !slot.Expired(tx.now) {
			return waitReason(fmt.Sprintf("a call of the tenant %q is still open", slot.Tenant))
		}
	}
	return nil
}

// invalidateQueuedTasks gives each unclaimed slot a new serial, so that no task which is still in Cloud
// Tasks can claim it. The sweep sends new tasks afterwards.
func (m *migrator) invalidateQueuedTasks() step {
	return eachPage("void the tasks that are still queued", store.Slots, pageRows, func(tx *pageTx, slots []*store.Slot) (err error) {
		if err := m.checkNoOpenCall(tx, slots); err != nil {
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

// checkInboxes detects another writer by an inbox message that is newer than the migration's last commit.
// Every change to work, a tenant or a pool writes one, and no dispatcher runs to delete it.
func checkInboxes(tx *pageTx, lastCommit time.Time) error {
	var ranges []table.Range
	if err := store.Each(tx, store.Pools, table.Range{}, func(pool *store.Pool) {
		for shard := range store.Shards {
			ranges = append(ranges, table.Range{Prefix: table.Key{pool.Name, shard}, After: table.Key{lastCommit}, Limit: 1})
		}
	}); err != nil {
		return err
	}
	messages, err := store.Inbox.ScanEach(store.SkipDamaged(tx), ranges)
	if len(slices.Concat(messages...)) > 0 {
		return errOtherWriter
	}
	return err
}

// checkAuditLogs detects the changes that write no inbox message, such as a trigger's new target.
var checkAuditLogs = eachPage("look for changes that were made meanwhile", store.Tenants, pageRows, func(tx *pageTx, tenants []*store.Tenant) error {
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

// checkSealKey refuses a key that opens none of the first stored targets. With the wrong key, the steps
// would take every target for damaged and skip it.
func checkSealKey(r table.Reader, sealer *seal.Sealer) error {
	sample := table.Range{Limit: 8}
	targets, err := store.Targets.Scan(store.SkipDamaged(r), sample)
	if err != nil {
		return err
	}
	jobs, err := store.Jobs.Scan(store.SkipDamaged(r), sample)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		targets = append(targets, &store.SealedTarget{Tenant: job.Tenant, Sealed: job.Target})
	}
	var refusal error
	for _, t := range targets {
		if len(t.Sealed) == 0 {
			continue
		}
		if _, err := store.OpenTarget(sealer, t.Tenant, t.Sealed); !errors.Is(err, seal.ErrCannotOpen) {
			return nil
		}
		refusal = errors.New("the seal key does not open the stored targets: give the key that they were sealed with")
	}
	return refusal
}
