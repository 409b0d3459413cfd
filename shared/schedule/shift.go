package schedule

import "time"

// ShiftKind is a way in which a clock change bears on an instant.
type ShiftKind string

const (
	// ShiftGap means that the clocks jumped over a wall time, which fires at the
	// end of the gap instead.
	ShiftGap ShiftKind = "gap"
	// ShiftRepeat means that the clocks showed a wall time twice, and only the
	// first time fires.
	ShiftRepeat ShiftKind = "repeat"
)

// Shift explains why a wall time fires at another moment than one might expect.
type Shift struct {
	Kind    ShiftKind
	Instant time.Time // the instant that fires
	Wall    string    // the wall time in the schedule's zone: "2027-03-14 02:30:00"
}

// Shift reports whether a clock change explains what happens at t: t is the
// second showing of a wall time that has fired, or t is near a gap that
// swallowed one.
//
// Near means within the gap's length of it, since a wall time that never
// existed can be read with the offset of either side.
func (s *Schedule) Shift(t time.Time) (Shift, bool) {
	var w wallSeries
	var fraction time.Duration
	switch series := s.series.(type) {
	case wallSeries:
		w = series
	case dayInterval:
		w, fraction = series.seconds, time.Duration(series.fraction)*time.Millisecond
	default:
		return Shift{}, false
	}
	shift, ok := w.shift(floorDiv(floorMilli(t), 1000))
	shift.Instant = shift.Instant.Add(fraction)
	if !ok || s.Count(shift.Instant, shift.Instant) == 0 {
		return Shift{}, false
	}
	return shift, true
}

func (w wallSeries) shift(t int64) (Shift, bool) {
	current := w.zone.periodAt(t)
	if wall := t + current.offset; w.matches(wall) {
		if t < current.start+w.repeated(current) {
			return newShift(ShiftRepeat, wall-current.previous, wall), true
		}
		if t != current.start {
			return Shift{}, false // t is an instant in its own right
		}
	}
	for _, p := range []period{current, w.zone.periodAt(current.end)} {
		gap := p.offset - p.previous
		if wall, ok := w.skipped(p); ok && p.start-gap <= t && t < p.start+gap {
			return newShift(ShiftGap, p.start, wall), true
		}
	}
	return Shift{}, false
}

func newShift(kind ShiftKind, instant, wall int64) Shift {
	return Shift{Kind: kind, Instant: time.Unix(instant, 0).UTC(), Wall: time.Unix(wall, 0).UTC().Format(time.DateTime)}
}
