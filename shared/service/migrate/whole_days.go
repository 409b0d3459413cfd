package migrate

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Format 1 counted every `every` in elapsed time, whatever its zone. Whole days
// now hold their wall time. So the schedules that account for the past lose
// their zone, which leaves their instants as they were, and each running
// trigger begins a schedule version that has it.

var toWallTime = lifecycle.Author{Actor: "fairlane upgrade", Why: "an interval of whole days now holds its wall time"}

var (
	keepElapsedScheduleVersions = eachRow("keep the past instants of intervals in a zone", store.ScheduleVersions, func(tx *transaction, s *store.ScheduleVersion) error {
		if s.Actor != toWallTime.Actor && dropZone(&s.Schedule) {
			store.ScheduleVersions.Replace(tx, s)
		}
		return nil
	})
	keepElapsedBacklog = eachRow("keep the backlog of intervals in a zone", store.Backlog, func(tx *transaction, missed *store.MissedRange) error {
		if dropZone(&missed.Schedule) {
			store.Backlog.Replace(tx, missed)
		}
		return nil
	})
	keepElapsedBackfills = eachRow("keep the backfills of intervals in a zone", store.Batches, func(tx *transaction, b *store.Batch) error {
		if dropZone(&b.Schedule) {
			store.Batches.Replace(tx, b)
		}
		return nil
	})
	holdWallTimes = eachPage("have intervals of whole days hold their wall time", store.Triggers, pageRows, beginWallTimeScheduleVersions)
)

// dropZone reports whether the zone moved the instants of an interval, and if so removes it.
func dropZone(spec *schedule.Spec) bool {
	if !spec.HoldsWallTime() {
		return false
	}
	spec.TimeZone = ""
	return true
}

// beginWallTimeScheduleVersions passes over a paused trigger, whose resume will begin a schedule version.
func beginWallTimeScheduleVersions(tx *transaction, triggers []*store.Trigger) error {
	changes := map[string]*lifecycle.Tx{} // by pool
	for _, t := range triggers {
		if t.Paused || !t.Active || !t.Schedule.HoldsWallTime() {
			continue
		}
		tenant, scheduleVersion, err := tenantAndScheduleVersion(tx, t)
		if err != nil {
			return err
		}
		if tenant == nil || tenant.Deleting || scheduleVersion == nil || scheduleVersion.Schedule.HoldsWallTime() {
			continue
		}
		elapsed, elapsedErr := scheduleVersion.Instants()
		wall, wallErr := t.Instants()
		if elapsedErr != nil || wallErr != nil {
			continue // it fires nothing until it is edited
		}
		if changes[tenant.DispatchPool] == nil {
			changes[tenant.DispatchPool] = tx.store.Begin(tx, tenant.DispatchPool)
		}
		inPool := changes[tenant.DispatchPool]
		inPool.Now = endOfElapsed(elapsed, wall, tx.now)
		if err := inPool.Reschedule(tenant, t, toWallTime); err != nil {
			return err
		}
	}
	for _, tx := range changes {
		if _, err := tx.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// tenantAndScheduleVersion returns nil for a row that is missing or unreadable.
func tenantAndScheduleVersion(tx *transaction, t *store.Trigger) (*store.Tenant, *store.ScheduleVersion, error) {
	tenants, err := store.Tenants.GetMany(store.SkipDamaged(tx), []table.Key{{t.Tenant}})
	if err != nil {
		return nil, nil, err
	}
	scheduleVersions, err := store.ScheduleVersions.GetMany(store.SkipDamaged(tx), []table.Key{{t.Tenant, t.Name, t.Generation}})
	if err != nil {
		return nil, nil, err
	}
	return tenants[0], scheduleVersions[0], nil
}

// endOfElapsed is when the old schedule version ends. The two schedules name each day's instant
// an hour or so apart, and to end between them would run it twice, or not at all.
func endOfElapsed(elapsed, wall *schedule.Schedule, now time.Time) time.Time {
	const halfDay = 12 * time.Hour
	old, ok := elapsed.Last(now.Add(halfDay))
	if !ok {
		return now
	}
	twin, _ := wall.Unbounded().Last(old.Add(halfDay))
	if now.Before(old) && now.Before(twin) {
		return now
	}
	return slices.MaxFunc([]time.Time{now, elapsed.Due(old), twin}, time.Time.Compare)
}
