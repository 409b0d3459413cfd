package simulate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

func (l Load) endRate() float64 { return valueOr(l.RampTo, l.Rate) }

// maxFires is an upper bound on the fires of one replica.
func (l Load) maxFires(end span.Duration) float64 {
	length := cmp.Or(l.Until, end) - l.From
	switch {
	case l.Burst == 0:
		return math.Ceil((l.Rate + l.endRate()) / 2 * length.Std().Seconds())
	case l.Every == 0:
		return float64(l.Burst)
	default:
		return float64(l.Burst) * math.Ceil(float64(length)/float64(l.Every))
	}
}

// fireRange is some of one load's fires, numbered from next up to but not
// including end. A fire's due time and length follow from its number, so a
// backlog takes no memory and both orders see the same fires.
type fireRange struct {
	load      Load    // with Until and JobMax filled in
	offset    float64 // from 0 to 1: how far into its interval each fire of a rate is due
	seed      uint64
	next, end int
}

func newFireRange(load Load, end span.Duration, random *rand.Rand) fireRange {
	load.Until, load.JobMax = cmp.Or(load.Until, end), cmp.Or(load.JobMax, load.Job)
	s := fireRange{load: load, offset: random.Float64(), seed: random.Uint64(), end: int(load.maxFires(end))}
	s.end = s.dueBefore(load.Until.Std())
	return s
}

// due never decreases with the fire's number, n.
func (s *fireRange) due(n int) time.Duration {
	l := &s.load
	if l.Burst > 0 {
		within := float64(l.Spread) * float64(n%l.Burst) / float64(l.Burst)
		return l.From.Std() + time.Duration(n/l.Burst)*l.Every.Std() + time.Duration(within)
	}
	// Solves rate*t + slope*t*t/2 = count in the form that is stable at any slope.
	count, length := float64(n)+s.offset, (l.Until - l.From).Std().Seconds()
	slope := (l.endRate() - l.Rate) / length
	seconds := 2 * count / (l.Rate + math.Sqrt(l.Rate*l.Rate+2*slope*count))
	if seconds < length { // false too for the NaN of a count that a falling ramp never reaches
		return l.From.Std() + time.Duration(seconds*float64(time.Second))
	}
	return l.Until.Std()
}

// dueBefore counts the remaining fires that are due before the given time.
func (s *fireRange) dueBefore(at time.Duration) int {
	if s.next == s.end || s.due(s.next) >= at {
		return 0
	}
	return sort.Search(s.end-s.next, func(i int) bool { return s.due(s.next+i) >= at })
}

// take removes the first fire and returns its due time and length.
func (s *fireRange) take() (due, length time.Duration) {
	n := s.next
	s.next++
	extra := rand.NewPCG(s.seed, uint64(n)).Uint64() % uint64(s.load.JobMax-s.load.Job+1)
	return s.due(n), s.load.Job.Std() + time.Duration(extra)
}

// takeBefore removes the fires that are due before the given time and returns them.
func (s *fireRange) takeBefore(at time.Duration) fireRange {
	front := *s
	s.next += s.dueBefore(at)
	front.end = s.next
	return front
}

func (s *fireRange) meanJob() time.Duration { return (s.load.Job + s.load.JobMax).Std() / 2 }
