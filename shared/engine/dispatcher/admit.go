package dispatcher

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// admit takes the next turns. It turns instants into fires or, if they were
// missed, into backlog, and has jobs whose time is near put in their queue.
func (r *round) admit(snapshot table.Reader) error {
	var entries []*store.QueueEntry
	var keys []table.Key
	for _, e := range r.takeTurns() {
		if e.Queue == store.Later {
			r.comingDue = append(r.comingDue, e)
		} else {
			entries, keys = append(entries, e), append(keys, table.Key{e.Tenant, e.Trigger, e.QueueVersion})
		}
	}
	if len(entries) == 0 {
		return nil
	}
	scheduleVersions, err := store.ScheduleVersions.GetMany(store.SkipDamaged(snapshot), keys)
	if err != nil {
		return err
	}
	earlier, err := r.readEarlierFires(snapshot, entries, scheduleVersions)
	if err != nil {
		return err
	}
	r.fires = make(map[*store.QueueEntry]*store.Fire, len(entries))
	for i, e := range entries {
		m, watched := r.members[e.Tenant], earlier[watchedID(e)]
		pilingUp := watched != nil && watched.State == fire.Waiting && watched.Due.Before(r.now)
		a, err := r.admission(e, scheduleVersions[i], m.stall(pilingUp))
		if err != nil {
			slog.Error("trigger stopped: pause and resume it to start it again", "tenant", e.Tenant, "trigger", e.Trigger, "error", err)
			continue
		}
		if old := earlier[e.FireID()]; a.fire != nil && (old == nil || old.Untouched()) {
			entry := r.Store.EntryFor(a.fire)
			entry.Armable = scheduleVersions[i].Armable
			r.fires[entry] = a.fire
			r.add(m, entry)
		}
		if e.Queue == store.Stalled {
			m.counter.HeldByQuotaAt = r.now
		}
		if a.arrears != nil {
			r.arrears = append(r.arrears, a.arrears)
			m.counter.Backlog += a.arrears.Count
		}
		r.skips = append(r.skips, a.skips...)
		if a.next != nil {
			r.add(m, a.next)
		} else if scheduleVersions[i].Until.IsZero() {
			r.finished = append(r.finished, scheduleVersions[i])
		}
	}
	return nil
}

// stall says how long the waiting quota keeps a trigger's instant out.
type stall int

const (
	notStalled stall = iota
	untilMissed
	// untilRoom leaves missed instants to be recorded together, as after an outage.
	// A range for each would let a long stall grow the backlog without bound.
	untilRoom
)

func (m *member) stall(pilingUp bool) stall {
	switch {
	case !pilingUp || m.room(fire.OnTimeLane) > 0:
		return notStalled
	case m.counter.Backlog < int64(m.tenant.MaxWaiting):
		return untilMissed
	default:
		return untilRoom
	}
}

func watchedID(e *store.QueueEntry) fire.ID {
	return fire.ID{Tenant: e.Tenant, Trigger: e.Trigger, Instant: e.EarlierInstant}
}

// readEarlierFires reads two kinds of fire. One is what a trigger's earlier schedule version
// admitted ahead of the edit that ended it, which only a schedule version's first instants
// can meet. The other is the watched fire, of a tenant near its waiting quota.
func (r *round) readEarlierFires(snapshot table.Reader, entries []*store.QueueEntry, scheduleVersions []*store.ScheduleVersion) (map[fire.ID]*store.Fire, error) {
	var keys []table.Key
	for i, e := range entries {
		if s := scheduleVersions[i]; s != nil && s.HasPredecessor && e.Instant.Sub(s.Since) <= r.Timing.AdmitAhead+lifecycle.ClockSkew {
			keys = append(keys, store.FireKey(e.FireID()))
		}
		if !e.EarlierInstant.IsZero() && r.members[e.Tenant].room(fire.OnTimeLane) < int64(len(entries)) {
			keys = append(keys, store.FireKey(watchedID(e)))
		}
	}
	fires, err := store.Fires.GetMany(store.SkipDamaged(snapshot), keys)
	found := map[fire.ID]*store.Fire{}
	for _, f := range fires {
		if f != nil {
			found[f.ID] = f
		}
	}
	return found, err
}

