package schedule_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

var testTrigger = schedule.Identity{Tenant: "acme", Trigger: "report", Created: at("2027-01-01T12:00:00.7Z")}

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

func every(d time.Duration) span.Duration { return span.Duration(d) }

func jitter(d time.Duration) *span.Duration { return new(span.Duration(d)) }

func mustNew(tb testing.TB, spec schedule.Spec) *schedule.Schedule {
	tb.Helper()
	s, err := schedule.New(spec, testTrigger)
	if err != nil {
		tb.Fatalf("New(%+v): %v", spec, err)
	}
	return s
}

func fieldOf(err error) string {
	if problem, ok := errors.AsType[*invalid.Error](err); ok {
		return problem.Field
	}
	return ""
}

// checkNextInstants checks that Next, Last, Count and Between all agree that want, which
// is not empty, are the first instants after the given time.
func checkNextInstants(s *schedule.Schedule, after time.Time, want []time.Time) error {
	previous := after
	for i, instant := range want {
		if got, _ := s.Next(previous); !got.Equal(instant) || got.Location() != time.UTC {
			return fmt.Errorf("Next(%v) = %v, want %v", previous, got, instant)
		}
		if got, _ := s.Last(instant); !got.Equal(instant) {
			return fmt.Errorf("Last(%v) = %v, want the same", instant, got)
		}
		if got, _ := s.Last(instant.Add(-1)); got.After(previous) || i > 0 && !got.Equal(previous) {
			return fmt.Errorf("Last(just before %v) = %v, but nothing lies after %v", instant, got, previous)
		}
		if got := s.Count(after.Add(1), instant); got != int64(i+1) {
			return fmt.Errorf("Count(just after %v, %v) = %d, want %d", after, instant, got, i+1)
		}
		previous = instant
	}
	if got := slices.Collect(s.Between(after.Add(1), previous)); !slices.EqualFunc(got, want, time.Time.Equal) {
		return fmt.Errorf("Between(just after %v, %v) = %v, want %v", after, previous, got, want)
	}
	return nil
}
