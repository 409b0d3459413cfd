package dispatcher

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// clockSkew is how far apart the clocks of two functions may be.
const clockSkew = time.Minute

func (r *round) admissionHorizon() time.Time { return r.now.Add(r.Timing.AdmitAhead) }

// callTurns lines up the tenants that have an instant to admit.
func (r *round) callTurns() {
	if !r.upcoming.reached(r.now.Add(r.admitBy())) {
		return
	}
	for r.upcoming.reached(r.admissionHorizon()) {
		l := r.upcoming[0].line
		r.upcoming.place(l, false)
		l.owner.inTurns, r.turns = true, append(r.turns, l.owner)
		if l.low() {
			r.thirsty[l] = struct{}{}
		}
	}
}

// takeTurns takes the next instants to admit, by deficit round robin: at each
// of its turns a tenant earns as many as its weight.
func (r *round) takeTurns() []*store.Entry {
	var taken []*store.Entry
	var starved []*member
	defer func() { r.turns = append(r.turns, starved...) }()
	room := map[*member]int64{}
	horizon := r.admissionHorizon()
	for len(r.turns) > 0 && len(taken) < maxAdmissions {
		m := r.turns[0]
		l := m.lines[store.Upcoming]
		if _, ok := room[m]; !ok {
			room[m] = m.room(fair.OnTime)
		}
		wanted := func() bool { return room[m] > 0 && !m.tenant.Leaving() && l.length() > 0 && !l.head().After(horizon) }
		if m.credit < 1 {
			m.credit += m.tenant.Weight
		}
		for ; m.credit >= 1 && wanted() && !l.starved(); m.credit-- {
			if len(taken) == maxAdmissions {
				return taken // it goes on with this turn in the next round
			}
			taken = append(taken, r.take(l))
			room[m]--
		}
		r.turns = r.turns[1:]
		switch {
		case !wanted():
			m.inTurns, m.credit = false, 0
			r.awaitAdmission(m)
		case l.starved():
			starved = append(starved, m)
		default:
			r.turns = append(r.turns, m)
		}
		if m.inTurns && l.low() {
			r.thirsty[l] = struct{}{}
		}
	}
	return taken
}

// admit turns upcoming instants into fires or, if they were missed, into backlog.
func (r *round) admit(snapshot table.Reader) error {
	if len(r.turns) == 0 {
		return nil
	}
	entries := r.takeTurns()
	keys := make([]table.Key, len(entries))
	for i, e := range entries {
		keys[i] = table.Key{e.Tenant, e.Trigger, e.Ticket}
	}
	stints, err := store.Readable(store.Stints.GetMany(snapshot, keys))
	if err != nil {
		return err
	}
	earlier, err := earlierFires(snapshot, entries, stints, r.Timing.AdmitAhead+clockSkew)
	if err != nil {
		return err
	}
	r.fires = make(map[*store.Entry]*store.Fire, len(entries))
	for i, e := range entries {
		a, err := admission(e, stints[i], r.Books.Rules, r.now)
		if err != nil {
			slog.Error("trigger stopped: pause and resume it to start it again", "tenant", e.Tenant, "trigger", e.Trigger, "error", err)
			continue
		}
		m := r.members[e.Tenant]
		if old := earlier[e.FireID()]; a.fire != nil && (old == nil || old.Untouched()) {
			entry := r.Books.EntryFor(a.fire)
			entry.Armable = stints[i].Armable
			r.fires[entry] = a.fire
			r.add(m, entry)
		}
		if a.arrears != nil {
			r.arrears = append(r.arrears, a.arrears)
			m.counter.Backlog += a.arrears.Count
		}
		r.skips = append(r.skips, a.skips...)
		if a.next != nil {
			r.add(m, a.next)
		} else if stints[i].Until.IsZero() {
			r.finished = append(r.finished, stints[i])
		}
	}
	return nil
}

// earlierFires finds what a trigger's earlier stints admitted ahead of the edit
// that ended them. Only a stint's first instants can have such a twin.
func earlierFires(snapshot table.Reader, entries []*store.Entry, stints []*store.Stint, reach time.Duration) (map[fire.ID]*store.Fire, error) {
	var keys []table.Key
	for i, s := range stints {
		if s != nil && s.Follows && entries[i].Instant.Sub(s.Since) <= reach {
			keys = append(keys, store.FireKey(entries[i].FireID()))
		}
	}
	fires, err := store.Readable(store.Fires.GetMany(snapshot, keys))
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
	arrears *store.Arrears
	skips   []*store.Skip
	next    *store.Entry
}

// admission decides for the instant that e names. A fault in one trigger's
// stored schedule, a panic included, is an error for that trigger alone.
func admission(e *store.Entry, s *store.Stint, rules lifecycle.Rules, now time.Time) (a admitted, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	if s == nil {
		return a, fmt.Errorf("stint %d is missing or unreadable", e.Ticket)
	}
	instants, err := s.Instants()
	if err != nil || s.EndedBefore(e.Instant) {
		return a, err
	}
	last := e.Instant
	// An instant that was not yet due when its stint ended is cancelled at the
	// claim, however late that is, rather than caught up.
	if missed := now.Sub(e.ReadyAt) > rules.Grace && !s.EndedBefore(e.ReadyAt); missed {
		through := now
		if s.EndedBefore(now) {
			through = s.Until
		}
		last, _ = instants.LastDue(through)
		a.recordMiss(s, instants.Miss(e.Instant, last, s.CatchUp, now), now.Add(rules.Retention))
	} else {
		a.fire = lifecycle.ScheduledFire(e.FireID(), s.Generation, e.ReadyAt, time.Time{})
	}
	if next, ok := instants.Next(last); ok {
		following := lifecycle.UpcomingEntry(s.Tenant, s.Trigger, s.Generation, instants, next)
		if a.fire != nil {
			a.fire.Cutoff = following.ReadyAt
		}
		if !s.EndedBefore(next) {
			a.next = following
		}
	}
	return a, nil
}

func (a *admitted) recordMiss(s *store.Stint, missed schedule.Missed, expires time.Time) {
	skip := func(run schedule.Run, reason fire.Reason) {
		if run.Count > 0 {
			a.skips = append(a.skips, &store.Skip{
				Tenant: s.Tenant, Trigger: s.Trigger, First: run.First, Last: run.Last, Count: run.Count, Reason: reason, Expires: expires,
			})
		}
	}
	skip(missed.OutsideWindow, fire.CatchUpWindow)
	skip(missed.ByPolicy, fire.CatchUpPolicy)
	if kept := missed.Kept; kept.Count > 0 {
		a.arrears = &store.Arrears{
			Tenant: s.Tenant, Trigger: s.Trigger, First: kept.First, Last: kept.Last, Count: kept.Count,
			Generation: s.Generation, Schedule: s.Schedule, Anchor: s.Anchor, LatestOnly: s.CatchUp.Policy == schedule.PolicyLatest,
		}
	}
}
