package schedule

import (
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

// cronSeries is a pattern of wall times read in a zone.
//
// When the clocks go forward, any wall times that match in the gap become one
// instant at its end. When they go back, the repeated wall times do not match
// again. Neither rule applies to a pattern that covers all 24 hours: it matches
// whatever the clock shows, and so keeps its pace in elapsed time.
type cronSeries struct {
	pattern *pattern
	zone    *zone
}

// newCronSeries reads text in the zone that it names, or else in fallback.
func newCronSeries(text string, fallback *zone) (cronSeries, error) {
	parsed, err := parseCached(text)
	switch {
	case err != nil:
		return cronSeries{}, invalid.Field("cron", "%v", err)
	case parsed.zone == nil:
		parsed.zone = fallback
	case !fallback.isUTC() && !fallback.equal(parsed.zone):
		return cronSeries{}, invalid.Field("time_zone", "is %s, but cron names %s; set only one of them", fallback.name, parsed.zone.name)
	}
	return parsed, nil
}

func (c cronSeries) earliest(from, to int64) (int64, bool) {
	first, last := wholeSeconds(from, to)
	for first <= last {
		p := c.zone.periodAt(first)
		if first == p.start && c.firesAfterGap(p) {
			return first * 1000, true
		}
		if wall, ok := c.pattern.earliest(c.walls(p, first, last)); ok {
			return (wall - p.offset) * 1000, true
		}
		first = p.end
	}
	return 0, false
}

func (c cronSeries) latest(from, to int64) (int64, bool) {
	first, last := wholeSeconds(from, to)
	for first <= last {
		p := c.zone.periodAt(last)
		if wall, ok := c.pattern.latest(c.walls(p, first, last)); ok {
			return (wall - p.offset) * 1000, true
		}
		if first <= p.start && c.firesAfterGap(p) {
			return p.start * 1000, true
		}
		last = p.start - 1
	}
	return 0, false
}

func (c cronSeries) count(from, to int64) int64 {
	var total int64
	first, last := wholeSeconds(from, to)
	for first <= last {
		p := c.zone.periodAt(first)
		total += c.pattern.count(c.walls(p, first, last))
		if first == p.start && c.firesAfterGap(p) && !c.pattern.matches(p.start+p.offset) {
			total++
		}
		first = p.end
	}
	return total
}

func (c cronSeries) equal(other series) bool {
	o, ok := other.(cronSeries)
	return ok && c.pattern.equal(o.pattern) && c.zone.equal(o.zone)
}

// walls returns the wall times that may fire in the part of p that lies in the
// Unix seconds [first, last]. The range may be empty.
func (c cronSeries) walls(p period, first, last int64) (from, to int64) {
	return max(first, p.start+c.repeated(p)) + p.offset, min(last, p.end-1) + p.offset
}

// repeated returns how many seconds at the start of p do not fire because the
// clock has shown them before.
func (c cronSeries) repeated(p period) int64 {
	if c.pattern.coversAllHours() {
		return 0
	}
	return max(p.previous-p.offset, 0)
}

// skipped returns the first wall time that matches in the gap before p.
func (c cronSeries) skipped(p period) (int64, bool) {
	if c.pattern.coversAllHours() {
		return 0, false
	}
	return c.pattern.earliest(p.start+p.previous, p.start+p.offset-1)
}

func (c cronSeries) firesAfterGap(p period) bool {
	_, ok := c.skipped(p)
	return ok
}

// wholeSeconds narrows a range of milliseconds to the seconds within it.
func wholeSeconds(from, to int64) (first, last int64) {
	return ceilDiv(from, 1000), floorDiv(to, 1000)
}
