package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// StartBatch stores a backfill or a redrive, with its Total counted, and has
// its fires made as the backfill lane drains.
func (tx *Tx) StartBatch(b *store.Batch) {
	tx.batches.put(owned{b.Tenant, b.ID}, b)
	tx.requestMaintenance(b.Tenant, store.MakeBatchFires, b.ID)
}

// AddToLaterList adds a job to a list, which the caller must then store.
func (tx *Tx) AddToLaterList(list *store.LaterList, job fire.ID) {
	list.Fires, list.Expires = append(list.Fires, job), span.Later(list.Expires, job.Instant.Add(tx.rules.Retention))
}

// CancelBatch stops a batch. Its running fires are asked to stop, as by Cancel.
func (tx *Tx) CancelBatch(b *store.Batch) {
	b.Cancelled = true
	tx.batches.put(owned{b.Tenant, b.ID}, b)
	if b.Kind != store.JobBatch {
		tx.DropUnmadeFires(b)
	} else if !b.AllDue {
		tx.requestMaintenance(b.Tenant, store.CancelLaterJobs, b.ID)
	}
	tx.RequestPurge(b.Tenant)
}

// DropUnmadeFires ends the making of a batch's fires.
func (tx *Tx) DropUnmadeFires(b *store.Batch) {
	b.Dropped = b.Total - b.Made
	tx.batches.put(owned{b.Tenant, b.ID}, b)
	tx.tally(b.Tenant, b.ID)
}

// MustCancelBatch reports whether a delete, a discard or a cancel has doomed every
// fire that a backfill or redrive has yet to make.
func (tx *Tx) MustCancelBatch(b *store.Batch) (bool, error) {
	if b.Kind == store.BackfillBatch {
		probe := backfillFire(b, b.From)
		err := tx.loadFireContexts(probe)
		return tx.fireContext(probe).cancelReason(probe) != "", err
	}
	pool, err := tx.pools.get(name(tx.pool))
	if err != nil {
		return false, err
	}
	tenant, err := tx.tenants.get(name(b.Tenant))
	return b.Cancelled || tenant == nil || !b.Created.After(FireContext{Pool: pool, Tenant: tenant}.discarded(fire.Backfill)), err
}

func backfillFire(b *store.Batch, instant time.Time) *store.Fire {
	id := fire.ID{Tenant: b.Tenant, Trigger: b.Trigger, Instant: instant, Tag: "backfill-" + b.ID}
	f := requested(id, fire.Backfill, fire.FromBackfill, b.Created)
	f.Queue, f.Batch, f.Generation = fire.BackfillQueue, b.ID, b.Generation
	return f
}

// MakeBackfillFires makes a batch's fires for the given instants.
func (tx *Tx) MakeBackfillFires(b *store.Batch, instants []time.Time) {
	for _, instant := range instants {
		tx.enqueue(backfillFire(b, instant), "")
	}
	b.Made += int64(len(instants))
	tx.batches.put(owned{b.Tenant, b.ID}, b)
}

// Redrive queues those of the named fires that are still failed, in the
// backfill lane, with the same keys and a fresh budget. It leaves out any whose
// trigger or job is gone.
func (tx *Tx) Redrive(b *store.Batch, ids []fire.ID) error {
	fires, err := tx.loadFires(ids)
	if err != nil {
		return err
	}
	for _, f := range fires {
		if f == nil || f.State != fire.Failed || f.Finished.After(b.Created) || b.Made == b.Total ||
			tx.fireContext(f).cancelReason(f) == fire.Deleted {
			continue
		}
		f.FailedReason, f.FailedStatus = f.Reason, f.Status
		f.Class, f.Queue, f.Batch, f.RequestedAt, f.ReadyAt = fire.Backfill, fire.BackfillQueue, b.ID, b.Created, b.Created
		f.RetryBudget, f.CancelAsked, f.Finished, f.Expires = store.RetryBudget{}, false, time.Time{}, time.Time{}
		tx.enqueue(f, "")
		store.Failures.Delete(tx.W, store.FireKey(f.ID)...)
		if f.Trigger == "" {
			if err := tx.expireJob(f, time.Time{}); err != nil {
				return err
			}
		}
		b.Made++
	}
	tx.batches.put(owned{b.Tenant, b.ID}, b)
	return nil
}

// AddBatchCounts adds to batches' tallies, and starts the retention of those that
// are over. Only the dispatcher calls it.
func (tx *Tx) AddBatchCounts(additions []*store.BatchCount) error {
	keys := make([]owned, len(additions))
	for i, t := range additions {
		keys[i] = owned{t.Tenant, t.Batch}
	}
	tallies := newRows(tx.W, store.BatchCounts, owned.key)
	if err := tallies.load(keys...); err != nil {
		return err
	}
	if err := tx.batches.load(keys...); err != nil {
		return err
	}
	for i, key := range keys {
		sum := *additions[i]
		if t := tallies.known[key]; t != nil {
			sum.Succeeded, sum.Failed, sum.Cancelled = sum.Succeeded+t.Succeeded, sum.Failed+t.Failed, sum.Cancelled+t.Cancelled
		}
		b := tx.batches.known[key]
		if b == nil {
			continue
		}
		if sum.Finished()+b.Dropped >= b.Total {
			b.Expires, sum.Expires = tx.Expiry(), tx.Expiry()
			tx.batches.put(key, b)
		}
		tallies.put(key, &sum)
	}
	return nil
}
