package scenarios

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestOnlyTransportFailuresAndNamedStatusesAreRetried(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		const settings = `{"timeout": "5s", "retry": {"statuses": [409]}}`
		want := map[string][]fire.Outcome{}
		for _, first := range []string{"reset", "silence", "408", "409", "429", "500", "503"} {
			want[acme.job(settings, first+", 200")] = []fire.Outcome{fire.Transient, fire.Success}
		}
		for _, first := range []string{"302", "400", "401", "404", "410"} {
			want[acme.job(settings, first+", 200")] = []fire.Outcome{fire.Permanent}
		}
		for _, first := range []string{"200", "202", "204"} {
			want[acme.job(settings, first)] = []fire.Outcome{fire.Success}
		}
		s.Sleep(30 * time.Second)
		for key, want := range want {
			equal(s, "the outcomes of "+key, outcomes(acme.fire(key)), want)
		}
		acme.wantStates("", stateCounts{"on-time succeeded": 10, "on-time failed (rejected)": 5})
	})
}

func TestWithNoNextInstantAFireHasItsWholeBudget(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("once", `{"at": "2027-03-01T00:00:10Z"}`, "503")
		s.until("00:15:00")
		acme.wantHistory("once", "00:00:10 on-time failed (attempts_exhausted)")
		calls := s.Calls()
		equal(s, "attempts", mapSlice(calls, func(c virtual.Call) int { return c.Attempt }), []int{1, 2, 3, 4, 5, 6, 7, 8})
		for i, c := range calls[1:] {
			nominal := 5 * time.Second << i
			between(s, "a backoff", c.Start.Sub(calls[i].End), nominal, nominal*5/4)
			equal(s, "the key and class", c.Key+" "+c.Class, calls[0].Key+" on-time")
		}
		counts := mapSlice(must(s.API.TenantLateness(s.ctx, "acme", "", client.Period{})).Classes,
			func(c wire.ClassLateness) string { return fmt.Sprint(c.Count, " ", c.Class) })
		equal(s, "attempts by class", counts, []string{"1 on-time", "7 retry"})
	})
}

func TestAFireThatBacksOffHoldsNoSlotAndBlocksNothing(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		failing := acme.job(`{"retry": {"min_backoff": "1m"}}`, "503")
		s.Sleep(time.Second)
		behind := acme.job(`{}`, "200")
		s.Sleep(time.Second)
		equal(s, "the first", describeState(acme.fire(failing)), "on-time waiting (backoff)")
		between(s, "its retry", acme.fire(failing).RetryAt.Sub(midnight), time.Minute, 76*time.Second)
		equal(s, "the one behind it", acme.fire(behind).State, fire.Succeeded)
		equal(s, "in flight", acme.status().InFlight, 0)
	})
}

func TestAFailingTargetGetsEveryInstantAndNoBurstWhenItRecovers(t *testing.T) {
	runScenario(t, coarseTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", minutely, "503")
		s.until("02:00:58")
		s.SetTarget(virtual.Answer(http.StatusOK, 0))
		s.until("02:05:30")

		acme.wantStates("sync", stateCounts{"on-time failed (truncated)": 120, "on-time succeeded": 5})
		first := s.Calls().Where(func(c virtual.Call) bool { return c.Attempt == 1 })
		wantOnceEach(s, first, 125)
		equal(s, "the delay of first attempts", worstDelay(first), 0)
		between(s, "the delay of the last retry", worstDelay(s.Calls()), 30*time.Second, time.Minute-1)
		wantOnceEach(s, s.Calls().Where(startedIn("02:00:58", "02:05:30")), 5)
	})
}

func TestRetriesOfOtherClassesStopAtTheDueTimeAfterTheyBegan(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "*/2 * * * *", "retry": {"min_backoff": "20s", "max_backoff": "20s"}}`, "503")
		s.outage(3*time.Minute + 10*time.Second)
		acme.run("sync")
		acme.backfill("sync", windowOfLast(2*time.Minute))
		s.until("00:04:30")
		for _, class := range []fire.Class{fire.CatchUp, fire.Manual, fire.Backfill} {
			// At about 3:10, 3:30 and 3:50, and not at 4:10.
			equal(s, "attempts of "+string(class), len(s.Calls().Where(ofClass(class))), 3)
			equal(s, "its state", describeState(acme.fires(client.FireFilter{Class: class})[0]), string(class)+" failed (truncated)")
		}
	})
}

func TestARetryThatGetsNoSlotInTimeIsTruncated(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{"quotas": {"in_flight": 1}}`)
		acme.put("sync", minutely, "503, 200")
		s.until("00:01:01")
		acme.occupy(1, "65s")
		s.until("00:02:30")
		acme.wantHistory("sync", "00:01:00 on-time failed (truncated)", "00:02:00 on-time succeeded")
	})
}

func TestTruncationFollowsTheSmearedDueTime(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		next := acme.put("sync", `{"cron": "* * * * *", "jitter": "30s", "retry": {"attempts": 100, "max_backoff": "2s"}}`, "503").Next
		s.until("00:03:00")
		calls := s.Calls().Where(func(c virtual.Call) bool { return c.Instant.Equal(next.Instant) })
		between(s, "the last retry", calls[len(calls)-1].Start.Sub(next.Due), 58*time.Second, time.Minute-1)
	})
}

func TestRetriesStopAtTheNextDueTimeOfAnEditedSchedule(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("sync", `{"cron": "10 0 0 * * *", "retry": {"min_backoff": "20s", "max_backoff": "20s"}}`, "503")
		s.until("00:00:15")
		acme.patch("sync", minutely)
		s.until("00:01:15")
		acme.wantHistory("sync", "00:00:10 on-time failed (truncated)", "00:01:00 on-time waiting (backoff)")
	})
}

