package schedule_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const day = 24 * time.Hour

func TestWholeDaysHoldTheWallTime(t *testing.T) {
	for name, c := range map[string]struct {
		every       time.Duration
		start, want string
	}{
		"across March":          {14 * day, "2027-03-01T08:00:00-05:00", "2027-03-15T08:00:00-04:00"},
		"with milliseconds":     {7 * day, "2027-11-01T08:00:00.25-04:00", "2027-11-08T08:00:00.25-05:00"},
		"into a gap":            {day, "2027-03-13T02:30:00-05:00", "2027-03-14T03:00:00-04:00"},
		"from a second showing": {day, "2027-11-07T01:30:00-05:00", "2027-11-08T01:30:00-05:00"},
		"other lengths do not":  {36 * time.Hour, "2027-03-13T08:00:00-05:00", "2027-03-14T21:00:00-04:00"},
	} {
		s := mustNew(t, schedule.Spec{Every: every(c.every), StartAt: at(c.start), TimeZone: "America/New_York"})
		want := []time.Time{at(c.start).UTC(), at(c.want).UTC()}
		if err := checkNextInstants(s, at("2020-01-01T00:00:00Z"), want); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := checkNextInstants(s.Unbounded(), want[0].Add(-2*time.Hour), want); err != nil {
			t.Errorf("%s, unbounded: %v", name, err)
		}
	}
}

func TestWholeDaysCountFromCreation(t *testing.T) {
	s := mustNew(t, schedule.Spec{Every: every(100 * day), TimeZone: "America/New_York"})
	if err := checkNextInstants(s, at("2020-01-01T00:00:00Z"), []time.Time{at("2027-04-11T11:00:00Z"), at("2027-07-20T11:00:00Z")}); err != nil {
		t.Error(err)
	}
}

func TestWholeDaysExplainAGap(t *testing.T) {
	s := mustNew(t, schedule.Spec{Every: every(day), StartAt: at("2027-03-01T02:30:00-05:00"), TimeZone: "America/New_York"})
	want := schedule.Shift{Kind: schedule.ShiftGap, Instant: at("2027-03-14T07:00:00Z"), Wall: "2027-03-14 02:30:00"}
	if got, _ := s.Shift(want.Instant); got != want {
		t.Errorf("Shift = %+v", got)
	}
}

// scanInterval watches a wall clock from the anchor on, and fires whenever it
// has gone a further step past the anchor's reading.
func scanInterval(ticks []reading, anchor int, step time.Duration) []time.Time {
	instants, due := []time.Time{ticks[anchor].real}, ticks[anchor].wall.Add(step)
	for _, now := range ticks[anchor:] {
		for ; !now.wall.Before(due); due = due.Add(step) {
			instants = append(instants, now.real)
		}
	}
	return slices.CompactFunc(instants, time.Time.Equal)
}

func TestWholeDaysAgreeWithANaiveScan(t *testing.T) {
	eachClockChange(t, func(t *testing.T, zone string, ticks []reading, random *rand.Rand) {
		const perHour = int(time.Hour / tick)
		for anchor := perHour / 2; anchor < 40*perHour; anchor += perHour / 2 {
			step := day * time.Duration(1+random.IntN(4)/3)
			s := mustNew(t, schedule.Spec{Every: every(step), StartAt: ticks[anchor].real, TimeZone: zone})
			if err := checkAgainstScan(s, scanInterval(ticks, anchor, step), ticks, random); err != nil {
				t.Fatalf("every %s from %s: %v", step, ticks[anchor].real, err)
			}
		}
	})
}

func TestClockReadsWhatItWrites(t *testing.T) {
	clock, err := schedule.Spec{Cron: "TZ=america/new_york"}.Clock()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ typed, instant, written string }{
		{"2027-02-01 08:00", "2027-02-01T13:00:00Z", "2027-02-01 08:00:00"},
		{"2027-07-01", "2027-07-01T04:00:00Z", "2027-07-01 00:00:00"},
		{"2027-02-01T08:00:00.5Z", "2027-02-01T08:00:00.5Z", "2027-02-01 03:00:00.5"},
		{"2027-03-14 02:30", "2027-03-14T07:00:00Z", "2027-03-14 03:00:00"},
		{"2027-11-07 01:30", "2027-11-07T05:30:00Z", "2027-11-07 01:30:00"},
		{"2027-11-07 01:30-05:00", "2027-11-07T06:30:00Z", "2027-11-07 01:30:00-05:00"},
	} {
		for _, text := range []string{c.typed, c.written} {
			if m, ok := span.ReadDate(text); !ok || !clock.Read(m).Equal(at(c.instant)) {
				t.Errorf("Read(%s) = %s, want %s", text, clock.Read(m), c.instant)
			}
		}
		if got := clock.Write(at(c.instant)); got != c.written {
			t.Errorf("Write(%s) = %s, want %s", c.instant, got, c.written)
		}
	}
}
