package schedule

const millisPerDay = secondsPerDay * 1000

// newInterval returns the series of `every`, which passes through anchor.
func newInterval(anchor, step int64, z *zone) series {
	if !holdsWallTime(step, z) {
		return grid{anchor: anchor, step: step}
	}
	second := floorDiv(anchor, 1000)
	walls := grid{anchor: second + z.periodAt(second).offset, step: step / 1000}
	d := dayInterval{seconds: wallSeries{walls: walls, zone: z}, anchor: second * 1000, fraction: anchor - second*1000}
	d.firstShowing = z.instantOf(walls.anchor) * 1000
	return d
}

// HoldsWallTime reports whether s is an `every` of whole days in a zone whose
// clocks have ever changed. Any other interval counts elapsed time.
func (s Spec) HoldsWallTime() bool {
	z, err := findZone(s.TimeZone)
	return err == nil && s.Every != 0 && holdsWallTime(s.Every.Std().Milliseconds(), z)
}

func holdsWallTime(step int64, z *zone) bool { return step%millisPerDay == 0 && len(z.periods) > 1 }

// dayInterval is the series of an `every` of whole days in a zone: a grid of
// wall times, under the same daylight-saving rules as cron.
type dayInterval struct {
	// seconds has the instants without their fraction of a second.
	seconds  wallSeries
	fraction int64
	// The anchor is always an instant. If the clocks had shown its wall time
	// before, it takes the place of that first showing.
	anchor, firstShowing int64
}

func (d dayInterval) earliest(from, to int64) (int64, bool) {
	return d.instant(d.seconds.earliest(d.inSeconds(from, to)))
}

func (d dayInterval) latest(from, to int64) (int64, bool) {
	return d.instant(d.seconds.latest(d.inSeconds(from, to)))
}

func (d dayInterval) count(from, to int64) int64 { return d.seconds.count(d.inSeconds(from, to)) }

func (d dayInterval) equal(other series) bool {
	o, ok := other.(dayInterval)
	return ok && d.anchor == o.anchor && d.fraction == o.fraction && d.seconds.equal(o.seconds)
}

// inSeconds returns the range of d.seconds that stands for a range of d.
func (d dayInterval) inSeconds(from, to int64) (first, last int64) {
	first, last = from-d.fraction, to-d.fraction
	if d.firstShowing < first && first <= d.anchor {
		first = d.firstShowing
	}
	if d.firstShowing <= last && last < d.anchor {
		last = d.firstShowing - 1
	}
	return first, last
}

// instant returns the instant of d that one of d.seconds stands for.
func (d dayInterval) instant(second int64, ok bool) (int64, bool) {
	if second == d.firstShowing {
		second = d.anchor
	}
	return second + d.fraction, ok
}
