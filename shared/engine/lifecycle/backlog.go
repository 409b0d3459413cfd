package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// catchUp moves a missed fire to the catch-up lane. With latestOnly, only the
// newer of it and the trigger's last catch-up fire goes on waiting.
func (tx *Tx) catchUp(f *store.Fire, latestOnly bool) error {
	if err := tx.passOnWake(f); err != nil {
		return err
	}
	f.Class, f.Queue, f.RetryBudget = fire.CatchUp, fire.CatchUpQueue, store.RetryBudget{}
	if latestOnly {
		key := owned{f.Tenant, f.Trigger}
		latest, err := tx.latests.get(key)
		if err != nil {
			return err
		}
		if latest != nil && latest.Instant.After(f.Instant) {
			return tx.finish(f, fire.Skipped, fire.CatchUpPolicy)
		}
		if latest != nil {
			if err := tx.supersede(fire.ID{Tenant: f.Tenant, Trigger: f.Trigger, Instant: latest.Instant}); err != nil {
				return err
			}
		}
		tx.latests.put(key, &store.LatestCatchUp{Tenant: f.Tenant, Trigger: f.Trigger, Instant: f.Instant})
	}
	tx.enqueue(f, "")
	return nil
}

func (tx *Tx) supersede(id fire.ID) error {
	f, err := tx.fires.get(id)
	if f == nil || f.State != fire.Waiting || f.Attempts > 0 {
		return err
	}
	tx.withdraw(f)
	return tx.finish(f, fire.Skipped, fire.CatchUpPolicy)
}

// MakeCatchUpFires turns up to limit missed instants into catch-up fires, oldest first.
// ranges must be of one tenant, and read in this transaction. Those of a paused
// trigger wait.
// With a limit of 0 it only drops what has been deleted or discarded.
func (tx *Tx) MakeCatchUpFires(ranges []*store.MissedRange, limit int) error {
	probes := make([]*store.Fire, len(ranges))
	for i, missed := range ranges {
		probes[i] = &store.Fire{
			ID:    fire.ID{Tenant: missed.Tenant, Trigger: missed.Trigger},
			Class: fire.CatchUp, Generation: missed.Generation, RequestedAt: tx.Now.Add(time.Hour),
		}
	}
	if err := tx.loadFireContexts(probes...); err != nil {
		return err
	}
	var made []*store.Fire
	var latestOnly []bool
	for i, missed := range ranges {
		instants, err := missed.Instants()
		rest := *missed
		switch s := tx.fireContext(probes[i]); {
		case err != nil:
			tx.skip(&rest, nil, rest.Last, fire.Unreadable)
		case s.cancelReason(probes[i]) != "":
			tx.skip(&rest, nil, rest.Last, s.cancelReason(probes[i]))
		default:
			if last, ok := instants.LastDue(s.discarded(fire.CatchUp)); ok && !last.Before(rest.First) {
				tx.skip(&rest, instants, last, fire.Discarded)
			}
			// Ranges share the limit, so that all of them advance together.
			share := (limit - len(made) + len(ranges) - i - 1) / (len(ranges) - i)
			for ; share > 0 && rest.Count > 0 && !s.Trigger.Paused; share-- {
				id := fire.ID{Tenant: missed.Tenant, Trigger: missed.Trigger, Instant: rest.First}
				made = append(made, ScheduledFire(id, missed.Generation, instants.Due(id.Instant), time.Time{}))
				latestOnly = append(latestOnly, missed.LatestOnly)
				rest.First, _ = instants.Next(rest.First)
				rest.Count--
			}
		}
		tx.shorten(missed, &rest)
	}
	return tx.queueMissed(made, latestOnly)
}

func (tx *Tx) queueMissed(made []*store.Fire, latestOnly []bool) error {
	ids := make([]fire.ID, len(made))
	for i, f := range made {
		ids[i] = f.ID
	}
	if err := tx.fires.load(ids...); err != nil {
		return err
	}
	for i, f := range made {
		// An earlier schedule version may have run this very instant while it was being edited.
		if old := tx.fires.known[f.ID]; old == nil || old.Untouched() {
			if err := tx.catchUp(f, latestOnly[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// skip records the start of a range, through last, as never to run.
func (tx *Tx) skip(missed *store.MissedRange, instants *schedule.Schedule, last time.Time, reason fire.Reason) {
	s := &store.SkippedRange{
		Tenant: missed.Tenant, Trigger: missed.Trigger, First: missed.First, Last: missed.Last, Count: missed.Count, Reason: reason, Expires: tx.Expiry(),
		Generation: missed.Generation,
	}
	if last.Before(missed.Last) {
		s.Last, s.Count = last, instants.Count(missed.First, last)
		missed.First, _ = instants.Next(last)
	}
	missed.Count -= s.Count
	store.SkippedRanges.Put(tx.W, s)
}

func (tx *Tx) shorten(missed, rest *store.MissedRange) {
	if rest.Count == missed.Count {
		return
	}
	store.Backlog.DeleteRow(tx.W, missed)
	if rest.Count > 0 {
		store.Backlog.Put(tx.W, rest)
	}
	tx.delta(missed.Tenant).Backlog -= missed.Count - rest.Count
}
