package scenarios

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const longEnded = `{"cron": "@hourly", "end_at": "2027-01-01T00:00:00Z"}`

func (t tenant) triggerNames() []string {
	return mapSlice(must(t.s.API.Triggers(t.s.ctx, t.name, "", client.Page{})).Items, func(t wire.Trigger) string { return t.Name })
}

// oneOff makes a trigger that fires in a second, and waits until it has.
func (t tenant) oneOff(name, script string) {
	t.put(name, fmt.Sprintf(`{"at": %q}`, time.Now().Add(time.Second).Format(time.RFC3339)), script)
	t.s.Sleep(3 * time.Second)
}

func TestTriggersThatHaveEndedAlreadyKeepToTheQuota(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"triggers": 5}}`)
		acme.putMany(5, "ended", longEnded, "200")
		problem := refusal(s.API.PutTrigger(s.ctx, "acme", "sixth", triggerSpec(longEnded, "200")))
		equal(s, "status, count and limit", [3]int64{int64(problem.Status), problem.Count, problem.Limit}, [3]int64{http.StatusConflict, 6, 5})
		acme.putMany(5, "active", hourly, "200")
		acme.patch("ended0000", `{"description": "can still be edited"}`)
		acme.delete("ended0000")
		acme.put("sixth", longEnded, "200")
		equal(s, "triggers", len(acme.triggerNames()), 10)
	})
}

func TestEndingTriggersByAnEditStoresNoMoreOfThem(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"triggers": 2}}`)
		for i := range 20 {
			name := fmt.Sprintf("t%02d", i)
			acme.put(name, hourly, "200")
			acme.put(name, longEnded, "200")
			s.Sleep(time.Second)
		}
		equal(s, "triggers", acme.triggerNames(), []string{"t18", "t19"})
	})
}

func TestOneOffsGoOnForEverAndOnlyTheNewestAreKept(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"triggers": 3}}`)
		for i := range 12 {
			acme.oneOff(fmt.Sprintf("t%02d", i), "200")
		}
		equal(s, "triggers", acme.triggerNames(), []string{"t09", "t10", "t11"})
		acme.wantStates("", stateCounts{"on-time succeeded": 12})
		equal(s, "who deleted the rest", acme.audit("trigger.delete")[8].Actor, "fairlane")
	})
}

func TestAnEndedTriggerIsKeptWhileDeletingItWouldLoseWork(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"triggers": 2}}`)
		acme.put("filling", `{"cron": "@hourly", "end_at": "2027-01-01T00:00:00Z", "paused": true}`, "200")
		filling := acme.backfill("filling", windowOfLast(time.Hour))
		equal(s, "the backfill", acme.progress(filling), "running: 1 remaining")
		acme.oneOff("failed", "404, 200")
		acme.oneOff("running", "200 in 30s")
		acme.oneOff("also-failed", "404, 200")
		s.Sleep(15 * time.Second)
		equal(s, "triggers", acme.triggerNames(), []string{"also-failed", "failed", "filling", "running"})
		mentions(s, refusal(s.API.PutTrigger(s.ctx, "acme", "more", triggerSpec(hourly, "200"))).Detail, "ended triggers")

		acme.redrive(`{}`)
		s.Sleep(45 * time.Second)
		acme.wantStates("", stateCounts{"backfill succeeded": 2, "on-time succeeded": 1})
		equal(s, "triggers once their work is done", len(acme.triggerNames()), 2)
		equal(s, "the backfill", acme.progress(filling), "running: 1 remaining")
		acme.put("more", hourly, "200")
	})
}

func TestAnEndedTriggerCanBeBackfilledPastItsEnd(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", longEnded, "200")
		batch := acme.backfill("sync", windowOfLast(3*time.Hour))
		s.Sleep(5 * time.Second)
		equal(s, "progress", acme.progress(batch), "finished: 3 succeeded")
	})
}

func TestATenantFarOverItsQuotaLosesOneEndedTriggerForEachThatEnds(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"triggers": 7}}`)
		for i := range 7 {
			acme.oneOff(fmt.Sprint("t", i), "200")
		}
		must(s.API.PatchTenant(s.ctx, "acme", []byte(`{"quotas": {"triggers": 2}}`)))
		acme.oneOff("t7", "200")
		acme.oneOff("t8", "200")
		equal(s, "triggers", acme.triggerNames(), []string{"t2", "t3", "t4", "t5", "t6", "t7", "t8"})

		// What it deletes itself it does not get back.
		acme.delete("t5")
		acme.oneOff("t9", "200")
		equal(s, "triggers after a delete", acme.triggerNames(), []string{"t3", "t4", "t6", "t7", "t8", "t9"})
	})
}
