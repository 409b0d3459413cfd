package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// timelineLength is how many schedule versions an explanation looks at together.
const timelineLength = 100

// timeline is schedule versions of one trigger that follow each other, newest first.
type timeline []*period

// readPeriods settles the time asked about, and reads the schedule versions around it.
func (q *inquiry) readPeriods(at time.Time) (err error) {
	if q.latest, err = q.readTimeline(nil); len(q.latest) == 0 {
		return cmp.Or(err, refuse.NotFound("trigger", q.answer.Trigger))
	}
	at = cmp.Or(at, q.latest.usualTime(q.Now)).UTC().Truncate(time.Millisecond)
	q.answer.At, q.periods = at, q.latest
	// The time may stand for an instant later in its minute.
	for _, top := range []time.Time{at.Add(time.Minute), at} {
		if len(q.periods) < timelineLength || q.periods[timelineLength-1].Since.Before(at) {
			return nil
		}
		around, err := q.readTimeline(table.Key{begunBy(top)})
		if err != nil {
			return err
		}
		if len(around) == 0 {
			return q.readCreation(at)
		}
		q.periods = around
	}
	return nil
}

// readCreation covers a time before every schedule version.
func (q *inquiry) readCreation(at time.Time) error {
	if at.Before(Horizon(q.rules, q.Now)) {
		return nil // history has nothing to say of it
	}
	first, err := firstScheduleVersionSince(q.r, q.name, q.answer.Trigger, at)
	if first != nil {
		q.periods, err = q.readTimeline(table.Key{first.Generation})
	}
	return err
}

func (q *inquiry) readTimeline(from table.Key) (timeline, error) {
	scheduleVersions, err := store.ScheduleVersions.Scan(q.r, table.Range{Prefix: table.Key{q.name, q.answer.Trigger}, From: from, Limit: timelineLength})
	periods := periodsOf(scheduleVersions)
	for _, p := range periods {
		err = cmp.Or(err, p.err)
	}
	if err != nil {
		return nil, err
	}
	return periods, nil
}

// usualTime is the last instant that has passed or, if none has, the first to come.
func (l timeline) usualTime(now time.Time) time.Time {
	if last, p := l.lastInstant(now); p != nil {
		return last
	}
	if last, ok := l[0].instants.Last(now); ok && len(l) == timelineLength && last.After(l[0].TriggerCreated) {
		return last // it lies before all these changes
	}
	if next, ok := l[0].instants.Next(now); ok {
		return next
	}
	return now
}

// owner is the index of the schedule version that a time belongs to, or -1.
func (l timeline) owner(t time.Time) int {
	return slices.IndexFunc(l, func(p *period) bool { return p.owns(t) })
}

// lastInstant is the last at or before t, with its schedule version. That is nil if there is none.
func (l timeline) lastInstant(t time.Time) (time.Time, *period) {
	for _, p := range l {
		if last, ok := p.lastOwned(t); ok {
			return last, p
		}
	}
	return time.Time{}, nil
}

// firstInstant is the first at or after t, with its schedule version. That is nil if there is none.
func (l timeline) firstInstant(t time.Time) (time.Time, *period) {
	for _, p := range slices.Backward(l) {
		if first, ok := p.firstOwned(t); ok {
			return first, p
		}
	}
	return time.Time{}, nil
}

// beginning is the change that began schedule version i.
func (l timeline) beginning(i int) *wire.Revision {
	return &wire.Revision{Action: string(l[i].Cause), At: l[i].Since, Actor: l[i].Actor, Why: l[i].Why}
}

// end is the change that closed schedule version i.
func (l timeline) end(i int) *wire.Revision {
	if i > 0 && l[i].EndReason != fire.Deleted {
		return l.beginning(i - 1)
	}
	return &wire.Revision{Action: string(l[i].EndReason), At: l[i].Until, Actor: l[i].EndedBy}
}

// pause finds the change that paused schedule version i is paused by, or nil. Edits may lie between.
func (l timeline) pause(i int) *wire.Revision {
	for ; i < len(l); i++ {
		if l[i].Cause != store.Edited {
			return l.beginning(i)
		}
	}
	return nil
}

// ending finds the first change from schedule version i on that closed one for the reason given, or nil.
func (l timeline) ending(i int, reason fire.Reason) *wire.Revision {
	for ; i >= 0; i-- {
		if !l[i].Until.IsZero() && l[i].EndReason == reason {
			return l.end(i)
		}
	}
	return nil
}
