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
	c, ok := s.series.(cronSeries)
	if !ok {
		return Shift{}, false
	}
	shift, ok := c.shift(floorDiv(floorMilli(t), 1000))
	if !ok || s.Count(shift.Instant, shift.Instant) == 0 {
		return Shift{}, false
	}
	return shift, true
}

func (c cronSeries) shift(t int64) (Shift, bool) {
	current := c.zone.periodAt(t)
	if wall := t + current.offset; c.pattern.matches(wall) {
		if t < current.start+c.repeated(current) {
			return newShift(ShiftRepeat, wall-current.previous, wall), true
		}
		if t != current.start {
			return Shift{}, false // t is an instant in its own right
		}
	}
	for _, p := range []period{current, c.zone.periodAt(current.end)} {
		gap := p.offset - p.previous
		if wall, ok := c.skipped(p); ok && p.start-gap <= t && t < p.start+gap {
			return newShift(ShiftGap, p.start, wall), true
		}
	}
	return Shift{}, false
}

func newShift(kind ShiftKind, instant, wall int64) Shift {
	return Shift{Kind: kind, Instant: time.Unix(instant, 0).UTC(), Wall: time.Unix(wall, 0).UTC().Format(time.DateTime)}
}