// admitted is what becomes of one upcoming entry. Any part may be missing.
type admitted struct {
	fire    *store.Fire
	arrears *store.MissedRange
	skips   []*store.SkippedRange
	next    *store.QueueEntry
}

// admission decides for the instant that e names. A fault in one trigger's stored
// schedule, a panic included, is an error for that trigger alone.
func (r *round) admission(e *store.QueueEntry, s *store.ScheduleVersion, stall stall) (a admitted, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	if s == nil {
		return a, fmt.Errorf("stint %d is missing or unreadable", e.QueueVersion)
	}
	instants, err := s.Instants()
	if err != nil || s.EndedBefore(e.Instant) {
		return a, err
	}
	now, rules := r.now, r.Store.Rules
	due, last, watched := instants.Due(e.Instant), e.Instant, e.EarlierInstant
	switch {
	// An instant that was not yet due when its schedule version ended is cancelled at the
	// claim, however late that is, rather than caught up.
	case now.Sub(due) > rules.Grace && !s.EndedBefore(due) && (stall != untilRoom || !s.Until.IsZero()):
		// After an outage the schedule goes on from the present. In a stall each instant has its grace.
		through := now
		if e.Queue == store.Stalled {
			through = now.Add(-rules.Grace)
		}
		if s.EndedBefore(through) {
			through = s.Until
		}
		last, _ = instants.LastDue(through)
		a.recordMiss(s, instants.Miss(e.Instant, last, s.CatchUp, now), now.Add(rules.Retention))
	case stall != notStalled && !s.EndedBefore(due):
		stalled := *e
		stalled.Queue, stalled.ReadyAt = store.Stalled, nextLook(due, now, rules.Grace).Add(r.Timing.AdmitAhead)
		return admitted{next: &stalled}, nil
	default:
		a.fire = lifecycle.ScheduledFire(e.FireID(), s.Generation, due, time.Time{})
		// A fire stays watched until it is due. Otherwise a trigger with several
		// instants within AdmitAhead would never be seen to pile up.
		if watched.IsZero() || instants.Due(watched).Before(now) {
			watched = e.Instant
		}
	}
	if next, ok := instants.Next(last); ok {
		following := lifecycle.UpcomingEntry(s.Tenant, s.Trigger, s.Generation, instants, next)
		if following.EarlierInstant = watched; a.fire != nil {
			a.fire.Cutoff = following.ReadyAt
		}
		if !s.EndedBefore(next) {
			a.next = following
		}
	}
	return a, nil
}

// nextLook is when a stalled instant is tried again: less often as it gets later.
func nextLook(due, now time.Time, grace time.Duration) time.Time {
	return now.Add(max(min(now.Sub(due), grace/6), time.Second))
}

func (a *admitted) recordMiss(s *store.ScheduleVersion, missed schedule.Missed, expires time.Time) {
	skip := func(run schedule.Run, reason fire.Reason) {
		if run.Count > 0 {
			a.skips = append(a.skips, &store.SkippedRange{
				Tenant: s.Tenant, Trigger: s.Trigger, First: run.First, Last: run.Last, Count: run.Count, Reason: reason, Expires: expires,
				Generation: s.Generation,
			})
		}
	}
	skip(missed.OutsideWindow, fire.CatchUpWindow)
	skip(missed.ByPolicy, fire.CatchUpPolicy)
	if kept := missed.Kept; kept.Count > 0 {
		a.arrears = &store.MissedRange{
			Tenant: s.Tenant, Trigger: s.Trigger, First: kept.First, Last: kept.Last, Count: kept.Count,
			Generation: s.Generation, Schedule: s.Schedule, TriggerCreated: s.TriggerCreated, LatestOnly: s.CatchUp.Policy == schedule.PolicyLatest,
		}
	}
}
