package schedule

// A series is a set of instants in Unix milliseconds, before start_at and
// end_at cut it. Each range is closed, and from is never after to.
type series interface {
	earliest(from, to int64) (int64, bool)
	latest(from, to int64) (int64, bool)
	count(from, to int64) int64
	equal(other series) bool
}

// once is the series of `at`.
type once int64

func (o once) earliest(from, to int64) (int64, bool) {
	return int64(o), from <= int64(o) && int64(o) <= to
}

func (o once) latest(from, to int64) (int64, bool) { return o.earliest(from, to) }

func (o once) count(from, to int64) int64 {
	if _, ok := o.earliest(from, to); ok {
		return 1
	}
	return 0
}

func (o once) equal(other series) bool { return other == o }

// grid is the series of `every`: anchor plus any whole number of steps,
// negative ones included.
type grid struct{ anchor, step int64 }

func (g grid) earliest(from, to int64) (int64, bool) {
	instant := g.anchor + ceilDiv(from-g.anchor, g.step)*g.step
	return instant, instant <= to
}

func (g grid) latest(from, to int64) (int64, bool) {
	instant := g.anchor + floorDiv(to-g.anchor, g.step)*g.step
	return instant, instant >= from
}

func (g grid) count(from, to int64) int64 {
	return max(floorDiv(to-g.anchor, g.step)-ceilDiv(from-g.anchor, g.step)+1, 0)
}

func (g grid) equal(other series) bool { return other == g }
