package manifest

import (
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// wallTime is a time without an offset. It cannot be converted until the whole
// of its mapping has been read, since time_zone may come after it.
type wallTime struct {
	span.Moment
	into *time.Time
	at   place
}

// zoned is a mapping that may give a zone.
type zoned interface {
	NamesZone() bool
	Clock() (schedule.Clock, error)
}

func (r *reader) readTime(into *time.Time, text string, at place) error {
	m, ok := span.ReadDate(text)
	if !ok {
		return fmt.Errorf("%.60q is not a time such as 2027-02-01T02:30:00Z", text)
	}
	if *into = m.Time.UTC(); m.Wall {
		r.wallTimes = append(r.wallTimes, wallTime{m, into, at})
	}
	return nil
}

// placeTimes converts r.wallTimes[from:] in the zone that their mapping names. If it
// names none they are refused: the file would mean different times on different machines.
func (r *reader) placeTimes(mapping any, from int) {
	for _, t := range r.wallTimes[from:] {
		z, ok := mapping.(zoned)
		if !ok {
			r.refuse(t.at, "needs an offset, as in 2027-02-01T02:30:00Z")
		} else if !z.NamesZone() {
			r.refuse(t.at, "needs an offset, as in 2027-02-01T02:30:00Z, or a time_zone to be read in")
		} else if clock, err := z.Clock(); err == nil { // a bad zone is reported as such
			*t.into = clock.Read(t.Moment)
		}
	}
	r.wallTimes = r.wallTimes[:from]
}
