package schedule

import (
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Clock reads and writes times as a zone's clocks show them.
type Clock struct{ zone *zone }

// Clock returns the clock of the zone that s names in cron or time_zone, or else
// of UTC. It looks at nothing else, so s may be incomplete.
func (s Spec) Clock() (Clock, error) {
	z, err := findZone(s.TimeZone)
	if err != nil {
		return Clock{}, invalid.Field("time_zone", "%v", err)
	}
	named, _, err := cutZone(strings.Fields(s.Cron))
	if err != nil {
		return Clock{}, invalid.Field("cron", "%v", err)
	}
	if named != nil {
		z = named
	}
	return Clock{z}, nil
}

// UTC is the clock of a schedule that names no zone.
func UTC() Clock {
	c, _ := Spec{}.Clock() // UTC needs no database
	return c
}

// NamesZone reports whether s gives a zone, if only UTC.
func (s Spec) NamesZone() bool {
	named, _, _ := cutZone(strings.Fields(s.Cron))
	return named != nil || s.TimeZone != ""
}

// Location is the clock's zone, under its IANA name.
func (c Clock) Location() *time.Location { return c.zone.location }

// IsUTC is true under any of UTC's names.
func (c Clock) IsUTC() bool { return c.zone.isUTC() }

// Read returns the instant that m stands for, in UTC. As in cron, a wall time that the clocks skip means the
// end of the gap, and one that they repeat means its first occurrence.
func (c Clock) Read(m span.Moment) time.Time {
	if !m.Wall {
		return m.Time.UTC()
	}
	return time.Unix(c.zone.instantOf(m.Time.Unix()), int64(m.Time.Nanosecond())).UTC()
}

// Write returns text that Read turns back into t, to the millisecond. It has
// an offset only if the wall time alone would be read as another instant.
func (c Clock) Write(t time.Time) string {
	const layout = "2006-01-02 15:04:05.999"
	if t = t.In(c.zone.location); c.zone.repeats(t) {
		return t.Format(layout + "Z07:00")
	}
	return t.Format(layout)
}
