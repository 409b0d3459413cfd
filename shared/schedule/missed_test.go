package schedule_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

func TestMissAfterAnOutage(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		cron    string
		outage  time.Duration
		catchUp schedule.CatchUp
		want    [3]int64 // outside the window, by policy, kept
	}{
		{"* * * * *", 12 * time.Hour, schedule.CatchUp{}, [3]int64{0, 0, 720}},
		{"* * * * *", 3653 * day, schedule.CatchUp{}, [3]int64{3652 * 1440, 0, 1440}},
		{"TZ=Europe/London * * * * * *", 3653 * day, schedule.CatchUp{}, [3]int64{3652 * 86400, 0, 86400}},
		{"*/5 * * * * *", 14 * day, schedule.CatchUp{Policy: schedule.PolicyNone}, [3]int64{0, 14 * 17280, 0}},
		{"*/5 * * * * *", 14 * day, schedule.CatchUp{Policy: schedule.PolicyLatest}, [3]int64{13 * 17280, 17279, 1}},
		{"*/5 * * * * *", 14 * day, schedule.CatchUp{Window: every(time.Hour)}, [3]int64{14*17280 - 720, 0, 720}},
		{"@weekly", 14 * day, schedule.CatchUp{Policy: schedule.PolicyLatest}, [3]int64{2, 0, 0}},
	} {
		m := mustNew(t, schedule.Spec{Cron: c.cron}).Miss(noon.Add(1-c.outage), noon, c.catchUp, noon)
		if got := [3]int64{m.OutsideWindow.Count, m.ByPolicy.Count, m.Kept.Count}; got != c.want {
			t.Errorf("%s, %v down, %+v: counts = %v, want %v", c.cron, c.outage, c.catchUp, got, c.want)
		}
	}
}

func TestMissAgreesWithSortingEachInstant(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	minutes := func() time.Duration { return time.Duration(1+random.IntN(120)) * time.Minute }
	policies := []schedule.Policy{"", schedule.PolicyAll, schedule.PolicyLatest, schedule.PolicyNone}
	for _, spec := range []schedule.Spec{{Cron: "0,1,7,30 * * * *"}, {Every: every(7 * time.Minute)}, {At: noon.Add(time.Hour)}} {
		s := mustNew(t, spec)
		for range 2000 {
			first := noon.Add(minutes())
			last := first.Add(minutes() - 10*time.Minute)
			now := last.Add(minutes() / 2)
			c := schedule.CatchUp{Policy: policies[random.IntN(len(policies))], Window: every(minutes())}

			var want schedule.Missed
			instants := slices.Collect(s.Between(first, last))
			for i, instant := range instants {
				run := &want.Kept
				switch {
				case c.Policy != schedule.PolicyNone && now.Sub(instant) >= c.Window.Std():
					run = &want.OutsideWindow
				case c.Policy == schedule.PolicyNone, c.Policy == schedule.PolicyLatest && i < len(instants)-1:
					run = &want.ByPolicy
				}
				if run.Count == 0 {
					run.First = instant
				}
				run.Last = instant
				run.Count++
			}
			if got := s.Miss(first, last, c, now); got != want {
				t.Fatalf("%+v: Miss(%v, %v, %+v, %v) =\n%+v, want\n%+v", spec, first, last, c, now, got, want)
			}
		}
	}
}

func TestCatchUpValidate(t *testing.T) {
	for c, field := range map[schedule.CatchUp]string{
		{}: "",
		{Policy: schedule.PolicyLatest, Window: every(time.Hour)}: "",
		{Policy: "some"}:            "policy",
		{Window: every(-time.Hour)}: "window",
	} {
		if err := c.Validate(); fieldOf(err) != field {
			t.Errorf("%+v: error = %v, want field %q", c, err, field)
		}
	}
}
