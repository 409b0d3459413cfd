package schedule

// wallSeries is a set of wall times read in a zone.
//
// When the clocks go forward, any wall times that match in the gap become one
// instant at its end. When they go back, the repeated wall times do not match
// again.
type wallSeries struct {
	// walls counts in seconds, and takes ranges that are empty.
	walls series
	zone  *zone
	// keepsPace lifts both rules for a pattern that covers all 24 hours. It
	// matches whatever the clock shows, and so goes on by elapsed time.
	keepsPace bool
}

func (w wallSeries) matches(wall int64) bool { return w.walls.count(wall, wall) == 1 }

func (w wallSeries) earliest(from, to int64) (int64, bool) {
	first, last := wholeSeconds(from, to)
	for first <= last {
		p := w.zone.periodAt(first)
		if first == p.start && w.firesAfterGap(p) {
			return first * 1000, true
		}
		if wall, ok := w.walls.earliest(w.wallRange(p, first, last)); ok {
			return (wall - p.offset) * 1000, true
		}
		first = p.end
	}
	return 0, false
}

func (w wallSeries) latest(from, to int64) (int64, bool) {
	first, last := wholeSeconds(from, to)
	for first <= last {
		p := w.zone.periodAt(last)
		if wall, ok := w.walls.latest(w.wallRange(p, first, last)); ok {
			return (wall - p.offset) * 1000, true
		}
		if first <= p.start && w.firesAfterGap(p) {
			return p.start * 1000, true
		}
		last = p.start - 1
	}
	return 0, false
}

func (w wallSeries) count(from, to int64) int64 {
	var total int64
	first, last := wholeSeconds(from, to)
	for first <= last {
		p := w.zone.periodAt(first)
		total += w.walls.count(w.wallRange(p, first, last))
		if first == p.start && w.firesAfterGap(p) && !w.matches(p.start+p.offset) {
			total++
		}
		first = p.end
	}
	return total
}

func (w wallSeries) equal(other series) bool {
	o, ok := other.(wallSeries)
	return ok && w.walls.equal(o.walls) && w.zone.equal(o.zone)
}

// wallRange returns the wall times that may fire in the part of p that lies in the
// Unix seconds [first, last]. The range may be empty.
func (w wallSeries) wallRange(p period, first, last int64) (from, to int64) {
	return max(first, p.start+w.repeated(p)) + p.offset, min(last, p.end-1) + p.offset
}

// repeated returns how many seconds at the start of p do not fire because the
// clock has shown them before.
func (w wallSeries) repeated(p period) int64 {
	if w.keepsPace {
		return 0
	}
	return max(p.previous-p.offset, 0)
}

// skipped returns the first wall time that matches in the gap before p.
func (w wallSeries) skipped(p period) (int64, bool) {
	if w.keepsPace {
		return 0, false
	}
	return w.walls.earliest(p.start+p.previous, p.start+p.offset-1)
}

func (w wallSeries) firesAfterGap(p period) bool {
	_, ok := w.skipped(p)
	return ok
}

// wholeSeconds narrows a range of milliseconds to the seconds within it.
func wholeSeconds(from, to int64) (first, last int64) {
	return ceilDiv(from, 1000), floorDiv(to, 1000)
}
