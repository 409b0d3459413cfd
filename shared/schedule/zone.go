package schedule

import (
	_ "embed"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for hosts that have no zone database
)

// zoneNames lists the IANA zones. It lets a name be written in any case, and it
// keeps out names such as "Local" and "localtime" whose meaning depends on the host.
//
//go:embed zones.txt
var zoneNames string

// zones loads each zone on first use, by its name in lower case.
var zones = func() map[string]func() (*zone, error) {
	loaders := map[string]func() (*zone, error){}
	for name := range strings.FieldsSeq(zoneNames) {
		loaders[strings.ToLower(name)] = sync.OnceValues(func() (*zone, error) { return loadZone(name) })
	}
	loaders[""] = loaders["utc"]
	return loaders
}()

func findZone(name string) (*zone, error) {
	load, ok := zones[strings.ToLower(strings.TrimSpace(name))]
	if !ok {
		return nil, fmt.Errorf("%.64q is not an IANA time zone such as Europe/London or UTC", name)
	}
	return load()
}

// A period is the Unix seconds [start, end) during which a zone keeps one
// offset from UTC. Before start the offset was previous.
type period struct {
	start, end       int64
	offset, previous int64
}

// A zone is a list of periods, each with a different offset from the one before.
//
// They are worked out once, because time.Time.ZoneBounds cannot be relied on past a zone's listed changes:
// it reports bounds at which nothing changes, and some that do not contain the time asked about.
type zone struct {
	name     string
	location *time.Location
	periods  []period
}

const (
	// The Gregorian calendar repeats every 400 years, weekdays included. No zone
	// lists a change after cycleStart (the year 2150), so its yearly rule repeats
	// too and the table need hold only one cycle.
	cycleStart  = 5680281600
	cycleLength = 146097 * secondsPerDay
	tableEnd    = cycleStart + cycleLength + 366*secondsPerDay

	forever = 1 << 50 // seconds; beyond any instant, yet safe in sums
)

func loadZone(name string) (*zone, error) {
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	at := time.Time{}.In(location)
	_, offset := at.Zone()
	periods := []period{{start: -forever, end: forever, offset: int64(offset), previous: int64(offset)}}
	for at.Unix() < tableEnd {
		_, end := at.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(at) { // ZoneBounds ends a leap year one day early.
			end = at.Add(24 * time.Hour)
		}
		at = end
		current := &periods[len(periods)-1]
		if _, offset := at.Zone(); int64(offset) != current.offset {
			current.end = at.Unix()
			periods = append(periods, period{start: at.Unix(), end: forever, offset: int64(offset), previous: current.offset})
		}
	}
	return &zone{name: name, location: location, periods: periods}, nil
}

// periodAt returns the period that contains the Unix second t. A time beyond the list is looked up a whole
// number of 400-year cycles earlier.
func (z *zone) periodAt(t int64) period {
	var cycles int64
	if keepsChanging := z.periods[len(z.periods)-1].start > cycleStart; keepsChanging && t > cycleStart {
		cycles = (t - cycleStart) / cycleLength * cycleLength
	}
	p := z.periods[sort.Search(len(z.periods)-1, func(i int) bool { return z.periods[i].end > t-cycles })]
	p.start += cycles
	p.end += cycles
	return p
}

// instantOf returns the Unix second at which the clocks first reach a wall time.
func (z *zone) instantOf(wall int64) int64 {
	p := z.periodAt(wall - secondsPerDay) // no offset is as large as a day
	for wall-p.offset >= p.end {
		p = z.periodAt(p.end)
	}
	return max(wall-p.offset, p.start)
}

// repeats reports whether the clocks have shown the wall time of t before.
func (z *zone) repeats(t time.Time) bool {
	return z.instantOf(t.Unix()+z.periodAt(t.Unix()).offset) != t.Unix()
}

// equal is true for two names of one zone, such as UTC and Etc/UTC.
func (z *zone) equal(o *zone) bool { return z == o || slices.Equal(z.periods, o.periods) }

func (z *zone) isUTC() bool { return len(z.periods) == 1 && z.periods[0].offset == 0 }
