package scenarios

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func TestEachOverlapRuleWithWorkThatOutlastsItsPeriod(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("allow", `{"every": "20s"}`, "200 in 30s")
		acme.put("skip", `{"every": "20s", "overlap": "skip"}`, "200 in 30s")
		acme.put("queue", `{"every": "20s", "overlap": "queue"}`, "200 in 30s")
		s.until("00:01:25")

		acme.wantStarts("allow", "00:00:20", "00:00:40", "00:01:00", "00:01:20")
		acme.wantHistory("skip", "00:00:20 on-time succeeded", "00:00:40 on-time skipped (overlap)",
			"00:01:00 on-time running", "00:01:20 on-time skipped (overlap)")
		acme.wantStarts("queue", "00:00:20", "00:00:50", "00:01:20")
		acme.wantHistory("queue", "00:00:20 on-time succeeded", "00:00:40 on-time succeeded",
			"00:01:00 on-time running", "00:01:20 on-time waiting (overlap)")
		equal(s, "slots held, none by the fire that waits", acme.status().InFlight, 2+1+1)
	})
}

func TestAScheduledFireWaitsForAManualRunAndThenRuns(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "1 * * * *", "overlap": "skip"}`, "200 in 90s")
		s.until("00:00:50")
		acme.run("sync")
		s.until("00:02:00")
		acme.wantHistory("sync", "00:00:50 manual running", "00:01:00 on-time waiting (overlap)")
		s.until("00:04:00")
		acme.wantHistory("sync", "00:00:50 manual succeeded", "00:01:00 on-time succeeded")
		acme.wantStarts("sync", "00:00:50", "00:02:20")
		equal(s, "calls at once", s.Calls().Peak(), 1)
	})
}

func TestALongManualRunCausesNoSkipEvenWithoutCatchUp(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "* * * * *", "overlap": "skip", "catch_up": {"policy": "none"}}`, "200 in 90s")
		s.until("00:00:50")
		acme.run("sync")
		s.Sleep(time.Second)
		s.SetTarget(virtual.Answer(200, time.Second))
		s.until("00:02:50")
		acme.wantHistory("sync", "00:00:50 manual succeeded", "00:01:00 on-time succeeded", "00:02:00 on-time succeeded")
	})
}

func TestOnlyAScheduledFireThatMeetsAScheduledFireIsSkipped(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "* * * * *", "overlap": "skip"}`, "200 in 8s")
		s.outage(5*time.Minute + 45*time.Second)
		s.until("00:06:05") // behind a catch-up fire
		acme.run("sync")
		acme.backfill("sync", windowOfLast(2*time.Minute))
		s.until("00:07:50")
		acme.wantStates("sync", stateCounts{"catch-up succeeded": 5, "on-time succeeded": 2, "manual succeeded": 1, "backfill succeeded": 2})
		equal(s, "calls at once", s.Calls().Peak(), 1)
		between(s, "the wait of a scheduled fire", worstDelay(s.Calls().Where(ofClass(fire.OnTime))), 0, 9*time.Second)
	})
}

func TestATimeoutFreesTheTriggerAndNoShorterOneIsHidden(t *testing.T) {
	runScenario(t, coarseTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		const spec = `{"cron": "@hourly", "overlap": "skip", "timeout": "10m"}`
		acme.put("hangs", spec, "silence")
		acme.put("slow", spec, "200 in 4m")
		acme.put("slowest", `{"cron": "@hourly", "timeout": "29m"}`, "200 in 28m59s")
		s.until("02:05:00")

		// A retry was still waiting for its answer when the next hour came.
		acme.wantHistory("hangs", "01:00:00 on-time failed (truncated)", "02:00:00 on-time running")
		equal(s, "its calls at once", acme.calls("hangs").Peak(), 1)
		first := acme.explain("hangs", "01:00:00").Fire.Attempts[0]
		equal(s, "the first attempt", first.Ended.Sub(first.Started), 10*time.Minute)
		acme.wantHistory("slow", "01:00:00 on-time succeeded", "02:00:00 on-time succeeded")
		acme.wantStarts("slow", "01:00:00", "02:00:00")
		acme.wantStarts("slowest", "01:00:00", "02:00:00")
	})
}

func TestDroppingTheOverlapRuleReleasesWhatItHeld(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "@yearly", "overlap": "queue"}`, "200 in 20s")
		for range 5 {
			acme.run("sync")
		}
		s.Sleep(5 * time.Second)
		acme.wantStates("sync", stateCounts{"manual running": 1, "manual waiting (overlap)": 4})
		acme.patch("sync", `{"overlap": "allow"}`)
		s.until("00:00:25")
		acme.wantStates("sync", stateCounts{"manual succeeded": 1, "manual running": 4})
	})
}

func TestOneQueryListsEverySkipAndTheLedgerBalances(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("slow", `{"cron": "10,20 0 * * * *", "overlap": "skip"}`, "200 in 15s")
		acme.put("stale", `{"cron": "1,9 * * * *", "catch_up": {"window": "5m"}}`, "200")
		s.until("00:00:30")
		s.outage(10 * time.Minute)
		s.Sleep(5 * time.Second)

		var skips []string
		for _, f := range acme.fires(client.FireFilter{State: fire.Skipped}) {
			skips = append(skips, f.Trigger+" "+clock(f.Instant)+" "+string(f.Reason))
		}
		equal(s, "skips", skips, []string{"slow 00:00:20 overlap", "stale 00:01:00 catch_up_window"})
		for _, trigger := range []string{"slow", "stale"} {
			l := acme.ledger(trigger)
			equal(s, "due, succeeded and skipped", [3]int64{l.Due, l.Succeeded, l.Skipped}, [3]int64{2, 1, 1})
			equal(s, "balanced", l.Balanced, true)
		}
	})
}
