package schedule_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

var noon = at("2027-01-04T12:00:00Z")

func smearOf(t *testing.T, spec schedule.Spec, id schedule.Identity) time.Duration {
	t.Helper()
	s, err := schedule.New(spec, id)
	if err != nil {
		t.Fatal(err)
	}
	return s.Due(noon).Sub(noon)
}

// The figure is pinned because an upgrade must not move anyone's due times.
func TestSmearIsAStableFraction(t *testing.T) {
	const ofAMinute = 48_053 * time.Millisecond
	for _, c := range []struct {
		spec schedule.Spec
		want time.Duration
	}{
		{schedule.Spec{Cron: "@hourly"}, ofAMinute},
		{schedule.Spec{Cron: "@hourly", Jitter: jitter(0)}, 0},
		{schedule.Spec{Cron: "@hourly", Jitter: jitter(6 * time.Second)}, ofAMinute / 10},
		{schedule.Spec{Cron: "* * * * *"}, ofAMinute / 2},
		{schedule.Spec{Every: every(10 * time.Second)}, ofAMinute / 12},
		{schedule.Spec{At: noon}, ofAMinute},
		{schedule.Spec{Cron: "* * * * *", EndAt: noon.Add(time.Second)}, ofAMinute},
	} {
		if got, want := smearOf(t, c.spec, testTrigger), c.want.Truncate(time.Millisecond); got != want {
			t.Errorf("%+v: smear = %v, want %v", c.spec, got, want)
		}
	}
}

func TestSmearSpreadsTriggersEvenly(t *testing.T) {
	for name, identify := range map[string]func(i int) schedule.Identity{
		"one tenant": func(i int) schedule.Identity { return schedule.Identity{Tenant: "acme", Trigger: fmt.Sprint("t", i)} },
		"one name":   func(i int) schedule.Identity { return schedule.Identity{Tenant: fmt.Sprint("t", i), Trigger: "sync"} },
	} {
		perSecond := make([]int, 60)
		for i := range 6000 {
			smear := smearOf(t, schedule.Spec{Cron: "@hourly"}, identify(i))
			if smear < 0 || smear >= time.Minute {
				t.Fatalf("%+v: smear = %v", identify(i), smear)
			}
			perSecond[smear/time.Second]++
		}
		if slices.Min(perSecond) < 50 || slices.Max(perSecond) > 150 {
			t.Errorf("%s: fires per second = %v, want 50 to 150", name, perSecond)
		}
	}
}

func TestDueTimesKeepTheOrderOfInstants(t *testing.T) {
	start, end := at("2027-03-14T05:00:00Z"), at("2027-03-14T09:00:00Z")
	for _, spec := range []schedule.Spec{
		{Cron: "0,1,59 0,59 * * * *", Jitter: jitter(time.Hour)},
		{Cron: "59 59 1,2 * * *", TimeZone: "America/New_York"},
		{Every: every(601_001 * time.Millisecond), Jitter: jitter(24 * time.Hour)},
	} {
		spec.StartAt, spec.EndAt = start, end
		for i := range 100 {
			s, err := schedule.New(spec, schedule.Identity{Tenant: "acme", Trigger: fmt.Sprint(i)})
			if err != nil {
				t.Fatal(err)
			}
			var previous time.Time
			for instant := range s.Between(start, end) {
				due := s.Due(instant)
				if due.Before(instant) || !s.Due(previous).Before(instant) || due.Nanosecond()%1e6 != 0 {
					t.Fatalf("%+v: %v is due at %v, and the one before at %v", spec, instant, due, s.Due(previous))
				}
				if got, _ := s.LastDue(due); !got.Equal(instant) {
					t.Fatalf("%+v: LastDue(%v) = %v, want %v", spec, due, got, instant)
				}
				if got, ok := s.LastDue(due.Add(-1)); !got.Equal(previous) || ok == previous.IsZero() {
					t.Fatalf("%+v: LastDue(just before %v) = %v, %t; want %v", spec, due, got, ok, previous)
				}
				previous = instant
			}
			if previous.IsZero() {
				t.Fatalf("%+v: no instants", spec)
			}
		}
	}
}
