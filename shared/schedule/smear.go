package schedule

import (
	"math/bits"
	"time"

	"github.com/cespare/xxhash/v2"
)

// smearFraction places a trigger within its smear. Changing the hash would move
// the due time of every trigger in every deployment.
func smearFraction(id Identity) uint64 {
	return xxhash.Sum64String(id.Tenant + "\x00" + id.Trigger)
}

// Due returns instant plus its smear: the trigger's own fraction of the smaller
// of the jitter and half the gap to the next instant. A due time therefore
// comes before the next instant, and due times rise strictly with instants.
func (s *Schedule) Due(instant time.Time) time.Time {
	milli := ceilMilli(instant)
	if s.jitter == 0 {
		return fromMilli(milli)
	}
	width := s.jitter
	if next, ok := s.earliest(milli + 1); ok {
		width = min(width, (next-milli)/2)
	}
	smear, _ := bits.Mul64(s.fraction, uint64(width))
	return fromMilli(min(milli+int64(smear), maxMilli))
}

// LastDue returns the latest instant whose due time is at or before t.
func (s *Schedule) LastDue(t time.Time) (time.Time, bool) {
	instant, ok := s.Last(t)
	if ok && s.Due(instant).After(t) {
		return s.Last(instant.Add(-time.Millisecond))
	}
	return instant, ok
}
