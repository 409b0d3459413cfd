package chart

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func labels(ticks []Tick) (all []string) {
	for _, t := range ticks {
		all = append(all, t.Label)
	}
	return all
}

func TestAxisEndsOnARoundNumber(t *testing.T) {
	for most, want := range map[float64][]string{
		0:    {"0", "1"},
		2.5:  {"0", "1", "2", "3"},
		36:   {"0", "10", "20", "30", "40"},
		100:  {"0", "20", "40", "60", "80", "100"},
		1300: {"0", "500", "1k", "1.5k"},
	} {
		_, ticks := Axis(most)
		if diff := cmp.Diff(want, labels(ticks)); diff != "" {
			t.Errorf("up to %g: %s", most, diff)
		}
	}
}

func TestStackStaysInsideItsBar(t *testing.T) {
	// A pool that has just shrunk holds more than its slots.
	got := Stack(40, Part{"a", 10}, Part{"none", 0}, Part{"b", 50}).Segments
	if diff := cmp.Diff([]Segment{{"a", 0, 25}, {"b", 25, 75}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestHistogramKeepsRareAttemptsVisible(t *testing.T) {
	columns := Histogram([]Bucket{{Count: 1_000_000}, {Count: 0}, {Count: 1}}).Columns
	if columns[0].Height != 100 || columns[1].Height != 0 || columns[2].Height < 1 {
		t.Errorf("columns are %v", columns)
	}
}

func TestTimelineIsLogarithmicAndBreaksAtGaps(t *testing.T) {
	from := time.Date(2027, 2, 1, 9, 0, 0, 0, time.UTC)
	at := func(minute int, late time.Duration) Point {
		return Point{from.Add(time.Duration(minute) * time.Minute), late, late.String()}
	}
	p := Timeline(from, from.Add(50*time.Minute), time.Minute, []Series{
		{"a", []Point{at(0, 0), at(1, 100*time.Millisecond), at(49, 10*time.Second)}},
	})
	for _, diff := range []string{
		cmp.Diff([]Line{{"a", "M1 100L3 50M99 0", "M99 0h0"}}, p.Lines),
		cmp.Diff([]string{"1ms", "10ms", "100ms", "1s", "10s"}, labels(p.Y)),
		cmp.Diff([]string{"09:00", "09:10", "09:20", "09:30", "09:40", "09:50"}, labels(p.X)),
		cmp.Diff(Band{2, 2, "Feb 1 09:01 UTC\n100ms"}, p.Bands[1]),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}
