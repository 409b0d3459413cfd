package lifecycle

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// Eviction is an entry that the dispatcher took from its queue as stale, and
// what it knows of the cause.
type Eviction struct {
	*store.Entry
	// Crowded is set if the pool held the tenant's queue up, and neither an
	// outage nor the tenant's own limits did.
	Crowded bool
	// CatchUpFull is set if the tenant's catch-up lane is at its waiting quota.
	CatchUpFull bool
}

// Evict settles stale fires. A retry is truncated. A first attempt is late, and
// its trigger's catch-up policy decides whether it still runs: in the catch-up
// lane or, if only the pool held it up, in its own.
func (c *Change) Evict(evictions []Eviction) error {
	fires, err := c.loadFires(fireIDs(evictions))
	if err != nil {
		return err
	}
	for i, f := range fires {
		if holds(f, evictions[i].Ticket) {
			if err := c.evict(f, c.setting(f), evictions[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Change) evict(f *store.Fire, s Setting, e Eviction) error {
	if dismissed, err := c.dismiss(f, s); dismissed {
		return err
	}
	if f.Spent > 0 {
		return c.finish(f, fire.Failed, fire.Truncated)
	}
	if s.pausedFor(f) {
		return c.park(f, pauseGate(f.Trigger), fire.Paused)
	}
	policy := s.Trigger.CatchUp
	latestOnly := policy.Policy == schedule.PolicyLatest
	keptUntil := f.Instant.Add(cmp.Or(policy.Window.Std(), schedule.DefaultWindow))
	switch {
	case policy.Policy == schedule.PolicyNone:
		return c.finish(f, fire.Skipped, fire.CatchUpPolicy)
	case !c.Now.Before(keptUntil):
		return c.finish(f, fire.Skipped, fire.CatchUpWindow)
	// A fire that comes from a gate was held by its own overlap rule or key.
	case !e.CatchUpFull && (!e.Crowded || f.WokenBy != ""):
		return c.catchUp(f, latestOnly)
	}
	if replacedAt := f.Cutoff.Add(c.rules.Grace); latestOnly && s.nextCameDue(f) && replacedAt.Before(keptUntil) {
		if !c.Now.Before(replacedAt) {
			return c.finish(f, fire.Skipped, fire.CatchUpPolicy)
		}
		keptUntil = replacedAt
	}
	f.KeptUntil = keptUntil
	c.enqueue(f, "")
	return nil
}

// nextCameDue reports whether the instant after a fire's own came due before
// its trigger's schedule last changed.
func (s Setting) nextCameDue(f *store.Fire) bool {
	return s.Trigger.Generation == f.Generation || f.Cutoff.Before(time.Unix(0, s.Trigger.Generation))
}
