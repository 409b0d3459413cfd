package lifecycle

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// StaleEntry is an entry that the dispatcher took from its queue as stale, and
// what it knows of the cause.
type StaleEntry struct {
	*store.QueueEntry
	// DelayedByPool is set if the pool held the tenant's queue up, and neither an
	// outage nor the tenant's own limits did.
	DelayedByPool bool
	// CatchUpFull is set if the tenant's catch-up lane is at its waiting quota.
	CatchUpFull bool
}

// ResolveStale settles stale fires. A retry is truncated. A first attempt is late, and
// its trigger's catch-up policy decides whether it still runs: in the catch-up
// lane or, if only the pool held it up, in its own.
func (tx *Tx) ResolveStale(evictions []StaleEntry) error {
	fires, err := tx.loadFires(fireIDs(evictions))
	if err != nil {
		return err
	}
	for i, f := range fires {
		if holds(f, evictions[i].QueueVersion) {
			if err := tx.evict(f, tx.fireContext(f), evictions[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *Tx) evict(f *store.Fire, s FireContext, e StaleEntry) error {
	if dismissed, err := tx.dismiss(f, s); dismissed {
		return err
	}
	if f.Spent > 0 {
		return tx.finish(f, fire.Failed, fire.Truncated)
	}
	if s.pausedFor(f) {
		return tx.park(f, pauseGate(f.Trigger), fire.Paused)
	}
	policy := s.Trigger.CatchUp
	latestOnly := policy.Policy == schedule.PolicyLatest
	keptUntil := f.Instant.Add(cmp.Or(policy.Window.Std(), schedule.DefaultWindow))
	switch {
	case policy.Policy == schedule.PolicyNone:
		return tx.finish(f, fire.Skipped, fire.CatchUpPolicy)
	case !tx.Now.Before(keptUntil):
		return tx.finish(f, fire.Skipped, fire.CatchUpWindow)
	// A fire that comes from a gate was held by its own overlap rule or key.
	case !e.CatchUpFull && (!e.DelayedByPool || f.WokenByGate != ""):
		return tx.catchUp(f, latestOnly)
	}
	if replacedAt := f.Cutoff.Add(tx.rules.Grace); latestOnly && s.nextCameDue(f) && replacedAt.Before(keptUntil) {
		if !tx.Now.Before(replacedAt) {
			return tx.finish(f, fire.Skipped, fire.CatchUpPolicy)
		}
		keptUntil = replacedAt
	}
	f.KeptOnTimeUntil = keptUntil
	tx.enqueue(f, "")
	return nil
}

// nextCameDue reports whether the instant after a fire's own came due before
// its trigger's schedule last changed.
func (s FireContext) nextCameDue(f *store.Fire) bool {
	return s.Trigger.Generation == f.Generation || f.Cutoff.Before(time.Unix(0, s.Trigger.Generation))
}
