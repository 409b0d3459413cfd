package lifecycle

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Author says who made a change, and why.
type Author struct{ Actor, Why string }

// SaveTrigger creates a trigger, when before is nil, or replaces it. It fills
// in the bookkeeping fields of t, from Version on. The caller stores its targets.
//
// Only a new schedule, a pause or a resume begins a new schedule version. Any other edit
// leaves admitted and upcoming instants exactly as they were.
func (tx *Tx) SaveTrigger(tenant *store.Tenant, before, t *store.Trigger, by Author) error {
	if before != nil && before.HasOnFailure && !t.HasOnFailure {
		store.DeleteTarget(tx.W, t, true)
	}
	t.Version, t.Created, t.Updated = tx.Now.UnixMicro(), tx.Now, tx.Now
	if before == nil {
		return tx.beginScheduleVersion(tenant, nil, t, store.Created, by)
	}
	t.Version, t.Created, t.BacklogDiscardedThrough = before.Version+1, before.Created, span.Later(t.BacklogDiscardedThrough, before.BacklogDiscardedThrough)
	t.Generation, t.FirstGeneration, t.Active, t.Ended = before.Generation, before.FirstGeneration, before.Active, before.Ended
	switch {
	case t.Paused && !before.Paused:
		return tx.beginScheduleVersion(tenant, before, t, store.Paused, by)
	case !t.Paused && before.Paused:
		tx.requestMaintenance(t.Tenant, store.RequeueResumed, t.Name)
		return tx.beginScheduleVersion(tenant, before, t, store.Resumed, by)
	case !t.Schedule.Equal(before.Schedule):
		return tx.beginScheduleVersion(tenant, before, t, store.Edited, by)
	}
	key := scheduleVersionKey{owned{t.Tenant, t.Name}, t.Generation}
	scheduleVersion, err := tx.scheduleVersions.get(key)
	if scheduleVersion != nil {
		scheduleVersion.CatchUp, scheduleVersion.Armable = t.CatchUp, armable(t)
		tx.scheduleVersions.put(key, scheduleVersion)
	}
	tx.triggers.put(key.owned, t)
	return err
}

func armable(t *store.Trigger) bool { return !t.Overlap.Exclusive() && t.Work.Concurrency == nil }

func (tx *Tx) beginScheduleVersion(tenant *store.Tenant, before, t *store.Trigger, cause store.VersionCause, by Author) error {
	instants, err := t.Instants()
	if err != nil {
		return err
	}
	ending := fire.Edited
	if t.Paused {
		ending = fire.Paused
	}
	previous, err := tx.closeScheduleVersion(t, before != nil, ending, by)
	if err != nil {
		return err
	}
	since := tx.Now
	if previous != nil {
		since = span.Later(since, previous.Until) // clocks differ, but schedule versions must not overlap
		t.Generation = max(t.Generation, previous.Generation)
	}
	first, active := instants.Next(since)
	t.Active, t.Generation = active, max(t.Generation+1, tx.Now.UnixNano())
	if err := tx.recount(tenant, before, t); err != nil {
		return err
	}
	if !active {
		if err := tx.orderTrims(tenant); err != nil {
			return err
		}
	}
	if before == nil {
		t.FirstGeneration = t.Generation
	}
	key := owned{t.Tenant, t.Name}
	tx.triggers.put(key, t)
	tx.scheduleVersions.put(scheduleVersionKey{key, t.Generation}, &store.ScheduleVersion{
		Tenant: t.Tenant, Trigger: t.Name, Generation: t.Generation,
		Schedule: t.Schedule, CatchUp: t.CatchUp, TriggerCreated: t.Created, Paused: t.Paused,
		Armable: armable(t), HasPredecessor: previous != nil, Since: since, Cause: cause, Actor: by.Actor, Why: by.Why,
	})
	if active && !t.Paused {
		n := tx.delta(t.Tenant)
		n.Add = append(n.Add, UpcomingEntry(t.Tenant, t.Name, t.Generation, instants, first))
	}
	return nil
}

