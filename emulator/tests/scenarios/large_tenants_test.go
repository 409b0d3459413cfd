package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestOneTenantsManyMaintenanceItemsDoNotHoldUpAnothers(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		crowd, late := s.tenant("aaa", `{}`), s.tenant("zzz", `{}`)
		crowd.put("held", `{"cron": "* * * * *", "paused": true}`, "200")
		late.put("nightly", `{"cron": "0 12 * * *"}`, "200")
		for range 1000 {
			crowd.backfill("held", windowOfLast(time.Minute))
		}
		late.backfill("nightly", windowOfLast(24*time.Hour))
		s.Sleep(1500 * time.Millisecond)
		equal(s, "calls of the tenant whose name sorts last", len(s.Calls().Of("zzz", "")), 1)
	})
}

// Rounds and maintenance read many tenants' rows at once, in commits of at most 100 MiB.
func TestLargeBodiesStayOutOfTheRowsThatAreReadInBulk(t *testing.T) {
	runScenario(t, fineTiming, func(s *scenario) {
		acme := s.tenant("acme", `{}`)
		acme.put("big", minutely, "200")
		body := strings.Repeat("<", 1<<20)
		must(s.API.PatchTrigger(s.ctx, "acme", "big", fmt.Appendf(nil, `{"target": {"http": {"body": %q}}}`, body[:1<<19])))
		if err := s.Store.DB.View(s.ctx, func(r table.Reader) error {
			trigger := must(store.Triggers.Get(r, "acme", "big"))
			equal(s, "bytes of target in the trigger's row", strings.Count(fmt.Sprint(trigger), "<<"), 0)
			between(s, "bytes of target stored apart", trigger.TargetBytes, 1<<19, 1<<19+1000)
			return nil
		}); err != nil {
			t.Fatal(err)
		}

		_, err := s.API.SubmitJobs(s.ctx, "acme", wire.JobsRequest{Jobs: []wire.JobSpec{{JobSettings: wire.JobSettings{
			Target: &target.Target{HTTP: &target.HTTP{URL: "https://example.com/", Body: body[:store.MaxJobTarget]}},
		}}}})
		if client.StatusOf(err) != http.StatusUnprocessableEntity || !strings.Contains(err.Error(), "jobs[0].target") {
			t.Errorf("a job with a large body gave %v", err)
		}
	})
}
