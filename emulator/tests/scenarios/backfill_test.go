package scenarios

import (
	"net/http"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestABackfillRunsAHalfOpenWindowFromBeforeTheTriggerWasMade(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		acme.put("sync", `{"cron": "@hourly", "jitter": "60s"}`, "200 in 10s")
		dana, window := acme.as("dana", wire.Operator), windowOfLast(3*time.Hour)
		window.DryRun = true
		plan := must(dana.Backfill(s.ctx, "acme", "sync", window))
		s.Sleep(5 * time.Second)
		equal(s, "the plan", [3]int{int(plan.Count), len(s.Calls()), len(acme.audit("backfill.start"))}, [3]int{3, 0, 0})

		window.DryRun = false
		batch := must(dana.Backfill(s.ctx, "acme", "sync", window)).ID
		s.Sleep(15 * time.Second)
		equal(s, "progress", acme.progress(batch), "running: 1 succeeded, 2 remaining")
		s.Sleep(20 * time.Second)
		equal(s, "progress", acme.progress(batch), "finished: 3 succeeded")
		equal(s, "calls", mapSlice(s.Calls(), func(c virtual.Call) string { return c.Class + " " + clock(c.Instant) }),
			[]string{"backfill 2027-02-28 21:00:00", "backfill 2027-02-28 22:00:00", "backfill 2027-02-28 23:00:00"})
		entry := acme.audit("backfill.start")[0]
		equal(s, "the audited reason", entry.Why, window.Reason)
		mentions(s, entry.Actor, "dana")
		mentions(s, string(entry.After), `"count":3`, "2027-02-28T21:00:00Z")
	})
}

func TestABackfillNeedsAnOperatorAPastWindowAndAReason(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", hourly, "200")
		equal(s, "an editor", refusal(acme.as("eve", wire.Editor).Backfill(s.ctx, "acme", "sync", windowOfLast(day))).Status, http.StatusForbidden)
		for window, field := range map[wire.BackfillRequest]string{
			{From: midnight.Add(-day), To: midnight}:                         "reason",
			{From: midnight.Add(-day), To: midnight.Add(day), Reason: "why"}: "to",
			{From: midnight, To: midnight.Add(-day), Reason: "why"}:          "to",
		} {
			equal(s, "the field at fault", refusal(s.API.Backfill(s.ctx, "acme", "sync", window)).Errors[0].Field, field)
		}
		s.Sleep(5 * time.Second)
		acme.wantHistory("sync")
	})
}

func TestALargeBackfillLeavesRoomForOnTimeFiresAndALargerOneIsRefused(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 50}`)
		acme := s.tenant("acme", `{}`)
		acme.put("history", minutely, "200 in 30s")
		acme.putMany(10, "live", `{"cron": "20 0 0 * * *"}`, "200 in 30s")
		problem := refusal(s.API.Backfill(s.ctx, "acme", "history", windowOfLast(5001*time.Minute)))
		equal(s, "count and limit", [2]int64{problem.Count, problem.Limit}, [2]int64{5001, 5000})
		mentions(s, problem.Detail, "5001", "5000")
		acme.backfill("history", windowOfLast(5000*time.Minute))
		s.until("00:00:25")

		wantOnceEach(s, acme.calls("history"), 35)
		wantOnceEach(s, s.Calls().Where(ofClass(fire.OnTime)), 10)
		equal(s, "the delay of on-time fires", worstDelay(s.Calls().Where(ofClass(fire.OnTime))), 0)
	})
}

func TestAShedBackfillSaysWhyItWaitsAndThenFinishes(t *testing.T) {
	runScenario(t, coarseTiming, func(s *scenario) {
		s.pool("default", `{"slots": 10}`)
		busy, acme := s.tenant("busy", `{}`), s.tenant("acme", `{}`)
		busy.occupy(9*6, "10m") // all that one tenant may hold, for an hour
		acme.put("sync", `{"cron": "0 12 * * *"}`, "200 in 30s")
		s.Sleep(10 * time.Second)
		batch := acme.backfill("sync", windowOfLast(20*day))
		s.until("00:59:00")
		acme.wantStates("sync", stateCounts{"backfill waiting (tier_ceiling)": 20})
		tier := must(s.API.PoolStatus(s.ctx, "default", 10)).Tiers[3]
		equal(s, "the tier", tier, wire.TierStatus{Tier: "backfill", Ceiling: 7, Shedding: true, Deferred: map[fire.Reason]int64{fire.TierCeiling: 20}})

		busy.occupy(5, "20m")
		s.until("01:10:00")
		equal(s, "progress", acme.progress(batch), "finished: 20 succeeded")
		equal(s, "backfill fires at once", acme.calls("").Peak(), 2)
	})
}

func TestBackfillFiresHaveKeysOfTheirOwn(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"every": "10s"}`, "200")
		s.until("00:00:25")
		window := wire.BackfillRequest{From: at("00:00:01"), To: at("00:00:25"), Reason: "again"}
		acme.backfill("sync", window)
		acme.backfill("sync", window)
		s.Sleep(2 * time.Second)
		wantOnceEach(s, s.Calls(), 6)
		equal(s, "successes in the ledger", acme.ledger("sync").Succeeded, 2)
		equal(s, "backfills of one instant", len(acme.explain("sync", "00:00:10").Others), 2)
	})
}

