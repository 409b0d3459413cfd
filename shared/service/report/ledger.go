package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	// ledgerRows is the count of rows at which a ledger stops. A fire takes two,
	// with its index entry, so a month of a minutely trigger fits.
	ledgerRows = 100_000
	// ledgerPageRows is the count past which a page begins no further ledger.
	ledgerPageRows = ledgerRows / 4
)

// Ledger accounts for a trigger's instants, by default all that history covers.
// If they are too many it counts the newest, and names the window that is left.
func (s Service) Ledger(ctx context.Context, tenant, trigger string, w Window) (wire.Ledger, error) {
	if err := cmp.Or(fire.CheckName("trigger", trigger), w.check()); err != nil {
		return wire.Ledger{}, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.Ledger, error) {
		scheduleVersions, err := store.ScheduleVersions.Scan(v.r, table.Range{Prefix: table.Key{tenant, trigger}, Limit: 1})
		if len(scheduleVersions) == 0 {
			return wire.Ledger{}, cmp.Or(err, refuse.NotFound("trigger", trigger))
		}
		a, err := v.accounts(trigger, w)
		if err != nil {
			return wire.Ledger{}, err
		}
		return a.Ledger(trigger, a.To)
	})
}

// Ledgers lists the ledgers of a tenant's triggers by name, deleted ones
// included. A page may be short, and each ledger may be a part, as with Ledger.
func (s Service) Ledgers(ctx context.Context, tenant string, w Window, page paging.Page) (wire.List[wire.Ledger], error) {
	list := wire.List[wire.Ledger]{Items: []wire.Ledger{}}
	after, limit, err := parsePage(page)
	if err := cmp.Or(err, w.check()); err != nil {
		return list, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.Ledger], error) {
		a, err := v.accounts("", w)
		if err != nil {
			return list, err
		}
		for {
			trigger, err := a.NextTrigger(after.Name)
			if trigger == "" {
				return list, err
			}
			if len(list.Items) == limit || a.meter.Rows >= ledgerPageRows {
				list.Next = paging.Encode(after)
				return list, nil
			}
			l, err := a.Ledger(trigger, a.To)
			if err != nil {
				return list, err
			}
			list.Items, after.Name = append(list.Items, l), trigger
		}
	})
}

// Ledger counts the instants that a trigger's schedule versions name, and apart from that
// what became of them. It works back from the time to, until it reaches the
// start of the window or has read ledgerRows.
func (a *Accounts) Ledger(trigger string, to time.Time) (l wire.Ledger, err error) {
	l = wire.Ledger{Trigger: trigger, From: to, To: to, Reasons: map[fire.Reason]int64{}}
	stop := a.meter.Rows + ledgerRows
	// Only schedule versions that took no time at all can keep a stretch from ending near stop.
	a.meter.Limit = stop + ledgerRows
	for l.From.After(a.From) && a.meter.Rows < stop {
		from, err := a.enterStretch(&l, l.From.Add(-time.Nanosecond).Truncate(time.Millisecond))
		if err != nil {
			return l, err
		}
		l.From = span.Later(from, a.From)
	}
	if l.From.After(a.From) {
		l.Uncounted = &wire.Window{From: a.From, To: l.From}
	}
	l.Balanced = l.Due == l.Accounted()
	return l, nil
}

// enterStretch enters the instants up to last that lie in one schedule version, and in one
// page of each stream. It returns the time from which all are entered.
func (a *Accounts) enterStretch(l *wire.Ledger, last time.Time) (time.Time, error) {
	periods, _, err := a.scheduleVersions.from(l.Trigger, last)
	if len(periods) == 0 || last.Before(a.From) {
		return a.From, err
	}
	p := periods[0]
	if p.EndedBefore(last) {
		return p.Until.Add(time.Nanosecond), nil
	}
	if p.err != nil {
		return last, p.err
	}
	s := stretch{p, extent{l.Trigger, span.Later(p.bounds().first, a.From), last}}
	if p.Paused {
		l.Paused += p.instants.Count(s.first, s.last)
		return s.first, nil
	}
	fires, firesSince, firesErr := a.fires.from(l.Trigger, last)
	skips, skipsSince, skipsErr := a.skips.from(l.Trigger, last)
	backlog, backlogSince, backlogErr := a.backlog.from(l.Trigger, last)
	if err := cmp.Or(firesErr, skipsErr, backlogErr); err != nil {
		return last, err
	}
	s.first = span.Later(span.Later(s.first, firesSince), span.Later(skipsSince, backlogSince))
	s.enter(l, s.within(fires), slices.Concat(s.within(skips), s.within(backlog)))
	return s.first, nil
}

// stretch is a part of an unpaused schedule version.
type stretch struct {
	period *period
	extent
}

// within cuts items, which are newest first, where the stretch begins.
func (s stretch) within(items []accounted) []accounted {
	if i := slices.IndexFunc(items, func(a accounted) bool { return a.last.Before(s.first) }); i >= 0 {
		return items[:i]
	}
	return items
}

func (s stretch) enter(l *wire.Ledger, fires, runs []accounted) {
	p := s.period
	l.Due += p.instants.Count(s.first, s.last)
	var newest time.Time // of the instants that the schedule version has admitted
	var adopted []time.Time
	for _, f := range fires {
		switch {
		case f.generation == p.Generation:
			newest = span.Later(newest, f.last)
		case p.names(f.first):
			// An earlier schedule version ran the instant while it was being edited away.
			adopted = append(adopted, f.first)
		default:
			continue
		}
		enter(l, f.outcome, 1)
	}
	runs = slices.DeleteFunc(runs, func(run accounted) bool { return !p.recorded(run) })
	for _, run := range runs {
		newest = span.Later(newest, run.last)
	}
	for _, run := range append(runs, p.unadmitted.after(newest)...) {
		n := s.count(run)
		for _, instant := range adopted {
			if run.holds(instant) {
				n--
			}
		}
		enter(l, run.outcome, n)
	}
}

// count is how many of a run's instants lie in the stretch. A run that is whole
// keeps its stored count, so that a wrong one unbalances the ledger.
func (s stretch) count(run accounted) int64 {
	if run.stored > 0 && s.holds(run.first) && s.holds(run.last) {
		return run.stored
	}
	return s.period.instants.Count(span.Later(run.first, s.first), span.Earlier(run.last, s.last))
}

func enter(l *wire.Ledger, o outcome, n int64) {
	switch o.state {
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
	if o.state.Finished() && o.reason != "" && n != 0 {
		l.Reasons[o.reason] += n
	}
}
