package schedule_test

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

var nightly = schedule.Spec{Cron: "30 2 * * MON-FRI", TimeZone: "Europe/London"}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		if _, err := schedule.New(nightly, testTrigger); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	s := mustNew(b, nightly)
	for b.Loop() {
		s.Next(noon)
	}
}

func BenchmarkMissTenYearsOfWholeDays(b *testing.B) {
	s := mustNew(b, schedule.Spec{Every: every(day), TimeZone: "Europe/London"})
	now := noon.AddDate(10, 0, 0)
	for b.Loop() {
		s.Miss(noon, now, schedule.CatchUp{}, now)
	}
}

func BenchmarkDue(b *testing.B) {
	s := mustNew(b, nightly)
	instant, _ := s.Next(noon)
	for b.Loop() {
		s.Due(instant)
	}
}

func BenchmarkMissTenYearsOfSeconds(b *testing.B) {
	s := mustNew(b, schedule.Spec{Cron: "* * 0-22 * * *", TimeZone: "Europe/London"})
	now := noon.AddDate(10, 0, 0)
	for b.Loop() {
		s.Miss(noon, now, schedule.CatchUp{}, now)
	}
}
