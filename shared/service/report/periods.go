package report

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ScheduleError says that a stored schedule no longer compiles.
type ScheduleError struct{ error }

// period is a schedule version with its schedule compiled, or with the error that it gave.
type period struct {
	*store.ScheduleVersion
	instants *schedule.Schedule
	err      error
	// unadmitted is set by Accounts.findUnadmitted.
	unadmitted unadmitted
}

func periodsOf(scheduleVersions []*store.ScheduleVersion) []*period {
	periods := make([]*period, len(scheduleVersions))
	for i, s := range scheduleVersions {
		p := &period{ScheduleVersion: s}
		if p.instants, p.err = s.Instants(); p.err != nil {
			p.err = ScheduleError{fmt.Errorf("the stored schedule of trigger %s cannot be read: %v", s.Trigger, p.err)}
		}
		periods[i] = p
	}
	return periods
}

func (p *period) bounds() extent { return extent{p.Trigger, p.Since.Add(time.Nanosecond), p.Until} }

func (p *period) owns(t time.Time) bool { return t.After(p.Since) && !p.EndedBefore(t) }

func (p *period) names(t time.Time) bool { return p.instants.Count(t, t) == 1 }

// namesAsShown also takes a whole second for an instant within it.
func (p *period) namesAsShown(t time.Time) bool {
	next, ok := p.instants.Next(t.Add(-time.Nanosecond))
	return ok && (next.Equal(t) || next.Truncate(time.Second).Equal(t))
}

// end is the last time that the schedule version owns, up to limit.
func (p *period) end(limit time.Time) time.Time { return span.Earlier(cmp.Or(p.Until, limit), limit) }

// recorded reports whether a run is the schedule version's own. One of an earlier schedule version may
// reach into it, if that was being closed as its instants were recorded as missed.
func (p *period) recorded(run accounted) bool {
	return run.first.After(p.Since) && (run.generation == 0 || run.generation == p.Generation)
}

// lastOwned is the schedule version's last instant at or before t.
func (p *period) lastOwned(t time.Time) (time.Time, bool) {
	last, ok := p.instants.Last(p.end(t))
	return last, ok && p.owns(last)
}

// firstOwned is the schedule version's first instant at or after t.
func (p *period) firstOwned(t time.Time) (time.Time, bool) {
	first, ok := p.instants.Next(span.Later(t.Add(-time.Nanosecond), p.Since))
	return first, ok && p.owns(first)
}

// begunBy is a generation that no schedule version which began by t passes. A generation is
// the time of its schedule version's start in nanoseconds, plus one for each earlier schedule version
// that the clock had not moved past.
func begunBy(t time.Time) int64 {
	return span.Later(t, time.Unix(0, 0)).Add(time.Microsecond).UnixNano()
}

// firstScheduleVersionSince returns a trigger's oldest schedule version that began at or after t.
func firstScheduleVersionSince(r table.Reader, tenant, trigger string, t time.Time) (*store.ScheduleVersion, error) {
	return oldestSince(r, store.ScheduleVersions, table.Key{tenant, trigger}, t,
		func(s *store.ScheduleVersion) time.Time { return time.Unix(0, s.Generation) },
		func(t time.Time) table.Key { return table.Key{t.UnixNano()} })
}
