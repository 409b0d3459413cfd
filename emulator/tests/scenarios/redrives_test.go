package scenarios

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestACancelledRedriveLosesNoFailure(t *testing.T) {
	for name, stop := range map[string]func(tenant, string){
		"cancelled": func(t tenant, batch string) { must(t.s.API.CancelBatch(t.s.ctx, t.name, batch)) },
		"discarded": func(t tenant, _ string) { t.suspend(); t.unsuspend(wire.Discard) },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, fineTiming, func(s *scenario) {
				acme := s.tenant("acme", `{"quotas": {"in_flight": 5}}`)
				const slowRetry = `{"retry": {"min_backoff": "1h"}}`
				for _, script := range []string{"404, 503, 200", "404, 503 in 10s, 200", "404, 410 in 10s, 200", "404, 200 in 10s"} {
					acme.job(slowRetry, script)
					s.Sleep(time.Second)
				}
				batch := acme.redrive(`{}`).ID
				s.Sleep(2 * time.Second)
				acme.job(`{}`, "404, 200")
				s.Sleep(time.Second)
				behind := acme.redrive(`{}`).ID
				s.Sleep(2 * time.Second)
				acme.wantStates("", stateCounts{"backfill running": 3, "backfill waiting (backoff)": 1, "backfill waiting (backfill_cap)": 1})
				stop(acme, behind)
				stop(acme, batch)
				s.Sleep(15 * time.Second)
				acme.wantStates("", stateCounts{"backfill succeeded": 1, "backfill failed (rejected)": 4})
				equal(s, "those with the old status", acme.redrive(`{"dry_run": true, "status": 404}`).Count, 3)
				again := acme.redrive(`{}`).ID
				s.Sleep(5 * time.Second)
				equal(s, "a later redrive", acme.progress(again), "finished: 4 succeeded")
			})
		})
	}
}

func TestARedrivenWorkerThatIsToldToStopFailsAsBefore(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		key := acme.job(completesLater, "404, 202")
		s.Sleep(time.Second)
		batch := acme.redrive(`{}`).ID
		s.Sleep(2 * time.Second)
		must(s.API.CancelBatch(s.ctx, "acme", batch))
		must(s.worker(1).Complete(s.ctx, failure))
		equal(s, "the fire", describeState(acme.fire(key)), "backfill failed (rejected)")
		equal(s, "a later redrive", acme.redrive(`{"dry_run": true, "status": 404}`).Count, 1)
	})
}