func TestARetryWaitsInItsOriginLane(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		s.pool("default", `{"slots": 10}`)
		acme, other := s.tenant("acme", `{}`), s.tenant("other", `{}`)
		acme.put("sync", hourly, "503, 200")
		acme.backfill("sync", windowOfLast(time.Hour))
		acme.run("sync")
		s.Sleep(2 * time.Second)
		other.occupy(7, "30s")
		s.until("00:00:20")
		acme.wantStates("sync", stateCounts{"backfill waiting (tier_ceiling)": 1, "manual succeeded": 1})
		s.until("00:00:40")
		acme.wantStates("sync", stateCounts{"backfill succeeded": 1, "manual succeeded": 1})
	})
}

const loopbackTarget = `{"target": {"http": {"url": "http://127.0.0.1:9000/report"}}}`

func TestRetryAfterIsHonoured(t *testing.T) {
	o := fineTiming
	o.Target = overHTTP(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Fairlane-Attempt") {
		case "1":
			w.Header().Set("Retry-After", "40")
			w.WriteHeader(http.StatusTooManyRequests)
		case "2":
			w.Header().Set("Retry-After", at("00:02:00").Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}, nil)
	runScenario(t, o, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.job(loopbackTarget, "")
		s.until("00:02:10")
		acme.wantStarts("", "00:00:00", "00:00:40", "00:02:00")
	})
}

func TestARedirectIsRecordedAndNotFollowed(t *testing.T) {
	requests := make(chan string, 10)
	o := fineTiming
	o.Target = overHTTP(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.Path
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprint(w, strings.Repeat("moved ", 1000))
	}, nil)
	runScenario(t, o, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		key := acme.job(loopbackTarget, "")
		s.Sleep(10 * time.Second)
		f := acme.fire(key)
		equal(s, "requests", len(requests), 1)
		equal(s, "the fire", describeState(f), "on-time failed (rejected)")
		equal(s, "its attempts", f.Attempts, []wire.Attempt{{
			Number: 1, Started: s.Calls()[0].Start, Ended: s.Calls()[0].End, Outcome: fire.Permanent,
			Status: http.StatusTemporaryRedirect, Error: "a redirect to http://127.0.0.1:9000 is not followed",
			Response: ("Location: /elsewhere\n" + strings.Repeat("moved ", 1000))[:1024],
		}})
	})
}

// fakeTokens makes tokens that say whom they are for and when they were made.
type fakeTokens struct{}

func (fakeTokens) IDToken(_ context.Context, _, audience string) (string, error) {
	return "id-token for " + audience + " at " + time.Now().UTC().Format("15:04"), nil
}

func TestEachAttemptGetsAFreshTokenThatIsNeverStored(t *testing.T) {
	var mu sync.Mutex
	var seen []string
	o := coarseTiming
	o.Target = overHTTP(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if seen = append(seen, r.RequestURI+": "+r.Header.Get("Authorization")); len(seen) == 1 {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}, fakeTokens{})
	runScenario(t, o, func(s *scenario) {
		const account = "reports@acme.iam.gserviceaccount.com"
		acme := s.tenant("acme", `{"grants": {"service_accounts": ["`+account+`"], "audiences": ["http://127.0.0.1:9000"]}}`)
		acme.suspend()
		acme.put("report", `{"at": "2027-03-01T00:01:00Z",
			"target": {"http": {"url": "http://127.0.0.1:9000/report?format=pdf", "oidc": {"service_account": "`+account+`"}}}}`, "")
		s.until("02:01:00")
		acme.unsuspend(wire.Release)
		s.until("02:12:00")

		acme.wantHistory("report", "00:01:00 on-time succeeded")
		equal(s, "requests", seen, []string{
			"/report?format=pdf: Bearer id-token for http://127.0.0.1:9000/report at 02:01",
			"/report?format=pdf: Bearer id-token for http://127.0.0.1:9000/report at 02:11",
		})
		equal(s, "rows with a token", s.rowsThatMention("id-token"), nil)
	})
}

func TestAFailureForGoodIsReportedOnceAndNoticesCannotLoop(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		spec := func(onFailure string) string {
			return `{"cron": "10 0 0 * * *", "retry": {"attempts": 2}, "on_failure": ` + scriptedTarget(onFailure) + `}`
		}
		acme.put("recovers", spec("200"), "503, 200")
		acme.put("fails", spec("503, 200"), "500")
		acme.put("fails-to-tell", spec("404"), "404")
		s.until("00:00:18")
		s.outage(time.Minute) // a notice is as durable as any fire
		s.Sleep(time.Minute)

		acme.wantStates("recovers", stateCounts{"on-time succeeded": 1})
		acme.wantStates("fails", stateCounts{"on-time failed (attempts_exhausted)": 1, "on-time succeeded": 1})
		acme.wantStates("fails-to-tell", stateCounts{"on-time failed (rejected)": 2})
		wantOnceEach(s, acme.calls("fails-to-tell"), 2)
		calls := acme.calls("fails")
		equal(s, "two attempts of the fire and two of its notice", len(calls), 4)
		mentions(s, calls[3].Target.HTTP.Body, `"key":"`+calls[0].Key+`"`, `"reason":"attempts_exhausted"`, `"status":500`)
		equal(s, "instants in the ledger", acme.ledger("fails").Failed+acme.ledger("fails").Succeeded, 1)
	})
}
