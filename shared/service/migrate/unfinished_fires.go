package migrate

import (
	"cmp"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Unfinished fires are found by their places, which spares a pass over history.
var (
	convertUnreadFires = eachPage("convert the fires in the inbox", store.Inbox, 16, func(tx *transaction, letters []*store.InboxMessage) error {
		var entries []*store.QueueEntry
		for _, message := range letters {
			for _, delta := range message.Delta.Tenants {
				entries = append(entries, delta.Add...)
			}
		}
		return convertQueued(tx, entries)
	})
	convertQueuedFires = eachPage("convert the fires in queues", store.QueueEntries, pageRows, convertQueued)

	convertParkedFires = eachPage("convert the parked fires", store.ParkedFires, pageRows, func(tx *transaction, rows []*store.ParkedFire) error {
		_, err := recallFailures(tx, rows, (*store.ParkedFire).FireID)
		return err
	})
	convertRunningFires = eachPage("convert the running fires", store.Slots, pageRows, func(tx *transaction, rows []*store.Slot) error {
		_, err := recallFailures(tx, rows, (*store.Slot).FireID)
		return err
	})
)

// convertQueued also moves the jobs whose time has not come to the Later line.
func convertQueued(tx *transaction, entries []*store.QueueEntry) error {
	entries = slices.DeleteFunc(entries, func(e *store.QueueEntry) bool { return !e.Queue.IsRunQueue() })
	fires, err := recallFailures(tx, entries, (*store.QueueEntry).FireID)
	if err != nil {
		return err
	}
	early := map[string][]*store.QueueEntry{} // by tenant
	for i, f := range fires {
		if f != nil && f.Origin == fire.FromJob && f.Due.After(tx.now) {
			early[f.Tenant] = append(early[f.Tenant], entries[i])
		}
	}
	for name, entries := range early {
		tenant, err := store.Tenants.Get(store.SkipDamaged(tx), name)
		if err != nil {
			return err
		}
		if tenant == nil || tenant.Deleting {
			continue
		}
		if err := postpone(tx.store.Begin(tx, tenant.DispatchPool), entries); err != nil {
			return err
		}
	}
	return nil
}

func postpone(tx *lifecycle.Tx, entries []*store.QueueEntry) error {
	moved, err := tx.MoveJobsToLater(entries)
	if err != nil {
		return err
	}
	lists := map[string]*store.LaterList{} // by batch
	for _, f := range moved {
		if lists[f.Batch] == nil {
			stored, err := store.LaterLists.Get(tx.W, f.Tenant, f.Batch)
			if err != nil {
				return err
			}
			lists[f.Batch] = cmp.Or(stored, &store.LaterList{Tenant: f.Tenant, Batch: f.Batch})
		}
		tx.AddToLaterList(lists[f.Batch], f.ID)
	}
	var keys []table.Key
	for _, list := range lists {
		store.LaterLists.Put(tx.W, list)
		keys = append(keys, table.Key{list.Tenant, list.Batch})
	}
	batches, err := store.Batches.GetMany(store.SkipDamaged(tx.W), keys)
	if err != nil {
		return err
	}
	for _, b := range batches {
		if b != nil && b.Cancelled {
			tx.CancelBatch(b) // a purge alone does not reach far into the Later line
		}
	}
	_, err = tx.Finish()
	return err
}

// failedFor gives the reason that an attempt's outcome stood for. A retry that
// was truncated cannot be told from the last that was allowed.
var failedFor = map[fire.Outcome]fire.Reason{fire.Permanent: fire.Rejected, fire.Forbidden: fire.TargetRefused, fire.Lost: fire.OutcomesLost}

// recallFailures gives each fire that is being redriven the failure that a cancel
// restores. It returns a fire or nil for each row.
func recallFailures[R any](tx *transaction, rows []*R, id func(*R) fire.ID) ([]*store.Fire, error) {
	keys := make([]table.Key, len(rows))
	for i, row := range rows {
		keys[i] = store.FireKey(id(row))
	}
	fires, err := store.Fires.GetMany(store.SkipDamaged(tx), keys)
	if err != nil {
		return nil, err
	}
	var redriven []*store.Fire
	keys = nil
	for _, f := range fires {
		if f != nil && !f.State.Finished() && f.Class == fire.Backfill && f.Attempts > f.Tries && !f.Redriven() {
			redriven, keys = append(redriven, f), append(keys, append(store.FireKey(f.ID), f.Attempts-f.Tries))
		}
	}
	attempts, err := store.Attempts.GetMany(store.SkipDamaged(tx), keys)
	for i, a := range attempts {
		f, a := redriven[i], cmp.Or(a, &store.Attempt{Status: redriven[i].Status})
		f.FailedReason, f.FailedStatus = cmp.Or(failedFor[a.Outcome], fire.Exhausted), a.Status
		store.Fires.Replace(tx, f)
	}
	return fires, err
}
