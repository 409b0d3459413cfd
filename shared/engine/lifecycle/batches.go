package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// StartBatch stores a backfill or a redrive, with its Total counted, and has
// its fires made as the backfill lane drains.
func (c *Change) StartBatch(b *store.Batch) {
	c.batches.put(owned{b.Tenant, b.ID}, b)
	c.order(b.Tenant, store.BatchChore, b.ID)
}

// ListLater adds a job to a list, which the caller must then store.
func (c *Change) ListLater(list *store.LaterList, job fire.ID) {
	list.Fires, list.Expires = append(list.Fires, job), span.Later(list.Expires, job.Instant.Add(c.rules.Retention))
}

// CancelBatch stops a batch. Its running fires are asked to stop, as by Cancel.
func (c *Change) CancelBatch(b *store.Batch) {
	b.Cancelled = true
	c.batches.put(owned{b.Tenant, b.ID}, b)
	if b.Kind != store.JobBatch {
		c.DropRest(b)
	} else if !b.AllDue {
		c.order(b.Tenant, store.CancelLaterChore, b.ID)
	}
	c.Purge(b.Tenant)
}

// DropRest ends the making of a batch's fires.
func (c *Change) DropRest(b *store.Batch) {
	b.Dropped = b.Total - b.Made
	c.batches.put(owned{b.Tenant, b.ID}, b)
	c.tally(b.Tenant, b.ID)
}

// Abandoned reports whether a delete, a discard or a cancel has doomed every
// fire that a backfill or redrive has yet to make.
func (c *Change) Abandoned(b *store.Batch) (bool, error) {
	if b.Kind == store.BackfillBatch {
		probe := backfillFire(b, b.From)
		err := c.loadSettings(probe)
		return c.setting(probe).doom(probe) != "", err
	}
	pool, err := c.pools.get(name(c.pool))
	if err != nil {
		return false, err
	}
	tenant, err := c.tenants.get(name(b.Tenant))
	return b.Cancelled || tenant == nil || !b.Created.After(Setting{Pool: pool, Tenant: tenant}.discarded(fire.Backfill)), err
}

func backfillFire(b *store.Batch, instant time.Time) *store.Fire {
	id := fire.ID{Tenant: b.Tenant, Trigger: b.Trigger, Instant: instant, Tag: "backfill-" + b.ID}
	f := requested(id, fire.Backfill, fire.FromBackfill, b.Created)
	f.Queue, f.Batch, f.Generation = fire.BackfillQueue, b.ID, b.Generation
	return f
}

// Backfill makes a batch's fires for the given instants.
func (c *Change) Backfill(b *store.Batch, instants []time.Time) {
	for _, instant := range instants {
		c.enqueue(backfillFire(b, instant), "")
	}
	b.Made += int64(len(instants))
	c.batches.put(owned{b.Tenant, b.ID}, b)
}

// Redrive queues those of the named fires that are still failed, in the
// backfill lane, with the same keys and a fresh budget. It leaves out any whose
// trigger or job is gone.
func (c *Change) Redrive(b *store.Batch, ids []fire.ID) error {
	fires, err := c.loadFires(ids)
	if err != nil {
		return err
	}
	for _, f := range fires {
		if f == nil || f.State != fire.Failed || f.Finished.After(b.Created) || b.Made == b.Total ||
			c.setting(f).doom(f) == fire.Deleted {
			continue
		}
		f.FailedReason, f.FailedStatus = f.Reason, f.Status
		f.Class, f.Queue, f.Batch, f.Asked, f.ReadyAt = fire.Backfill, fire.BackfillQueue, b.ID, b.Created, b.Created
		f.Budget, f.CancelAsked, f.Finished, f.Expires = fire.Budget{}, false, time.Time{}, time.Time{}
		c.enqueue(f, "")
		store.Failures.Delete(c.W, store.FireKey(f.ID)...)
		if f.Trigger == "" {
			if err := c.expireJob(f, time.Time{}); err != nil {
				return err
			}
		}
		b.Made++
	}
	c.batches.put(owned{b.Tenant, b.ID}, b)
	return nil
}

// AddTallies adds to batches' tallies, and starts the retention of those that
// are over. Only the dispatcher calls it.
func (c *Change) AddTallies(additions []*store.Tally) error {
	keys := make([]owned, len(additions))
	for i, t := range additions {
		keys[i] = owned{t.Tenant, t.Batch}
	}
	tallies := newRows(c.W, store.Tallies, owned.key)
	if err := tallies.load(keys...); err != nil {
		return err
	}
	if err := c.batches.load(keys...); err != nil {
		return err
	}
	for i, key := range keys {
		sum := *additions[i]
		if t := tallies.known[key]; t != nil {
			sum.Succeeded, sum.Failed, sum.Cancelled = sum.Succeeded+t.Succeeded, sum.Failed+t.Failed, sum.Cancelled+t.Cancelled
		}
		b := c.batches.known[key]
		if b == nil {
			continue
		}
		if sum.Finished()+b.Dropped >= b.Total {
			b.Expires, sum.Expires = c.Expiry(), c.Expiry()
			c.batches.put(key, b)
		}
		tallies.put(key, &sum)
	}
	return nil
}