// UpcomingEntry is the place of a schedule version's next instant in its tenant's Upcoming line.
func UpcomingEntry(tenant, trigger string, generation int64, s *schedule.Schedule, instant time.Time) *store.QueueEntry {
	return &store.QueueEntry{
		Tenant: tenant, Queue: store.Upcoming, ReadyAt: s.Due(instant), Trigger: trigger, Instant: instant, QueueVersion: generation,
	}
}

// PreloadScheduleVersions reads at once the schedule versions that saving or deleting stored triggers,
// and saving new ones, would each read in turn.
func (tx *Tx) PreloadScheduleVersions(stored, created []*store.Trigger) error {
	var open []scheduleVersionKey
	for _, t := range stored {
		open = append(open, scheduleVersionKey{owned{t.Tenant, t.Name}, t.Generation})
	}
	var ranges []table.Range
	for _, t := range created {
		key := owned{t.Tenant, t.Name}
		if _, read := tx.inherited[key]; !read {
			tx.inherited[key], ranges = nil, append(ranges, table.Range{Prefix: key.key(), Limit: 1})
		}
	}
	if err := tx.scheduleVersions.load(open...); err != nil || len(ranges) == 0 {
		return err
	}
	each, err := store.ScheduleVersions.ScanEach(store.SkipDamaged(tx.W), ranges)
	for _, last := range slices.Concat(each...) {
		tx.inherited[owned{last.Tenant, last.Trigger}] = last
	}
	return err
}

// closeScheduleVersion ends the trigger's open schedule version and returns it. For a new trigger it
// returns the last schedule version of a deleted one of the same name, if there was one.
func (tx *Tx) closeScheduleVersion(t *store.Trigger, exists bool, ending fire.Reason, by Author) (*store.ScheduleVersion, error) {
	if !exists {
		err := tx.PreloadScheduleVersions(nil, []*store.Trigger{t})
		return tx.inherited[owned{t.Tenant, t.Name}], err
	}
	key := scheduleVersionKey{owned{t.Tenant, t.Name}, t.Generation}
	scheduleVersion, err := tx.scheduleVersions.get(key)
	if scheduleVersion == nil {
		return nil, err
	}
	scheduleVersion.Until, scheduleVersion.EndReason, scheduleVersion.EndedBy, scheduleVersion.Expires = span.Later(tx.Now, scheduleVersion.Since), ending, by.Actor, tx.Expiry()
	tx.scheduleVersions.put(key, scheduleVersion)
	// Admission would drop the schedule version's next instant on reaching it, but that
	// may be a year away.
	if instants, err := scheduleVersion.Instants(); err == nil && !scheduleVersion.Paused {
		if next, ok := instants.Next(scheduleVersion.Until); ok {
			n := tx.delta(t.Tenant)
			n.Withdraw = append(n.Withdraw, UpcomingEntry(t.Tenant, t.Name, t.Generation, instants, next))
		}
	}
	return scheduleVersion, nil
}

// DeleteTrigger removes a trigger and cancels its waiting fires. Its history stays.
func (tx *Tx) DeleteTrigger(tenant *store.Tenant, t *store.Trigger, by Author) error {
	tx.RequestPurge(t.Tenant)
	return tx.DeleteIdleTrigger(tenant, t, by)
}

// DeleteIdleTrigger is DeleteTrigger for one that is known to have no waiting fires.
func (tx *Tx) DeleteIdleTrigger(tenant *store.Tenant, t *store.Trigger, by Author) error {
	if _, err := tx.closeScheduleVersion(t, true, fire.Deleted, by); err != nil {
		return err
	}
	key := owned{t.Tenant, t.Name}
	tx.triggers.delete(key)
	tx.latests.delete(key)
	store.DeleteTarget(tx.W, t, false)
	store.DeleteTarget(tx.W, t, true)
	return tx.recount(tenant, t, nil)
}
