package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

// naiveCron is a cron expression of plain lists, in which nil is a star. It
// shares no code with the package.
type naiveCron struct{ seconds, minutes, hours, days, weekdays []int }

func randomCron(random *rand.Rand) naiveCron {
	some := func(starPercent int, choices ...int) []int {
		if random.IntN(100) < starPercent {
			return nil
		}
		random.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
		return choices[:1+random.IntN(3)]
	}
	return naiveCron{
		seconds:  some(0, 0, 0, 30),
		minutes:  some(10, 0, 1, 15, 30, 44, 45, 59),
		hours:    some(25, 0, 1, 2, 3, 4, 12, 23),
		days:     some(80, 1, 7, 14, 28, 29, 30, 31),
		weekdays: some(70, 0, 1, 4, 5, 6),
	}
}

func (n naiveCron) String() string {
	var fields []string
	for _, values := range [][]int{n.seconds, n.minutes, n.hours, n.days, nil, n.weekdays} {
		items := []string{"*"}
		if values != nil {
			items = nil
		}
		for _, v := range values {
			items = append(items, strconv.Itoa(v))
		}
		fields = append(fields, strings.Join(items, ","))
	}
	return strings.Join(fields, " ")
}

func (n naiveCron) matches(wall time.Time) bool {
	in := func(values []int, v int) bool { return values == nil || slices.Contains(values, v) }
	if !in(n.minutes, wall.Minute()) || !in(n.hours, wall.Hour()) || !in(n.seconds, wall.Second()) {
		return false
	}
	day, weekday := in(n.days, wall.Day()), in(n.weekdays, int(wall.Weekday()))
	if n.days != nil && n.weekdays != nil {
		return day || weekday
	}
	return day && weekday
}

const tick = 30 * time.Second

// scan watches a wall clock, tick by tick, and fires whenever it passes a
// matching time that it has not passed before.
func (n naiveCron) scan(ticks []reading) []time.Time {
	var instants []time.Time
	passed := ticks[0].wall
	for _, now := range ticks[1:] {
		fires := false
		for passed.Before(now.wall) {
			passed = passed.Add(tick)
			fires = fires || n.matches(passed)
		}
		if n.hours == nil {
			fires = n.matches(now.wall)
		}
		if fires {
			instants = append(instants, now.real)
		}
	}
	return instants
}

type reading struct{ real, wall time.Time }

// readings covers the given UTC day and a day on each side.
func readings(t *testing.T, zone, day string) []reading {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	ticks := make([]reading, 72*time.Hour/tick)
	start := at(day+"T00:00:00Z").AddDate(0, 0, -1)
	for i := range ticks {
		now := start.Add(time.Duration(i) * tick)
		_, offset := now.In(location).Zone()
		ticks[i] = reading{real: now, wall: now.Add(time.Duration(offset) * time.Second)}
	}
	return ticks
}

func TestAgreesWithANaiveScan(t *testing.T) {
	eachClockChange(t, func(t *testing.T, zone string, ticks []reading, random *rand.Rand) {
		for range 12 {
			naive := randomCron(random)
			s := mustNew(t, schedule.Spec{Cron: naive.String(), TimeZone: zone})
			if err := checkAgainstScan(s, naive.scan(ticks), ticks, random); err != nil {
				t.Fatalf("%s: %v", naive, err)
			}
		}
	})
}

// eachClockChange runs check on the days around each of some awkward ones.
func eachClockChange(t *testing.T, check func(t *testing.T, zone string, ticks []reading, random *rand.Rand)) {
	for zone, days := range map[string]string{
		"UTC":                   "1970-01-01 2028-02-29",
		"America/New_York":      "1967-10-29 2027-03-14 2027-11-07 2040-12-31 2550-01-01 9227-03-14 9227-11-07",
		"America/Santiago":      "2027-04-04 2027-09-05", // changes at midnight
		"America/Havana":        "2027-03-14 2027-11-07", // repeats midnight
		"America/St_Johns":      "2006-10-29",            // goes back into the day before
		"America/Ciudad_Juarez": "2022-11-30",            // joins its yearly rule in mid-winter
		"Australia/Lord_Howe":   "2027-04-03 2027-10-02", // by half an hour
		"Antarctica/Troll":      "2027-03-28 2027-10-31", // by two hours
		"Pacific/Chatham":       "2027-04-03 2027-09-25", // at 02:45
		"Pacific/Apia":          "2011-12-30",            // skips a day
		"Pacific/Kwajalein":     "1969-09-30",            // repeats 23 hours
		"Africa/Monrovia":       "1972-01-07",            // by 44m30s
		"Asia/Kathmandu":        "1985-12-31",
	} {
		for day := range strings.FieldsSeq(days) {
			t.Run(zone+"/"+day, func(t *testing.T) {
				ticks := readings(t, zone, day)
				check(t, zone, ticks, rand.New(rand.NewPCG(1, uint64(ticks[0].wall.Unix()))))
			})
		}
	}
}

// checkAgainstScan checks s at each of the instants in want, then from random times between.
func checkAgainstScan(s *schedule.Schedule, want []time.Time, ticks []reading, random *rand.Rand) error {
	start, end := ticks[0].real.Add(1), ticks[len(ticks)-1].real
	if got := s.Count(start, end); got != int64(len(want)) {
		return fmt.Errorf("Count = %d, want %d", got, len(want))
	}
	if len(want) == 0 {
		return nil
	}
	if err := checkNextInstants(s, start, want); err != nil {
		return err
	}
	for range 50 {
		probe := start.Add(time.Duration(random.Int64N(int64(end.Sub(start)))))
		i, _ := slices.BinarySearchFunc(want, probe, time.Time.Compare)
		if got := s.Count(probe, end); got != int64(len(want)-i) {
			return fmt.Errorf("Count(%v, %v) = %d, want %d", probe, end, got, len(want)-i)
		}
		if got, _ := s.Next(probe); i < len(want) && !got.Equal(want[i]) {
			return fmt.Errorf("Next(%v) = %v, want %v", probe, got, want[i])
		}
		if got, _ := s.Last(probe); i > 0 && !got.Equal(want[i-1]) {
			return fmt.Errorf("Last(%v) = %v, want %v", probe, got, want[i-1])
		}
	}
	return nil
}
