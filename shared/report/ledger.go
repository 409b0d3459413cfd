package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Ledger accounts for a trigger's instants, by default all that history covers.
func (s Service) Ledger(ctx context.Context, tenant, trigger string, w Window) (wire.Ledger, error) {
	if err := cmp.Or(fire.CheckName("trigger", trigger), w.check()); err != nil {
		return wire.Ledger{}, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.Ledger, error) {
		a, err := v.accounts()
		if err != nil {
			return wire.Ledger{}, err
		}
		return a.Ledger(trigger, w.kept(v.rules, v.now, v.rules.Retention))
	})
}

// Ledgers lists the ledgers of a tenant's triggers by name, deleted ones
// included. A page ends early once it has cost as much as a filtered list may.
func (s Service) Ledgers(ctx context.Context, tenant string, w Window, page Page) (wire.List[wire.Ledger], error) {
	list := wire.List[wire.Ledger]{Items: []wire.Ledger{}}
	after, limit, err := page.open()
	if err := cmp.Or(err, w.check()); err != nil {
		return list, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.Ledger], error) {
		a, err := v.accounts()
		if err != nil {
			return list, err
		}
		for cost := int64(0); ; {
			trigger, err := a.NextTrigger(after.Name)
			if trigger == "" {
				return list, err
			}
			if len(list.Items) == limit || cost >= scanBudget {
				list.Next = after.cursor()
				return list, nil
			}
			l, err := a.Ledger(trigger, w.kept(v.rules, v.now, v.rules.Retention))
			if err != nil {
				return list, err
			}
			list.Items, after.Name, cost = append(list.Items, l), trigger, cost+l.Accounted()-l.Skipped
		}
	})
}

// stretch is the part of an unpaused stint that lies in a ledger's window.
type stretch struct {
	period
	first, last time.Time
	// ranges are its instants that have no fire.
	ranges []accounted
}

// accounted is a run of instants in one state.
type accounted struct {
	schedule.Run
	state  fire.State
	reason fire.Reason
}

// add keeps what lies within the stretch. A range that is whole keeps its
// stored count, so that a wrong one unbalances the ledger.
func (s *stretch) add(run schedule.Run, state fire.State, reason fire.Reason) {
	if run.First.Before(s.first) || run.Last.After(s.last) {
		if run.First, run.Last = later(run.First, s.first), earlier(run.Last, s.last); run.Last.Before(run.First) {
			return
		}
		run.Count = s.instants.Count(run.First, run.Last)
	}
	s.ranges = append(s.ranges, accounted{run, state, reason})
}

// Ledger counts the instants that a trigger's stints name in a window, which
// must have both ends, and apart from that what became of them.
func (a *Accounts) Ledger(trigger string, w Window) (wire.Ledger, error) {
	l := wire.Ledger{Trigger: trigger, From: w.From, To: w.To, Reasons: map[fire.Reason]int64{}}
	periods, err := a.periods(trigger)
	if err != nil {
		return l, err
	}
	var stretches []*stretch
	for _, p := range periods {
		s := &stretch{period: p, first: later(p.Since.Add(time.Nanosecond), w.From), last: p.end(w.To.Add(-time.Nanosecond))}
		switch {
		case s.last.Before(s.first):
		case p.Paused:
			l.Paused += p.instants.Count(s.first, s.last)
		default:
			l.Due += p.instants.Count(s.first, s.last)
			stretches = append(stretches, s)
		}
	}
	if err := cmp.Or(a.addRanges(trigger, w, stretches), a.enterFires(&l, periods, stretches)); err != nil {
		return l, err
	}
	for _, s := range stretches {
		for _, r := range s.ranges {
			enter(&l, r.state, r.reason, r.Count)
		}
	}
	l.Balanced = l.Due == l.Accounted()
	return l, nil
}

func (a *Accounts) addRanges(trigger string, w Window, stretches []*stretch) error {
	for _, s := range stretches {
		first, err := a.frontier(s.period)
		if err != nil {
			return err
		}
		if !first.IsZero() {
			s.add(schedule.Run{First: first, Last: s.last.Add(time.Nanosecond)}, fire.Waiting, "")
		}
		for _, b := range a.backlog[trigger] {
			s.add(schedule.Run{First: b.First, Last: b.Last, Count: b.Count}, fire.Waiting, "")
		}
	}
	span := table.Range{Prefix: table.Key{a.tenant, trigger}, Through: table.Key{w.From}}
	return store.Each(a.r, store.Skips, span, func(skip *store.Skip) {
		for _, s := range stretches {
			s.add(schedule.Run{First: skip.First, Last: skip.Last, Count: skip.Count}, fire.Skipped, skip.Reason)
		}
	})
}

func (a *Accounts) enterFires(l *wire.Ledger, periods []period, stretches []*stretch) error {
	admitters := make(map[int64]*store.Stint, len(periods))
	for _, p := range periods {
		admitters[p.Generation] = p.Stint
	}
	for after := (position{}); ; {
		ids, err := triggerFires(a.r, a.tenant, l.Trigger, Window{l.From, l.To}, after, store.PageRows)
		if err != nil {
			return err
		}
		var keys []table.Key
		for _, id := range ids {
			if after = positionOf(id); id.Tag == "" {
				keys = append(keys, store.FireKey(id))
			}
		}
		fires, err := store.Fires.GetMany(a.r, keys)
		for _, f := range fires {
			if f == nil || void(f, admitters[f.Generation]) {
				continue
			}
			if i := slices.IndexFunc(stretches, func(s *stretch) bool { return s.owns(f.Instant) }); i >= 0 && stretches[i].adopt(f) {
				enter(l, f.State, f.Reason, 1)
			}
		}
		if err != nil || len(ids) < store.PageRows {
			return err
		}
	}
}

// adopt reports whether a fire stands for one of the stretch's instants. An
// earlier stint may have run one while it was being edited away; that fire then
// takes the instant's place in any range.
func (s *stretch) adopt(f *store.Fire) bool {
	if f.Generation == s.Generation {
		return true
	}
	if !s.names(f.Instant) {
		return false
	}
	for i, r := range s.ranges {
		if !f.Instant.Before(r.First) && !f.Instant.After(r.Last) {
			s.ranges[i].Count--
		}
	}
	return true
}

func enter(l *wire.Ledger, state fire.State, reason fire.Reason, n int64) {
	switch state {
	case fire.Succeeded:
		l.Succeeded += n
	case fire.Failed:
		l.Failed += n
	case fire.Cancelled:
		l.Cancelled += n
	case fire.Skipped:
		l.Skipped += n
	case fire.Waiting:
		l.Waiting += n
	case fire.Running:
		l.Running += n
	}
	if state.Finished() && reason != "" && n != 0 {
		l.Reasons[reason] += n
	}
}
