package scenarios

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func utc(text string) time.Time { return must(time.Parse(time.DateTime, text)) }

func TestAnIntervalSurvivesDailyRestarts(t *testing.T) {
	runScenario(t, coarseTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("weekly", `{"every": "168h"}`, "200")
		s.Sleep(time.Minute)
		for range 22 {
			s.outage(day - 2*time.Minute) // being down costs the test less than being idle
			s.Sleep(2 * time.Minute)
		}
		acme.wantStarts("weekly", "2027-03-08 00:00:00", "2027-03-15 00:00:00", "2027-03-22 00:00:00")
	})
}

func TestStartAndEndBoundASchedule(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("cron", `{"cron": "* * * * *", "start_at": "2027-03-01T00:02:00Z", "end_at": "2027-03-01T00:03:30Z"}`, "200")
		acme.put("every", `{"every": "100s", "start_at": "2027-02-28T23:55:10Z"}`, "200")
		s.until("00:05:00")
		acme.wantStarts("cron", "00:02:00", "00:03:00")
		acme.wantStarts("every", "00:00:10", "00:01:50", "00:03:30")
		equal(s, "active triggers", acme.status().ActiveTriggers, 1)
	})
}

func TestAOneOffFiresOnceAndFreesItsPlaceInTheQuota(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"triggers": 1}}`)
		const once = `{"at": "2027-03-01T00:00:20Z"}`
		acme.put("once", once, "200")
		equal(s, "the limit", refusal(s.API.PutTrigger(s.ctx, "acme", "more", triggerSpec(hourly, "200"))).Limit, 1)
		s.until("00:00:30")

		equal(s, "saved again, it is active", acme.put("once", once, "200").Active, false)
		equal(s, "a new one in the past", refusal(s.API.PutTrigger(s.ctx, "acme", "past", triggerSpec(once, "200"))).Errors[0].Field, "at")
		acme.put("more", hourly, "200")
		s.until("00:02:00")
		acme.wantStarts("", "00:00:20")
	})
}

func TestDaylightSavingNeitherLosesNorDoublesAFire(t *testing.T) {
	for name, c := range map[string]struct{ cron, zone, from, fires string }{
		"a time that is skipped":     {"30 2 * * *", "America/New_York", "2027-03-14 06:15:00", "2027-03-14 07:00:00"},
		"a time that repeats":        {"30 1 * * *", "America/New_York", "2027-11-07 05:15:00", "2027-11-07 05:30:00"},
		"a midnight that is skipped": {"0 0 * * *", "America/Santiago", "2027-09-05 02:45:00", "2027-09-05 04:00:00"},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, virtual.Options{Timing: virtual.Coarse, Start: utc(c.from)}, func(s *scenario) {
				acme := s.tenant("acme", `{}`)
				acme.put("nightly", fmt.Sprintf(`{"cron": %q, "time_zone": %q}`, c.cron, c.zone), "200")
				acme.put("all-hours", fmt.Sprintf(`{"cron": "*/30 * * * *", "time_zone": %q}`, c.zone), "200")
				s.Sleep(2 * time.Hour)
				acme.wantStarts("nightly", c.fires)
				wantOnceEach(s, acme.calls("all-hours"), 4)
			})
		})
	}
}

func TestARareScheduleIsFoundAndAnImpossibleOneRefused(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		equal(s, "the leap day", clock(acme.put("leap", `{"cron": "0 0 29 2 *"}`, "200").Next.Instant), "2028-02-29 00:00:00")
		for _, cron := range []string{"0 0 30 2 *", "30-10 * * * *", "*/61 * * * *"} {
			problem := refusal(s.API.PutTrigger(s.ctx, "acme", "never", triggerSpec(fmt.Sprintf(`{"cron": %q}`, cron), "200")))
			equal(s, cron, problem.Status/100, http.StatusBadRequest/100)
			equal(s, cron, problem.Errors[0].Field, "cron")
		}
	})
}

func TestSmearSpreadsAHerdStablyAndNeverEarly(t *testing.T) {
	o := fineTiming
	o.Start = at("00:59:50")
	runScenario(t, o, func(s *scenario) {
		const tenants, perTenant = 10, 600
		for i := range tenants {
			t := s.tenant(fmt.Sprint("tenant", i), `{}`)
			t.putMany(perTenant-1, "smeared", `{"cron": "@hourly", "jitter": null}`, "200")
			t.put("exact", hourly, "200")
		}
		s.until("01:01:10")
		s.outage(58*time.Minute + 40*time.Second)
		s.until("02:01:10")

		wantOnceEach(s, s.Calls(), 2*tenants*perTenant)
		perSecond, offsets := map[int64]int{}, map[string]time.Duration{}
		for _, c := range s.Calls() {
			name, offset := c.Tenant+"/"+c.Trigger, c.Start.Sub(c.Instant)
			if before, again := offsets[name]; again && offset != before {
				s.Fatalf("%s ran %s after one instant, and %s after the next", name, before, offset)
			}
			if offset < 0 || offset >= time.Minute || c.Trigger == "exact" && offset != 0 {
				s.Fatalf("%s ran %s after its instant", name, offset)
			}
			offsets[name] = offset
			if perSecond[c.Start.Unix()]++; perSecond[c.Start.Unix()] > 150 {
				s.Fatalf("over 150 fires at %s", clock(c.Start))
			}
		}
	})
}

func TestSmearIsAnnouncedAndIsNoPartOfLateness(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		next := acme.put("sync", `{"cron": "* * * * *", "jitter": null}`, "200").Next
		between(s, "a smear within half the gap", next.Smear.Std(), time.Second, 30*time.Second)
		equal(s, "the due time", next.Due, next.Instant.Add(next.Smear.Std()))
		mentions(s, next.Note, "jitter", "0s")
		mentions(s, must(s.API.Preview(s.ctx, wire.PreviewRequest{Tenant: "acme", Trigger: "sync"})).Note, "jitter", "0s")
		s.until("00:01:50")

		equal(s, "the call", s.Calls()[0].Start, next.Due)
		figures := must(s.API.TenantLateness(s.ctx, "acme", fire.OnTime, client.Period{})).Classes[0]
		equal(s, "lateness", figures.Max, 0)
		between(s, "the reported smear", (figures.MaxSmear - next.Smear).Std().Abs(), 0, next.Smear.Std()/100)
	})
}
