package scenarios

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func TestPausedTimeIsNotMissedTime(t *testing.T) {
	runScenario(t, virtual.Options{Timing: virtual.Coarse, Start: midnight.Add(-51 * time.Hour)}, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", minutely, "200")
		s.Sleep(30 * time.Second)
		acme.pause("sync")
		s.Sleep(30 * time.Minute)
		s.outage(59 * time.Hour)
		s.until("09:00:30")
		acme.resume("sync")
		s.until("09:01:30")

		acme.wantStarts("sync", "09:01:00")
		ledger := acme.ledger("sync")
		equal(s, "instants due and paused", [2]int64{ledger.Due, ledger.Paused}, [2]int64{1, 3600})
	})
}

func TestATriggerCanBeCreatedPausedAndStaysSoWhenSaved(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "* * * * *", "paused": true}`, "200")
		s.until("00:01:10")
		equal(s, "its state", acme.put("sync", `{"cron": "*/30 * * * * *"}`, "200").State(), "paused")
		s.until("00:02:10")
		acme.resume("sync")
		s.until("00:02:50")
		acme.wantStarts("sync", "00:02:30")
	})
}

func TestAnEditNeverFiresAPastInstant(t *testing.T) {
	runScenario(t, virtual.Options{Timing: virtual.Coarse, Start: at("07:59:00")}, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("daily", `{"cron": "0 8 * * *"}`, "200")
		s.until("08:01:00")
		s.outage(5*time.Hour + 58*time.Minute)
		s.until("14:00:00")
		equal(s, "the reply", clock(acme.patch("daily", `{"cron": "0 10 * * *"}`).Next.Instant), "2027-03-02 10:00:00")
		s.Sleep(5 * time.Minute)
		s.outage(19*time.Hour + 50*time.Minute)
		s.Sleep(10 * time.Minute)
		acme.wantStarts("daily", "08:00:00", "2027-03-02 10:00:00")
	})
}

func TestAnEditStopsAFireThatIsAlreadyArmed(t *testing.T) {
	o := deployedTiming
	o.Start = at("22:59:50")
	runScenario(t, o, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("daily", `{"cron": "0 23 * * *"}`, "200")
		s.until("22:59:59.5")
		equal(s, "slots armed", acme.status().InFlight, 1)
		acme.patch("daily", `{"cron": "0 5 * * *"}`)
		s.until("23:00:10")
		s.outage(6*time.Hour - 20*time.Second)
		s.Sleep(20 * time.Second)
		acme.wantStarts("daily", "2027-03-02 05:00:00")
		acme.wantHistory("daily", "2027-03-02 05:00:00 on-time succeeded")
	})
}

// Each change is made to a fire in each stage before its call.
func TestWhatAChangeDoesToAFireThatHasNotStarted(t *testing.T) {
	const (
		ran, never = "on-time succeeded", ""
		spec       = `{"cron": "10 0 0 * * *"}`
	)
	for name, c := range map[string]struct {
		change func(acme tenant)
		// What becomes of the fire if the change comes before its instant, within its smear, or while it waits.
		early, smeared, waiting string
	}{
		"pause": {
			func(acme tenant) { acme.pause("sync") },
			never, "on-time cancelled (paused)", "on-time waiting (paused)",
		},
		"pause and resume": {
			func(acme tenant) { acme.pause("sync"); acme.resume("sync") },
			ran, "on-time cancelled (paused)", ran,
		},
		"new schedule": {
			func(acme tenant) { acme.patch("sync", `{"cron": "0 5 * * *"}`) },
			never, "on-time cancelled (edited)", ran,
		},
		"new schedule with the same instant": {
			func(acme tenant) { acme.patch("sync", `{"cron": "10 0 0,12 * * *"}`) },
			ran, "on-time cancelled (edited)", ran,
		},
		"same schedule spelt differently": {
			func(acme tenant) { acme.patch("sync", `{"cron": "10 0 0 ? * sun-sat", "description": "new"}`) },
			ran, ran, ran,
		},
		"new target": {
			func(acme tenant) { acme.patch("sync", `{"target": `+scriptedTarget("404")+`}`) },
			"on-time failed (rejected)", "on-time failed (rejected)", "on-time failed (rejected)",
		},
		"delete": {
			func(acme tenant) { acme.delete("sync") },
			never, "on-time cancelled (deleted)", "on-time cancelled (deleted)",
		},
		"delete and create again": {
			func(acme tenant) { acme.delete("sync"); acme.put("sync", spec, "200") },
			ran, "on-time cancelled (deleted)", "on-time cancelled (deleted)",
		},
	} {
		stage := func(stage, want string, reach func(s *scenario, acme tenant)) {
			t.Run(name+"/"+stage, func(t *testing.T) {
				runScenario(t, fineTiming, func(s *scenario) {
					acme := s.tenant("acme", `{"quotas": {"in_flight": 2}}`)
					acme.put("sync", spec, "200")
					reach(s, acme)
					c.change(acme)
					s.until("00:00:40")
					if want == never {
						acme.wantHistory("sync")
					} else {
						acme.wantHistory("sync", "00:00:10 "+want)
					}
					calls := 0
					if want == ran || want == "on-time failed (rejected)" {
						calls = 1
					}
					wantOnceEach(s, acme.calls("sync"), calls)
				})
			})
		}
		stage("admitted", c.early, func(s *scenario, _ tenant) { s.until("00:00:08") })
		stage("armed", c.early, func(s *scenario, acme tenant) {
			s.until("00:00:09.7") // a second change still comes before the instant, though the first waits for claims
			equal(s, "slots armed", acme.status().InFlight, 1)
		})
		stage("smeared", c.smeared, func(s *scenario, acme tenant) {
			between(s, "the smear", acme.patch("sync", `{"jitter": "25s"}`).Next.Smear.Std(), 4*time.Second, 25*time.Second)
			s.until("00:00:10.5")
		})
		stage("smeared and armed", c.smeared, func(s *scenario, acme tenant) {
			s.SleepUntil(acme.patch("sync", `{"jitter": "25s"}`).Next.Due.Add(-100 * time.Millisecond))
			equal(s, "slots armed", acme.status().InFlight, 1)
		})
		stage("waiting", c.waiting, func(s *scenario, acme tenant) {
			acme.occupy(2, "30s")
			s.until("00:00:20")
		})
	}
}

func TestAPauseHoldsWaitingFiresWithoutMakingThemMissed(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		acme.put("sync", `{"cron": "* * * * *", "catch_up": {"policy": "none"}}`, "200")
		acme.occupy(1, "90s")
		s.until("00:01:10")
		acme.pause("sync")
		behind := acme.job(`{}`, "200")
		s.until("00:01:20")
		acme.wantHistory("sync", "00:01:00 on-time waiting (paused)")
		s.until("00:04:10")
		equal(s, "the job behind it", acme.fire(behind).State, fire.Succeeded)
		acme.resume("sync")
		s.until("00:04:30")
		acme.wantHistory("sync", "00:01:00 on-time succeeded")
	})
}

func TestAFireThatWaitedThroughAPauseIsNotMissed(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		acme.put("sync", `{"cron": "* * * * *", "catch_up": {"policy": "none"}}`, "200")
		acme.occupy(1, "4m20s")
		s.until("00:01:10")
		acme.pause("sync")
		s.until("00:04:10")
		acme.resume("sync")
		s.until("00:04:30")
		acme.wantHistory("sync", "00:01:00 on-time succeeded")
	})
}

func TestAPauseHoldsRetriesAndADeleteCancelsThem(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("paused", `{"cron": "10 0 0 * * *"}`, "503, 200")
		acme.put("backing-off", `{"cron": "10 0 0 * * *"}`, "503, 200")
		acme.put("failing", `{"cron": "10 0 0 * * *"}`, "503 in 5s, 200")
		acme.put("succeeding", `{"cron": "10 0 0 * * *"}`, "200 in 5s")
		s.until("00:00:12")
		acme.pause("paused")
		for _, name := range []string{"backing-off", "failing", "succeeding"} {
			acme.delete(name)
		}
		s.until("00:01:00")
		wantOnceEach(s, s.Calls(), 4)
		acme.wantHistory("paused", "00:00:10 on-time waiting (paused)")
		acme.wantHistory("backing-off", "00:00:10 on-time cancelled (deleted)")
		acme.wantHistory("failing", "00:00:10 on-time cancelled (deleted)")
		acme.wantHistory("succeeding", "00:00:10 on-time succeeded")
		acme.resume("paused")
		s.until("00:01:05")
		acme.wantHistory("paused", "00:00:10 on-time succeeded")
	})
}

func TestATriggerMadeAgainInheritsNoWork(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		acme.put("sync", minutely, "200")
		acme.occupy(1, "30s")
		s.Sleep(time.Second)
		batch := acme.backfill("sync", windowOfLast(time.Hour))
		acme.run("sync")
		s.Sleep(5 * time.Second)
		acme.delete("sync")
		acme.put("sync", minutely, "200")
		s.until("00:01:30")
		acme.wantStarts("sync", "00:01:00")
		equal(s, "the backfill", acme.progress(batch), "finished: 60 cancelled")
	})
}
