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
// trigger begins a stint that has it.

var toWallTime = lifecycle.Author{Actor: "fairlane upgrade", Why: "an interval of whole days now holds its wall time"}

var (
	keepElapsedStints = eachRow("keep the past instants of intervals in a zone", store.Stints, func(tx *transaction, s *store.Stint) error {
		if s.Actor != toWallTime.Actor && dropZone(&s.Schedule) {
			store.Stints.Replace(tx, s)
		}
		return nil
	})
	keepElapsedBacklog = eachRow("keep the backlog of intervals in a zone", store.Backlog, func(tx *transaction, a *store.Arrears) error {
		if dropZone(&a.Schedule) {
			store.Backlog.Replace(tx, a)
		}
		return nil
	})
	keepElapsedBackfills = eachRow("keep the backfills of intervals in a zone", store.Batches, func(tx *transaction, b *store.Batch) error {
		if dropZone(&b.Schedule) {
			store.Batches.Replace(tx, b)
		}
		return nil
	})
	holdWallTimes = eachPage("have intervals of whole days hold their wall time", store.Triggers, pageRows, beginWallTimeStints)
)

// dropZone reports whether the zone moved the instants of an interval, and if so removes it.
func dropZone(spec *schedule.Spec) bool {
	if !spec.HoldsWallTime() {
		return false
	}
	spec.TimeZone = ""
	return true
}

// beginWallTimeStints passes over a paused trigger, whose resume will begin a stint.
func beginWallTimeStints(tx *transaction, triggers []*store.Trigger) error {
	changes := map[string]*lifecycle.Change{} // by pool
	for _, t := range triggers {
		if t.Paused || !t.Active || !t.Schedule.HoldsWallTime() {
			continue
		}
		tenant, stint, err := tenantAndStint(tx, t)
		if err != nil {
			return err
		}
		if tenant == nil || tenant.Deleting || stint == nil || stint.Schedule.HoldsWallTime() {
			continue
		}
		elapsed, elapsedErr := stint.Instants()
		wall, wallErr := t.Instants()
		if elapsedErr != nil || wallErr != nil {
			continue // it fires nothing until it is edited
		}
		if changes[tenant.Home] == nil {
			changes[tenant.Home] = tx.books.Begin(tx, tenant.Home)
		}
		c := changes[tenant.Home]
		c.Now = endOfElapsed(elapsed, wall, tx.now)
		if err := c.Reschedule(tenant, t, toWallTime); err != nil {
			return err
		}
	}
	for _, c := range changes {
		if _, err := c.Seal(); err != nil {
			return err
		}
	}
	return nil
}

// tenantAndStint returns nil for a row that is missing or unreadable.
func tenantAndStint(tx *transaction, t *store.Trigger) (*store.Tenant, *store.Stint, error) {
	tenants, err := store.Readable(store.Tenants.GetMany(tx, []table.Key{{t.Tenant}}))
	if err != nil {
		return nil, nil, err
	}
	stints, err := store.Readable(store.Stints.GetMany(tx, []table.Key{{t.Tenant, t.Name, t.Generation}}))
	if err != nil {
		return nil, nil, err
	}
	return tenants[0], stints[0], nil
}

// endOfElapsed is when the old stint ends. The two schedules name each day's instant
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