func TestCancellingABackfillStopsAllThatHasNotStarted(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 3}}`)
		acme.put("sync", `{"cron": "* 1-23 * * *"}`, "200 in 10s")
		batch := acme.backfill("sync", windowOfLast(1000*time.Minute))
		s.Sleep(15 * time.Second)
		must(s.API.CancelBatch(s.ctx, "acme", batch, client.Because("wrong window")))
		s.Sleep(30 * time.Second)

		wantOnceEach(s, s.Calls(), 4)
		b := must(s.API.Batch(s.ctx, "acme", batch))
		equal(s, "its state", b.State, wire.BatchCancelled)
		equal(s, "succeeded, stopped and remaining", [3]int64{b.Succeeded, b.Cancelled + b.Dropped, b.Remaining}, [3]int64{4, 996, 0})
		equal(s, "waiting", acme.status().Waiting, 0)
		equal(s, "the audited reason", acme.audit("batch.cancel")[0].Why, "wrong window")
	})
}

func TestABackfillWaitsWhileItsTriggerIsPaused(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		acme.put("sync", hourly, "200 in 5s")
		begun := acme.backfill("sync", windowOfLast(3*time.Hour))
		s.Sleep(3 * time.Second)
		acme.pause("sync")
		later := acme.backfill("sync", windowOfLast(2*time.Hour))
		s.Sleep(30 * time.Second)
		wantOnceEach(s, s.Calls(), 1)
		acme.wantStates("sync", stateCounts{"backfill succeeded": 1, "backfill waiting (paused)": 2})
		acme.resume("sync")
		s.Sleep(30 * time.Second)
		equal(s, "the first", acme.progress(begun), "finished: 3 succeeded")
		equal(s, "the second", acme.progress(later), "finished: 2 succeeded")
	})
}

func TestAManualRunWorksWhilePausedAndConsumesNoInstant(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("paused", `{"cron": "* * * * *", "paused": true}`, "503, 200")
		acme.put("live", `{"every": "30s"}`, "200")
		must(s.API.RunTrigger(s.ctx, "acme", "paused", client.Because("checking the fix")))
		equal(s, "the audited reason", acme.audit("trigger.run")[0].Why, "checking the fix")
		s.until("00:00:30")
		acme.run("live") // at the very instant
		acme.run("live")
		s.until("00:01:10")
		acme.wantHistory("paused", "00:00:00 manual succeeded")
		acme.wantStarts("live", "00:00:30", "00:00:30", "00:00:30", "00:01:00")
		wantOnceEach(s, acme.calls("live"), 4)
		wantOnceEach(s, acme.calls("live").Where(ofClass(fire.Manual)), 2)
	})
}

func TestAnIdempotencyKeyMakesARepeatHarmless(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", hourly, "200")
		ask := func() [2]string {
			defer s.Sleep(5 * time.Second)
			return [2]string{
				must(s.API.RunTrigger(s.ctx, "acme", "sync", client.Idempotent("run-1"))).Key,
				must(s.API.Backfill(s.ctx, "acme", "sync", windowOfLast(2*time.Hour), client.Idempotent("fill-1"))).ID,
			}
		}
		equal(s, "the second replies", ask(), ask())
		reused := refusal(s.API.Backfill(s.ctx, "acme", "sync", windowOfLast(day), client.Idempotent("fill-1")))
		mentions(s, reused.Detail, "Idempotency-Key")
		wantOnceEach(s, s.Calls(), 3)
		equal(s, "audit entries", len(acme.audit("trigger.run"))+len(acme.audit("backfill.start")), 2)
	})
}

func TestABackfillSpendsOnlyTheUpperHalfOfTheRate(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"rate": 10}}`)
		acme.put("history", minutely, "200")
		acme.putMany(5, "live", `{"cron": "15 0 0 * * *"}`, "200")
		acme.backfill("history", windowOfLast(day))
		s.until("00:00:20")
		between(s, "calls in 10 s", len(s.Calls().Where(startedIn("00:00:02", "00:00:12"))), 98, 102)
		equal(s, "why the rest wait", acme.status().Lanes[2].Reason, fire.RateLimit)
		wantOnceEach(s, s.Calls().Where(ofClass(fire.OnTime)), 5)
		equal(s, "the delay of on-time fires", worstDelay(s.Calls().Where(ofClass(fire.OnTime))), 0)
		equal(s, "on-time fires that found a token", acme.status().ScheduledLateness.Count, 5)
	})
}
