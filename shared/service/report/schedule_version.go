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

// compiledVersion is a schedule version with its schedule compiled, or with the error that this
// gave. It owns the times in (Since, Until], and so the instants that its schedule names among them.
type compiledVersion struct {
	*store.ScheduleVersion
	instants *schedule.Schedule
	err      error
	// unadmitted is set by LedgerReader.findUnadmitted.
	unadmitted unadmitted
}

func compileVersions(rows []*store.ScheduleVersion) []*compiledVersion {
	versions := make([]*compiledVersion, len(rows))
	for i, s := range rows {
		v := &compiledVersion{ScheduleVersion: s}
		if v.instants, v.err = s.Instants(); v.err != nil {
			v.err = ScheduleError{fmt.Errorf("the stored schedule of trigger %s cannot be read: %v", s.Trigger, v.err)}
		}
		versions[i] = v
	}
	return versions
}

func (v *compiledVersion) bounds() extent {
	return extent{v.Trigger, v.Since.Add(time.Nanosecond), v.Until}
}

func (v *compiledVersion) owns(t time.Time) bool { return t.After(v.Since) && !v.EndedBefore(t) }

func (v *compiledVersion) hasInstant(t time.Time) bool { return v.instants.Count(t, t) == 1 }

// hasInstantInSecond is hasInstant, but also accepts 12:00:10 for the instant 12:00:10.250.
func (v *compiledVersion) hasInstantInSecond(t time.Time) bool {
	next, ok := v.instants.Next(t.Add(-time.Nanosecond))
	return ok && (next.Equal(t) || next.Truncate(time.Second).Equal(t))
}

// end is the last time that the schedule version owns, up to limit.
func (v *compiledVersion) end(limit time.Time) time.Time {
	return span.Earlier(cmp.Or(v.Until, limit), limit)
}

// ownsRange reports whether a range was recorded under this version. An earlier version's range can
// reach into this one's time, if an edit committed just after a round had found its instants missed.
func (v *compiledVersion) ownsRange(o outcomeRange) bool {
	return o.first.After(v.Since) && (o.generation == 0 || o.generation == v.Generation)
}

// lastInstant is the schedule version's last instant at or before t.
func (v *compiledVersion) lastInstant(t time.Time) (time.Time, bool) {
	last, ok := v.instants.Last(v.end(t))
	return last, ok && v.owns(last)
}

// firstInstant is the schedule version's first instant at or after t.
func (v *compiledVersion) firstInstant(t time.Time) (time.Time, bool) {
	first, ok := v.instants.Next(span.Later(t.Add(-time.Nanosecond), v.Since))
	return first, ok && v.owns(first)
}

// maxGenerationAt is an upper bound on the generation of any version that began by t. A generation is
// its version's start in nanoseconds, plus one for each earlier version that began at the same moment.
func maxGenerationAt(t time.Time) int64 {
	return span.Later(t, time.Unix(0, 0)).Add(time.Microsecond).UnixNano()
}

// rowsPerSearchRead is the size of each read that oldestSince makes.
const rowsPerSearchRead = 64

// oldestSince returns the oldest row at or after a time, among rows that are keyed
// newest first. The store cannot read backwards, so this is a binary search over
// time, which ends once one read holds all the rows that are left.
func oldestSince[R any](r table.Reader, t *table.Table[R], prefix table.Key, since time.Time,
	at func(*R) time.Time, key func(time.Time) table.Key,
) (*R, error) {
	keyRange := table.Range{Prefix: prefix, Through: key(since), Limit: rowsPerSearchRead}
	rows, err := t.Scan(r, keyRange)
	for err == nil && len(rows) == rowsPerSearchRead {
		known := at(rows[len(rows)-1])
		middle := since.Add(known.Sub(since) / 2)
		keyRange.From = key(middle)
		if rows, err = t.Scan(r, keyRange); err == nil && len(rows) == 0 {
			since, keyRange.From = middle, key(known)
			rows, err = t.Scan(r, keyRange)
		}
	}
	if len(rows) == 0 {
		return nil, err
	}
	return rows[len(rows)-1], err
}
