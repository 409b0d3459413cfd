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
// Only a new schedule, a pause or a resume begins a new stint. Any other edit
// leaves admitted and upcoming instants exactly as they were.
func (c *Change) SaveTrigger(tenant *store.Tenant, before, t *store.Trigger, by Author) error {
	if before != nil && before.Notifies && !t.Notifies {
		store.DeleteTarget(c.W, t, true)
	}
	t.Version, t.Created, t.Updated = c.Now.UnixMicro(), c.Now, c.Now
	if before == nil {
		return c.beginStint(tenant, nil, t, store.Created, by)
	}
	t.Version, t.Created, t.BacklogDiscarded = before.Version+1, before.Created, span.Later(t.BacklogDiscarded, before.BacklogDiscarded)
	t.Generation, t.Born, t.Active, t.Ended = before.Generation, before.Born, before.Active, before.Ended
	switch {
	case t.Paused && !before.Paused:
		return c.beginStint(tenant, before, t, store.Paused, by)
	case !t.Paused && before.Paused:
		c.order(t.Tenant, store.ResumeChore, t.Name)
		return c.beginStint(tenant, before, t, store.Resumed, by)
	case !t.Schedule.Equal(before.Schedule):
		return c.beginStint(tenant, before, t, store.Edited, by)
	}
	key := stintKey{owned{t.Tenant, t.Name}, t.Generation}
	stint, err := c.stints.get(key)
	if stint != nil {
		stint.CatchUp, stint.Armable = t.CatchUp, armable(t)
		c.stints.put(key, stint)
	}
	c.triggers.put(key.owned, t)
	return err
}

func armable(t *store.Trigger) bool { return !t.Overlap.Exclusive() && t.Work.Concurrency == nil }

func (c *Change) beginStint(tenant *store.Tenant, before, t *store.Trigger, cause store.Cause, by Author) error {
	instants, err := t.Instants()
	if err != nil {
		return err
	}
	ending := fire.Edited
	if t.Paused {
		ending = fire.Paused
	}
	previous, err := c.closeStint(t, before != nil, ending, by)
	if err != nil {
		return err
	}
	since := c.Now
	if previous != nil {
		since = span.Later(since, previous.Until) // clocks differ, but stints must not overlap
		t.Generation = max(t.Generation, previous.Generation)
	}
	first, active := instants.Next(since)
	t.Active, t.Generation = active, max(t.Generation+1, c.Now.UnixNano())
	if err := c.recount(tenant, before, t); err != nil {
		return err
	}
	if !active {
		if err := c.orderTrims(tenant); err != nil {
			return err
		}
	}
	if before == nil {
		t.Born = t.Generation
	}
	key := owned{t.Tenant, t.Name}
	c.triggers.put(key, t)
	c.stints.put(stintKey{key, t.Generation}, &store.Stint{
		Tenant: t.Tenant, Trigger: t.Name, Generation: t.Generation,
		Schedule: t.Schedule, CatchUp: t.CatchUp, Anchor: t.Created, Paused: t.Paused,
		Armable: armable(t), Follows: previous != nil, Since: since, Cause: cause, Actor: by.Actor, Why: by.Why,
	})
	if active && !t.Paused {
		n := c.note(t.Tenant)
		n.Add = append(n.Add, UpcomingEntry(t.Tenant, t.Name, t.Generation, instants, first))
	}
	return nil
}

// UpcomingEntry is the place of a stint's next instant in its tenant's Upcoming line.
func UpcomingEntry(tenant, trigger string, generation int64, s *schedule.Schedule, instant time.Time) *store.Entry {
	return &store.Entry{
		Tenant: tenant, Line: store.Upcoming, ReadyAt: s.Due(instant), Trigger: trigger, Instant: instant, Ticket: generation,
	}
}

// ReadStints reads at once the stints that saving or deleting stored triggers,
// and saving new ones, would each read in turn.
func (c *Change) ReadStints(stored, created []*store.Trigger) error {
	var open []stintKey
	for _, t := range stored {
		open = append(open, stintKey{owned{t.Tenant, t.Name}, t.Generation})
	}
	var ranges []table.Range
	for _, t := range created {
		key := owned{t.Tenant, t.Name}
		if _, read := c.inherited[key]; !read {
			c.inherited[key], ranges = nil, append(ranges, table.Range{Prefix: key.key(), Limit: 1})
		}
	}
	if err := c.stints.load(open...); err != nil || len(ranges) == 0 {
		return err
	}
	each, err := store.Readable(store.Stints.ScanEach(c.W, ranges))
	for _, last := range slices.Concat(each...) {
		c.inherited[owned{last.Tenant, last.Trigger}] = last
	}
	return err
}

// closeStint ends the trigger's open stint and returns it. For a new trigger it
// returns the last stint of a deleted one of the same name, if there was one.
func (c *Change) closeStint(t *store.Trigger, exists bool, ending fire.Reason, by Author) (*store.Stint, error) {
	if !exists {
		err := c.ReadStints(nil, []*store.Trigger{t})
		return c.inherited[owned{t.Tenant, t.Name}], err
	}
	key := stintKey{owned{t.Tenant, t.Name}, t.Generation}
	stint, err := c.stints.get(key)
	if stint == nil {
		return nil, err
	}
	stint.Until, stint.Ending, stint.EndedBy, stint.Expires = span.Later(c.Now, stint.Since), ending, by.Actor, c.Expiry()
	c.stints.put(key, stint)
	// Admission would drop the stint's next instant on reaching it, but that
	// may be a year away.
	if instants, err := stint.Instants(); err == nil && !stint.Paused {
		if next, ok := instants.Next(stint.Until); ok {
			n := c.note(t.Tenant)
			n.Withdraw = append(n.Withdraw, UpcomingEntry(t.Tenant, t.Name, t.Generation, instants, next))
		}
	}
	return stint, nil
}

// DeleteTrigger removes a trigger and cancels its waiting fires. Its history stays.
func (c *Change) DeleteTrigger(tenant *store.Tenant, t *store.Trigger, by Author) error {
	c.Purge(t.Tenant)
	return c.RemoveTrigger(tenant, t, by)
}

// RemoveTrigger is DeleteTrigger for one that is known to have no waiting fires.
func (c *Change) RemoveTrigger(tenant *store.Tenant, t *store.Trigger, by Author) error {
	if _, err := c.closeStint(t, true, fire.Deleted, by); err != nil {
		return err
	}
	key := owned{t.Tenant, t.Name}
	c.triggers.delete(key)
	c.latests.delete(key)
	store.DeleteTarget(c.W, t, false)
	store.DeleteTarget(c.W, t, true)
	return c.recount(tenant, t, nil)
}
