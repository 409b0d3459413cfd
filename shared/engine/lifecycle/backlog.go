package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// catchUp moves a missed fire to the catch-up lane. With latestOnly, only the
// newer of it and the trigger's last catch-up fire goes on waiting.
func (c *Change) catchUp(f *store.Fire, latestOnly bool) error {
	if err := c.passOnWake(f); err != nil {
		return err
	}
	f.Class, f.Queue, f.Budget = fire.CatchUp, fire.CatchUpQueue, fire.Budget{}
	if latestOnly {
		key := owned{f.Tenant, f.Trigger}
		latest, err := c.latests.get(key)
		if err != nil {
			return err
		}
		if latest != nil && latest.Instant.After(f.Instant) {
			return c.finish(f, fire.Skipped, fire.CatchUpPolicy)
		}
		if latest != nil {
			if err := c.supersede(fire.ID{Tenant: f.Tenant, Trigger: f.Trigger, Instant: latest.Instant}); err != nil {
				return err
			}
		}
		c.latests.put(key, &store.Latest{Tenant: f.Tenant, Trigger: f.Trigger, Instant: f.Instant})
	}
	c.enqueue(f, "")
	return nil
}

func (c *Change) supersede(id fire.ID) error {
	f, err := c.fires.get(id)
	if f == nil || f.State != fire.Waiting || f.Attempts > 0 {
		return err
	}
	c.withdraw(f)
	return c.finish(f, fire.Skipped, fire.CatchUpPolicy)
}

// CatchUp turns up to limit missed instants into catch-up fires, oldest first.
// ranges must be of one tenant, and read in this transaction. Those of a paused
// trigger wait.
// With a limit of 0 it only drops what has been deleted or discarded.
func (c *Change) CatchUp(ranges []*store.Arrears, limit int) error {
	probes := make([]*store.Fire, len(ranges))
	for i, a := range ranges {
		probes[i] = &store.Fire{
			ID:    fire.ID{Tenant: a.Tenant, Trigger: a.Trigger},
			Class: fire.CatchUp, Generation: a.Generation, Asked: c.Now.Add(time.Hour),
		}
	}
	if err := c.loadSettings(probes...); err != nil {
		return err
	}
	var made []*store.Fire
	var latestOnly []bool
	for i, a := range ranges {
		instants, err := a.Instants()
		rest := *a
		switch s := c.setting(probes[i]); {
		case err != nil:
			c.skip(&rest, nil, rest.Last, fire.Unreadable)
		case s.doom(probes[i]) != "":
			c.skip(&rest, nil, rest.Last, s.doom(probes[i]))
		default:
			if last, ok := instants.LastDue(s.discarded(fire.CatchUp)); ok && !last.Before(rest.First) {
				c.skip(&rest, instants, last, fire.Discarded)
			}
			// Ranges share the limit, so that all of them advance together.
			share := (limit - len(made) + len(ranges) - i - 1) / (len(ranges) - i)
			for ; share > 0 && rest.Count > 0 && !s.Trigger.Paused; share-- {
				id := fire.ID{Tenant: a.Tenant, Trigger: a.Trigger, Instant: rest.First}
				made = append(made, ScheduledFire(id, a.Generation, instants.Due(id.Instant), time.Time{}))
				latestOnly = append(latestOnly, a.LatestOnly)
				rest.First, _ = instants.Next(rest.First)
				rest.Count--
			}
		}
		c.shorten(a, &rest)
	}
	return c.queueMissed(made, latestOnly)
}

func (c *Change) queueMissed(made []*store.Fire, latestOnly []bool) error {
	ids := make([]fire.ID, len(made))
	for i, f := range made {
		ids[i] = f.ID
	}
	if err := c.fires.load(ids...); err != nil {
		return err
	}
	for i, f := range made {
		// An earlier stint may have run this very instant while it was being edited.
		if old := c.fires.known[f.ID]; old == nil || old.Untouched() {
			if err := c.catchUp(f, latestOnly[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// skip records the start of a range, through last, as never to run.
func (c *Change) skip(a *store.Arrears, instants *schedule.Schedule, last time.Time, reason fire.Reason) {
	s := &store.Skip{
		Tenant: a.Tenant, Trigger: a.Trigger, First: a.First, Last: a.Last, Count: a.Count, Reason: reason, Expires: c.Expiry(),
		Generation: a.Generation,
	}
	if last.Before(a.Last) {
		s.Last, s.Count = last, instants.Count(a.First, last)
		a.First, _ = instants.Next(last)
	}
	a.Count -= s.Count
	store.Skips.Put(c.W, s)
}

func (c *Change) shorten(a, rest *store.Arrears) {
	if rest.Count == a.Count {
		return
	}
	store.Backlog.DeleteRow(c.W, a)
	if rest.Count > 0 {
		store.Backlog.Put(c.W, rest)
	}
	c.note(a.Tenant).Backlog -= a.Count - rest.Count
}
