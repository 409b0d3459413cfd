package scenarios

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// jobsFromJSON is a request for a JSON list of jobs, whose target answers 200.
func jobsFromJSON(list string) wire.JobsRequest {
	return parse[wire.JobsRequest](`{"defaults": {"target": ` + scriptedTarget("200") + `}, "jobs": ` + list + `}`)
}

func TestJobsRunUnsmearedAtTheirTimeAndARepeatIsHarmless(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		first := must(s.API.SubmitJobs(s.ctx, "acme", jobsFromJSON(
			`[{"id": "now"}, {"id": "past", "at": "2020-01-01T00:00:00Z"}, {"id": "later", "at": "2027-03-01T00:00:30Z"}]`)))
		s.until("00:00:10")
		equal(s, "progress", acme.progress(first.Batch), "running: 2 succeeded, 1 remaining")
		second := must(s.API.SubmitJobs(s.ctx, "acme", jobsFromJSON(`[{"id": "now"}, {"id": "later"}, {"id": "new"}]`)))
		equal(s, "accepted and repeated", [2]int{second.Accepted, second.Repeated}, [2]int{1, 2})
		equal(s, "the key of a repeat", second.Jobs[1].Key, first.Jobs[2].Key)
		s.until("00:00:40")
		acme.wantStarts("", "00:00:00", "00:00:00", "00:00:10", "00:00:30")
		acme.wantStates("", stateCounts{"on-time succeeded": 4})
		between(s, "the delay of the later job", must(s.API.Job(s.ctx, "acme", "later")).Fire.Started.Sub(at("00:00:30")), 0, time.Millisecond)
	})
}

func TestJobsAreAcceptedAllOrNone(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"waiting": 1500}}`)
		acme.suspend()
		bad := refusal(s.API.SubmitJobs(s.ctx, "acme", jobsFromJSON(`[{"id": "good"}, {"id": "bad", "timeout": "1h"}]`)))
		equal(s, "the field at fault", bad.Errors[0].Field, "jobs[1].timeout")
		equal(s, "the field at fault", refusal(s.API.SubmitJobs(s.ctx, "acme", jobsRequest(1001, `{}`, "200"))).Errors[0].Field, "jobs")
		acme.submit(1000, `{}`, "200")

		// The dispatcher has yet to hear of the first thousand.
		request := httptest.NewRequest(http.MethodPost, "/v1/tenants/acme/jobs", bytes.NewReader(must(json.Marshal(jobsRequest(501, `{}`, "200")))))
		request.Header = http.Header{"Authorization": {"Bearer " + s.API.Key}, "Content-Type": {"application/json"}}
		answer := httptest.NewRecorder()
		s.Handler().ServeHTTP(answer, request)
		equal(s, "past the waiting limit", answer.Code, http.StatusTooManyRequests)
		equal(s, "the limit", parse[wire.Problem](answer.Body.String()).Limit, 1500)
		between(s, "Retry-After", must(strconv.Atoi(answer.Header().Get("Retry-After"))), 1, 60)
		acme.submit(500, `{}`, "200")
		s.Sleep(time.Second)
		equal(s, "waiting", acme.status().Waiting, 1500)
	})
}

func TestCancellingOneBatchOfJobsLeavesAnother(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 2}}`)
		unwanted := acme.submit(600, `{}`, "200 in 10s").Batch
		s.Sleep(time.Second)
		wanted := acme.submit(2, `{}`, "200").Batch
		must(s.API.CancelBatch(s.ctx, "acme", unwanted))
		s.Sleep(15 * time.Second)
		equal(s, "the first", acme.progress(unwanted), "cancelled: 2 succeeded, 598 cancelled")
		equal(s, "the second", acme.progress(wanted), "finished: 2 succeeded")
	})
}

const completesLater = `{"completion": {"heartbeat_timeout": "30s", "deadline": "2m"}}`

// worker holds the callback token of the target's nth call.
func (s *scenario) worker(n int) *client.Client { return s.Client(s.Calls()[n].CallbackToken) }

var success, failure = wire.WorkerResult{Status: fire.Succeeded}, wire.WorkerResult{Status: fire.Failed}

func TestASlotStaysHeldWithNoFunctionRunningUntilTheWorkerReports(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		key := acme.job(completesLater, "202")
		s.Sleep(time.Second)
		behind := acme.job(`{}`, "202")
		s.outage(time.Second) // there is no function to lose
		for range 3 {
			s.Sleep(25 * time.Second)
			equal(s, "the pulse", must(s.worker(0).Heartbeat(s.ctx)), wire.Pulse{Until: time.Now().Add(30 * time.Second)})
		}
		acme.wantStates("", stateCounts{"on-time running": 1, "on-time waiting (tenant_cap)": 1})
		equal(s, "the report", must(s.worker(0).Complete(s.ctx, wire.WorkerResult{Status: fire.Succeeded, Message: "12 pages"})).Recorded, true)
		equal(s, "a repeat", must(s.worker(0).Complete(s.ctx, failure)).Recorded, false)
		s.Sleep(time.Second)
		equal(s, "attempts", outcomes(acme.fire(key)), []fire.Outcome{fire.Success})
		equal(s, "the response", acme.fire(key).Attempts[0].Response, "12 pages")
		equal(s, "202 without the setting", acme.fire(behind).State, fire.Succeeded)
		equal(s, "its token", s.Calls()[1].CallbackToken, "")
	})
}

