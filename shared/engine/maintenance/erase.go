package maintenance

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/usage"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// eraser deletes a page of a tenant's rows from one table, and returns how many.
type eraser func(t *turn) (erased int, last bool, err error)

// erasers has one stage for each table that holds rows of a tenant. Large rows
// come in pages of a few MiB.
var erasers = []eraser{
	eraseReclaimed, // first, since a worker's report writes rows
	inPagesOf(16, store.LaterLists), byTenant(store.EndedTriggers),
	byTenant(store.APIKeys), byTenant(store.QueueEntries), byTenant(store.ParkedFires), byTenant(store.Gates), byTenant(store.RateWindows),
	byTenant(store.Backlog), byTenant(store.LatestCatchUps), byTenant(store.Triggers), byTenant(store.ScheduleVersions),
	inPagesOf(4, store.Targets), inPagesOf(64, store.Jobs),
	inPagesOf(16, store.Outlines), inPagesOf(16, store.AuditDetails),
	byTenant(store.Batches), byTenant(store.BatchCounts), byTenant(store.IdempotentRequests),
	byTenant(store.Failures), byTenant(store.SkippedFires), byTenant(store.SkippedRanges), byTenant(store.Attempts), byTenant(store.Fires),
	byTenant(store.Histograms), eraseUses, inPagesOf(rowsPerStep, store.Audit), byTenant(store.QuotaCounts),
}

// erase deletes a tenant's rows once its dispatcher has let go of it, which it
// does when the last of its attempts has ended.
func (t *turn) erase() (progress, error) {
	if t.inPool {
		return blocked, nil
	}
	if t.item.Stage >= len(erasers) {
		namesakes, err := store.ReadErasedName(t.W, t.tenant.Name)
		namesakes.Count++
		store.ErasedNames.Put(t.W, namesakes)
		store.Tenants.DeleteRow(t.W, t.tenant)
		return finished, err
	}
	erased, last, err := erasers[t.item.Stage](t)
	t.item.Done += int64(erased)
	if last {
		t.item.Stage++
	}
	return busy, err
}

// awaitEvents blocks while the oldest marks still hold events of the tenant,
// in any pool that it may have come from. Counted after its row had gone, they
// could be taken for a namesake's.
func awaitEvents(s *sighting) error {
	pools, err := store.Pools.Scan(store.SkipDamaged(s.r), table.Range{})
	if err != nil {
		return err
	}
	var oldest []table.Range
	for _, pool := range pools {
		for shard := range store.Shards {
			oldest = append(oldest, table.Range{Prefix: table.Key{pool.Name, shard}, Limit: rowsPerStep})
		}
	}
	shards, err := store.Outbox.ScanEach(store.SkipDamaged(s.r), oldest)
	s.blocked = slices.ContainsFunc(slices.Concat(shards...), func(events *store.EventBatch) bool {
		return slices.ContainsFunc(events.Decode(), func(e fire.Event) bool { return e.Tenant == s.item.Tenant })
	})
	return err
}

// byTenant erases from a table whose key begins with the tenant. It needs no
// cursor, and so keeps none of the tenant's data in the chore.
func byTenant[R any](tab *table.Table[R]) eraser { return inPagesOf(4*rowsPerStep, tab) }

func inPagesOf[R any](limit int, tab *table.Table[R]) eraser {
	return func(t *turn) (int, bool, error) {
		page := ofTenant(t.item)
		page.Limit = t.size.Of(limit)
		rows, err := tab.Scan(store.Tolerant{Reader: t.W, Report: func(damaged *table.DecodeError) {
			for _, key := range damaged.Keys {
				tab.Delete(t.W, key...)
			}
		}}, page)
		for _, row := range rows {
			tab.DeleteRow(t.W, row)
		}
		return len(rows), len(rows) < page.Limit, err
	}
}

func eraseReclaimed(t *turn) (int, bool, error) {
	page := ofTenant(t.item)
	page.Limit = t.size.Of(rowsPerStep)
	keys, err := store.ReclaimedByTenant.Keys(t.W, page)
	for _, key := range keys {
		store.Reclaimed.Delete(t.W, key...)
	}
	return len(keys), len(keys) < page.Limit, err
}

// eraseUses deletes the tenant's hourly sums, which are keyed by pool and hour,
// from every pool.
func eraseUses(t *turn) (int, bool, error) {
	pools, err := store.Pools.Scan(store.SkipDamaged(t.W), table.Range{})
	if err != nil {
		return 0, false, err
	}
	// Rows outlive their expiry by a few days at most.
	oldest := t.Now.Add(-t.Expiry().Sub(t.Now) - 4*24*time.Hour)
	hour := t.Now.Truncate(time.Hour).Add(time.Hour)
	if len(t.item.Cursor) > 0 {
		if err := hour.UnmarshalText(t.item.Cursor); err != nil {
			return 0, false, err
		}
	}
	hours := make([]time.Time, t.size.Of(24))
	for i := range hours {
		hours[i], hour = hour, hour.Add(-time.Hour)
	}
	for _, pool := range pools {
		if err := usage.EraseTenant(t.W, pool.Name, t.tenant.Name, hours, t.Expiry().Sub(t.Now)); err != nil {
			return 0, false, err
		}
	}
	if hour.Before(oldest) || hour.Add(time.Hour).Before(t.tenant.Created) {
		t.item.Cursor = nil
		return 0, true, nil
	}
	t.item.Cursor, err = hour.MarshalText()
	return 0, false, err
}
