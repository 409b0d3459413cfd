package migrate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/harness/migratetest"
	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestOldWorkRunsToItsEndFromTheEmbeddedStore(t *testing.T) {
	for _, pause := range []time.Duration{2 * time.Minute, 3 * time.Hour} {
		t.Run(fmt.Sprint("after a pause of ", pause), func(t *testing.T) {
			data := migratetest.Open(t, 1)
			data.Now = migratetest.Stopped.Add(pause)
			checkOldWorkRunsToItsEnd(t, data)
		})
	}
}

func TestOldWorkRunsToItsEndFromSpanner(t *testing.T) {
	checkOldWorkRunsToItsEnd(t, migratetest.OpenOnSpanner(t, 1, googletest.Spanner(t), "projects/test/instances/test/databases/old"))
}

func checkOldWorkRunsToItsEnd(t *testing.T, data *migratetest.Data) {
	data.Migrate(t)
	data.Verify(t)
	data.Run(t, virtual.Options{Timing: virtual.Coarse}, func(t *testing.T, sys *virtual.System) {
		ctx, acme, worker := t.Context(), sys.Client(data.File(t, migratetest.KeyFile)), sys.Client(data.File(t, migratetest.TokenFile))

		// The worker's heartbeat timeout passed during the upgrade, and perhaps its deadline too.
		sys.Sleep(50 * time.Second)
		if state := mustGet(acme.Job(ctx, "acme", "parked-1")).Fire.State; state != fire.Waiting {
			t.Errorf("a job whose key the worker holds is %s", state)
		}
		if pulse := mustGet(worker.Heartbeat(ctx)); pulse.Stop != time.Now().After(migratetest.WorkerDeadline) {
			t.Errorf("the worker's heartbeat got %+v", pulse)
		}
		if ack := mustGet(worker.Complete(ctx, wire.WorkerResult{Status: fire.Succeeded})); !ack.Recorded {
			t.Errorf("the worker's report got %+v", ack)
		}
		mustGet(acme.ResumeTrigger(ctx, "acme", "nightly"))
		sys.Sleep(time.Hour)

		checkOldJobs(t, sys)
		checkOldTriggers(t, sys)
		for _, call := range sys.Calls() {
			if sent := call.Target.HTTP; sent.Headers["X-Token"] != "kept secret" || sent.Body != "kept body" || call.Tenant == "acme" && len(call.Secrets) == 0 {
				t.Fatalf("%s was sent as %+v, with %d signatures", call.Key, sent, len(call.Secrets))
			}
		}
		period := client.Period{From: migratetest.Began, To: time.Now()}
		var counted int64
		for _, class := range mustGet(acme.TenantLateness(ctx, "acme", "", period)).Classes {
			counted += class.Count
		}
		if made := attemptsOf(t, sys, "acme"); counted != made {
			t.Errorf("%d attempts are counted, of %d", counted, made)
		}
		mustGet(sys.API.SubmitJobs(ctx, "unread", wire.JobsRequest{Jobs: []wire.JobSpec{{
			ID: "new", At: time.Now().Add(time.Minute), JobSettings: wire.JobSettings{Target: &sys.Calls()[0].Target},
		}}}))
		sys.Sleep(2 * time.Minute)
		if calls := sys.Calls().Of("unread", ""); len(calls) != 1 {
			t.Errorf("an old tenant's new job for later made %d calls", len(calls))
		}
		sys.Verify()
	})
}

func checkOldJobs(t *testing.T, sys *virtual.System) {
	type result struct {
		State           fire.State
		Attempts, Calls int
	}
	ranBefore, runs, runsAgain := result{fire.Succeeded, 1, 0}, result{fire.Succeeded, 1, 1}, result{fire.Succeeded, 2, 1}
	for name, want := range map[string]result{
		"acme/done": ranBefore, "acme/uncounted": ranBefore, "acme/worker": ranBefore,
		"acme/failed": {fire.Failed, 1, 0}, "acme/far": {fire.Waiting, 0, 0},
		"acme/backing-off": runsAgain, "acme/claimed": runsAgain, "behind/holds-quota": runsAgain,
		"acme/later": runs, "acme/due-in-pause": runs, "acme/parked-1": runs, "acme/parked-2": runs,
		"acme/unclaimed": runs, "acme/unread": runs, "acme/unread-later": runs, "behind/queued": runs,
	} {
		tenant, id, _ := strings.Cut(name, "/")
		f := mustGet(sys.API.Fire(t.Context(), tenant, mustGet(sys.API.Job(t.Context(), tenant, id)).Fire.Key))
		calls := sys.Calls().Where(func(c virtual.Call) bool { return c.Key == f.Key })
		if got := (result{f.State, len(f.Attempts), len(calls)}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		if len(calls) > 0 && calls[0].Start.Before(f.Instant) {
			t.Errorf("%s ran at %v, before %v", name, calls[0].Start, f.Instant)
		}
	}
}

// checkOldTriggers wants each instant to have succeeded once, before the upgrade or after it.
func checkOldTriggers(t *testing.T, sys *virtual.System) {
	got := map[string]int{}
	for _, f := range storedFires(t, sys) {
		if f.Trigger != "" {
			got[f.Trigger+" "+string(f.State)]++
		}
	}
	// Both schedules end 45 minutes after they began. Each backfill has three instants.
	want := map[string]int{"minutely succeeded": 44, "once succeeded": 1, "nightly succeeded": 3, "often succeeded": 134 + 3}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("fires (-want +got):\n%s", diff)
	}
	called := map[string]bool{}
	for _, call := range sys.Calls() {
		if called[call.Key] {
			t.Errorf("%s was called twice", call.Key)
		}
		called[call.Key] = true
	}
}

func storedFires(t *testing.T, sys *virtual.System) []*store.Fire {
	return migratetest.Rows(t, &migratetest.Data{Store: sys.Store}, store.Fires)
}

func attemptsOf(t *testing.T, sys *virtual.System, tenant string) (n int64) {
	for _, f := range storedFires(t, sys) {
		if f.Tenant == tenant {
			n += int64(f.Attempts)
		}
	}
	return n
}
