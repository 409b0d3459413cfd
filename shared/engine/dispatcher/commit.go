package dispatcher

import (
	"cmp"
	"context"
	"errors"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/quarantine"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// commit stores what the round decided. An idle round commits only to renew the lease.
func (r *round) commit(ctx context.Context) error {
	for _, m := range r.touched {
		m.touched = false
		m.count()
		r.awaitAdmission(m)
		if m.tenant.Leaving() && m.counter.InFlight == [fire.Lanes]int{} {
			r.leaving = append(r.leaving, m)
			r.leave(m)
		}
	}
	if len(r.touched) == 0 && len(r.letters) == 0 && r.now.Before(r.renewal()) && !r.now.Before(r.committed) {
		return nil
	}
	r.committed, r.lease.RoundAt = r.now, r.now
	r.lease.Until, r.lease.Floors, r.lease.InFlight = r.leaseUntil(r.slowestRound(), r.end), r.policy.Floors(), r.policy.InFlight()
	_, err := quarantine.Update(ctx, r.Store, r.name, func(tx *lifecycle.Tx) error {
		if _, err := r.checkEpoch(tx.W); err != nil {
			return err
		}
		// Eviction may delete a void fire whose key this round has admitted anew.
		if err := tx.ResolveStale(r.evicted); err != nil {
			return err
		}
		r.write(tx.W)
		return cmp.Or(tx.QueueDueJobs(r.comingDue), tx.EndTriggers(r.finished), tx.AddBatchCounts(r.tallies), r.handOver(tx.W))
	})
	return err
}

func (r *round) write(w table.Writer) {
	store.Leases.Replace(w, &r.lease)
	for _, message := range r.letters {
		store.Inbox.DeleteRow(w, message)
	}
	for pool, notes := range r.forwards {
		lifecycle.SendToInbox(w, pool, store.PoolDelta{Tenants: notes})
	}
	for _, m := range r.touched {
		store.Counters.Put(w, &m.counter)
	}
	for _, e := range r.removed {
		store.QueueEntries.DeleteRow(w, e)
	}
	for _, e := range r.added {
		store.QueueEntries.Put(w, e)
	}
	for _, f := range r.fires {
		store.Fires.Put(w, f)
	}
	for _, s := range r.granted {
		store.Slots.Put(w, s)
	}
	for _, s := range r.skips {
		store.SkippedRanges.Put(w, s)
	}
	for _, missed := range r.arrears {
		store.Backlog.Put(w, missed)
		store.MaintenanceItems.Put(w, &store.MaintenanceItem{Pool: r.name, Tenant: missed.Tenant, Kind: store.MakeCatchUpFires})
	}
}

// handOver lets go of drained tenants that are being deleted or have been moved.
// A moved tenant's lines stay as they are, and its counter goes to the new pool.
func (r *round) handOver(w table.Writer) error {
	var moving []*member
	var keys []table.Key
	for _, m := range r.leaving {
		store.Counters.DeleteRow(w, &m.counter)
		if !m.tenant.Deleting {
			moving, keys = append(moving, m), append(keys, table.Key{m.tenant.Name})
		}
	}
	tenants, err := store.Tenants.GetMany(w, keys)
	if err != nil {
		return err
	}
	for i, tenant := range tenants {
		if tenant == nil || tenant.Deleting || tenant.Pool == r.name {
			return errors.New("a tenant changed while it was being handed over")
		}
		tenant.DispatchPool = tenant.Pool
		store.Tenants.Replace(w, tenant)
		counter := moving[i].counter
		counter.Pool, counter.Service = tenant.Pool, [fire.Lanes]float64{}
		store.Counters.Put(w, &counter)
		lifecycle.SendToInbox(w, tenant.Pool, store.PoolDelta{Tenants: []*store.TenantDelta{{Tenant: tenant.Name, Changed: true}}})
	}
	return nil
}
