package scenarios

import (
	"net/http"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestARepeatedSubmissionWithAnIdempotencyKeyAddsNothing(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"waiting": 4}}`)
		acme.suspend()
		must(s.API.SubmitJobs(s.ctx, "acme", jobsFromJSON(`[{"id": "known"}]`)))
		request, once := jobsFromJSON(`[{}, {"id": "known"}, {"id": "new"}, {}]`), client.Idempotent("k")
		first := must(s.API.SubmitJobs(s.ctx, "acme", request, once))
		equal(s, "accepted and repeated", [2]int{first.Accepted, first.Repeated}, [2]int{3, 1})
		s.Sleep(time.Second)
		equal(s, "a repeat at the quota", must(s.API.SubmitJobs(s.ctx, "acme", request, once)), first)

		acme.unsuspend(wire.Release)
		s.Sleep(2 * time.Second)
		for i := range first.Jobs {
			first.Jobs[i].State = fire.Succeeded
		}
		equal(s, "a repeat once they have run", must(s.API.SubmitJobs(s.ctx, "acme", request, once)), first)
		request.Defaults.Target.HTTP.Body = "other"
		mentions(s, refusal(s.API.SubmitJobs(s.ctx, "acme", request, once)).Detail, "Idempotency-Key")
		s.Sleep(2 * time.Second)
		wantOnceEach(s, s.Calls(), 4)
		equal(s, "under another key", must(s.API.SubmitJobs(s.ctx, "acme", request, client.Idempotent("other"))).Accepted, 2)
	})
}

func TestTheReceiptOfAKnownJobSaysWhatBecameOfIt(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.tenant("acme", `{}`)
		request := jobsFromJSON(`[{"id": "good"}, {"id": "bad", "target": ` + scriptedTarget("404") + `}, {"id": "slow", "target": ` + scriptedTarget("200 in 1m") + `},
			{"id": "unwanted", "at": "2027-04-01T00:00:00Z"}, {"id": "later", "at": "2027-04-01T00:00:00Z"}]`)
		must(s.API.CancelFire(s.ctx, "acme", must(s.API.SubmitJobs(s.ctx, "acme", request)).Jobs[3].Key))
		s.Sleep(2 * time.Second)
		equal(s, "the receipts", mapSlice(must(s.API.SubmitJobs(s.ctx, "acme", request)).Jobs, func(r wire.JobReceipt) string {
			return string(r.State) + " " + string(r.Reason)
		}), []string{"succeeded ", "failed rejected", "running ", "cancelled cancelled", "waiting "})

		s.Down(functions.Dispatch) // so that no purge runs
		must(s.API.CancelBatch(s.ctx, "acme", must(s.API.Job(s.ctx, "acme", "later")).Batch))
		equal(s, "the receipt once its batch is cancelled", must(s.API.SubmitJobs(s.ctx, "acme", request)).Jobs[4].State, fire.Cancelled)
		equal(s, "the job", must(s.API.Job(s.ctx, "acme", "later")).Fire.State, fire.Cancelled)
		s.Up()
		s.Sleep(15 * time.Second)
	})
}

func TestATenantThatIsMadeAgainUsesNoOldKey(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		for range 3 {
			acme := s.tenant("acme", `{}`)
			acme.put("sync", `{"cron": "*/4 * * * * *"}`, "200")
			receipt := must(s.API.SubmitJobs(s.ctx, "acme", jobsFromJSON(`[{"id": "q4-report", "at": "2027-01-01T00:00:00Z"}]`))).Jobs[0]
			s.Sleep(5 * time.Second)
			job := must(s.API.Job(s.ctx, "acme", "q4-report"))
			equal(s, "the job's fire", [3]string{job.Fire.Key, job.Fire.Job, describeState(job.Fire)}, [3]string{receipt.Key, "q4-report", "on-time succeeded"})
			equal(s, "its instant", job.Fire.Instant, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			for _, err := s.API.DeleteTenant(s.ctx, "acme"); client.StatusOf(err) != http.StatusNotFound; _, err = s.API.Tenant(s.ctx, "acme") {
				s.Sleep(time.Second)
			}
		}
		equal(s, "the first tenant's key", s.Calls()[0].Key, "acme~~20270101T000000Z~job-q4-report")
		between(s, "calls", len(s.Calls()), 6, 9)
		wantOnceEach(s, s.Calls(), len(s.Calls()))
	})
}