func TestASilentWorkersJobRunsAgainAndItsLateReportIsHarmless(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		key := acme.job(completesLater, "202")
		s.until("00:00:10")
		must(s.worker(0).Heartbeat(s.ctx))
		s.until("00:00:39")
		equal(s, "in flight", acme.status().InFlight, 1)
		s.until("00:00:42")
		equal(s, "in flight", acme.status().InFlight, 0)
		s.until("00:00:50")

		// The second attempt has the same slot, but the first token is not good for it.
		equal(s, "a late heartbeat stops", must(s.worker(0).Heartbeat(s.ctx)).Stop, true)
		equal(s, "a late report", must(s.worker(0).Complete(s.ctx, success)).Recorded, false)
		equal(s, "the token elsewhere", refusal(s.worker(1).Tenant(s.ctx, "acme")).Status, http.StatusUnauthorized)
		must(s.worker(1).Complete(s.ctx, failure))
		s.Sleep(15 * time.Second)
		must(s.worker(2).Complete(s.ctx, wire.WorkerResult{Status: fire.Failed, Retry: new(false)}))
		f := acme.fire(key)
		equal(s, "attempts", outcomes(f), []fire.Outcome{fire.Transient, fire.Transient, fire.Permanent})
		mentions(s, f.Attempts[0].Error, "heartbeat")
	})
}

func TestHeartbeatsDoNotOutlastTheDeadline(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("report", `{"cron": "5 0 0 * * *", "retry": {"attempts": 1}, "completion": {"deadline": "45s"}}`, "202")
		s.until("00:00:06")
		for !must(s.worker(0).Heartbeat(s.ctx)).Stop {
			s.Sleep(time.Second)
		}
		equal(s, "when the worker is told to stop", clock(time.Now()), "00:00:50")
		s.Sleep(2 * time.Second)
		acme.wantHistory("report", "00:00:05 on-time failed (attempts_exhausted)")
		mentions(s, acme.fire(s.Calls()[0].Key).Attempts[0].Error, "deadline")
	})
}

func TestAHeartbeatTellsTheWorkerOfACancel(t *testing.T) {
	for name, cancel := range map[string]func(tenant, wire.Submission){
		"of its fire":   func(t tenant, job wire.Submission) { must(t.s.API.CancelFire(t.s.ctx, t.name, job.Jobs[0].Key)) },
		"of its batch":  func(t tenant, job wire.Submission) { must(t.s.API.CancelBatch(t.s.ctx, t.name, job.Batch)) },
		"of its tenant": func(t tenant, _ wire.Submission) { must(t.s.API.DeleteTenant(t.s.ctx, t.name)) },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, fineTiming, func(s *scenario) {
				acme := s.tenant("acme", `{}`)
				job := acme.submit(1, completesLater, "202")
				s.Sleep(5 * time.Second)
				cancel(acme, job)
				s.Sleep(5 * time.Second)
				inFlight := func() int { return must(s.API.PoolStatus(s.ctx, "default", 1)).InFlight }
				equal(s, "stop", must(s.worker(0).Heartbeat(s.ctx)).Stop, true)
				equal(s, "in flight while it winds down", inFlight(), 1)
				must(s.worker(0).Complete(s.ctx, failure))
				s.Sleep(20 * time.Second)
				equal(s, "in flight", inFlight(), 0)
				wantOnceEach(s, s.Calls(), 1)
			})
		})
	}
}

// A discard is of what built up, and a worker that was at work all along is no part of that.
func TestADiscardLeavesARunningWorkerAlone(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.job(completesLater, "202")
		s.Sleep(5 * time.Second)
		acme.suspend()
		s.Sleep(5 * time.Second)
		acme.unsuspend(wire.Discard)
		equal(s, "stop", must(s.worker(0).Heartbeat(s.ctx)).Stop, false)
	})
}

func TestAReportAheadOfThe202IsTheOutcome(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.SetTarget(func(ctx context.Context, call delivery.Call) delivery.Result {
			must(s.Client(call.CallbackToken).Complete(s.ctx, success))
			return virtual.Answer(http.StatusAccepted, 2*time.Second)(ctx, call)
		})
		acme := s.tenant("acme", `{}`)
		key := acme.job(completesLater, "")
		s.Sleep(time.Minute)
		equal(s, "attempts", outcomes(acme.fire(key)), []fire.Outcome{fire.Success})
		equal(s, "in flight", acme.status().InFlight, 0)
	})
}

func TestAConcurrencyKeyIsSharedByJobsAndTriggersOfOneTenant(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme, other := s.tenant("acme", `{}`), s.tenant("other", `{}`)
		const key = `"concurrency": {"key": "db", "limit": 2}`
		acme.put("vacuum", `{"cron": "5 0 0 * * *", "overlap": "skip", `+key+`}`, "200 in 10s")
		acme.submit(6, `{`+key+`}`, "200 in 10s")
		other.submit(2, `{`+key+`}`, "200 in 10s")
		s.until("00:00:07")
		acme.wantStates("", stateCounts{"on-time running": 2, "on-time waiting (concurrency_key)": 5})
		other.wantStates("", stateCounts{"on-time running": 2})
		equal(s, "in flight", acme.status().InFlight, 2)
		s.until("00:00:45")
		acme.wantStates("", stateCounts{"on-time succeeded": 7})
		acme.wantStarts("vacuum", "00:00:10") // ahead of the jobs that came before it
		equal(s, "calls at once", acme.calls("").Peak(), 2)
	})
}

func TestTheStepsOfOneSubmissionGoOnInOrderWhenTheFirstIsCancelled(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.suspend()
		steps := acme.submit(120, `{"concurrency": {"key": "report-7"}}`, "200 in 100ms").Jobs
		s.Sleep(time.Second)
		must(s.API.CancelFire(s.ctx, "acme", steps[0].Key))
		acme.unsuspend(wire.Release)
		s.Sleep(time.Minute)
		equal(s, "the order", mapSlice(s.Calls(), func(c virtual.Call) string { return c.Key }),
			mapSlice(steps[1:], func(j wire.JobReceipt) string { return j.Key }))
	})
}
