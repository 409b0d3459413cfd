package report_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/stepped"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestExplain(t *testing.T) {
	type system = stepped.System
	const second = time.Second
	cron := func(expression string) func(*store.Trigger) {
		return func(t *store.Trigger) {
			t.Schedule = schedule.Spec{Cron: expression, TimeZone: "America/New_York", Jitter: new(span.Duration)}
		}
	}
	smeared := func(t *store.Trigger) { t.Schedule.Jitter = nil }
	for _, c := range []struct {
		name    string
		setup   func(*system)
		at      time.Time
		finding wire.Finding
		reason  fire.Reason
		summary string
	}{
		{"ran", func(sys *system) { sys.Outage(11 * second); sys.Run(second) }, time.Time{}, "succeeded", "",
			"2027-03-13T12:00:10Z started 2s late and succeeded on attempt 1 with status 200."},
		{"failed", func(sys *system) { sys.Answer = always(404); sys.Run(11 * second) }, after(10 * second), "failed", fire.Rejected,
			"2027-03-13T12:00:10Z failed on attempt 1 with status 404: the target gave an answer that is not retried."},
		{"running", func(sys *system) { sys.Answer = always(0); sys.Run(11 * second) }, after(10 * second), "running", "",
			"2027-03-13T12:00:10Z is running attempt 1, since 2027-03-13T12:00:10Z."},
		{"held by a limit", func(sys *system) { sys.SetSlots(1); sys.Answer = always(0); sys.Run(21 * second) }, after(20 * second), "waiting", fire.PoolFull,
			"2027-03-13T12:00:20Z is waiting: every slot of the pool is in use."},
		{"smeared", func(sys *system) { sys.EditTrigger("t", smeared); sys.Run(10 * second) }, after(10*second + time.Millisecond), "waiting", fire.NotDue,
			"2027-03-13T12:00:10Z (smeared by 1.059s to 2027-03-13T12:00:11.059Z) is waiting: its due time has not come."},
		{"at the waiting limit", func(sys *system) {
			sys.EditTenant(acme, func(t *store.Tenant) { t.MaxWaiting, t.MaxInFlight = 1, 1 })
			sys.Answer = always(0)
			sys.Run(35 * second)
		}, after(30 * second), "waiting", fire.WaitingLimit,
			"2027-03-13T12:00:30Z has not been admitted yet: the tenant's lane is at its waiting quota, so nothing more is admitted."},
		{"no dispatcher", func(sys *system) { sys.Outage(time.Minute) }, after(30 * second), "waiting", fire.Queued,
			"2027-03-13T12:00:30Z has not been admitted yet: no dispatcher is running pool default."},
		{"in the backlog", func(sys *system) { sys.Outage(12 * time.Hour); sys.Run(2 * second) }, after(11 * time.Hour), "waiting", fire.CatchUpCap,
			"2027-03-13T23:00:00Z was missed, and waits in the backlog to be caught up: catch-up is using its 10% of the pool, the in-flight quota or the rate."},
		{"caught up", func(sys *system) { sys.Outage(79 * second); sys.Run(2 * second) }, after(10 * second), "succeeded", "",
			"2027-03-13T12:00:10Z was missed and, as a catch-up, started 1m11s late and succeeded on attempt 1 with status 200."},
		{"skipped", func(sys *system) {
			sys.EditTrigger("t", func(t *store.Trigger) { t.CatchUp.Policy = schedule.PolicyNone })
			sys.Outage(100 * second)
			sys.Run(second)
		}, after(30 * second), "skipped", fire.CatchUpPolicy,
			"2027-03-13T12:00:30Z was skipped, with all 10 instants from 2027-03-13T12:00:10Z to 2027-03-13T12:01:40Z: it was missed, and the catch-up policy left it out."},
		{"paused, then edited", func(sys *system) {
			sys.Run(second)
			sys.EditTrigger("t", paused(true))
			sys.Run(second)
			sys.EditTrigger("t", every(5*second))
			sys.Run(10 * second)
		}, after(10 * second), wire.FoundPaused, fire.Paused,
			`2027-03-13T12:00:10Z did not run, because ada paused the trigger at 2027-03-13T12:00:01Z ("maintenance").`},
		{"edited away after admission", func(sys *system) { sys.Run(9 * second); sys.EditTrigger("t", every(7*second)); sys.Outage(2 * second) },
			after(10 * second), wire.FoundEdited, fire.Edited,
			`2027-03-13T12:00:10Z was on an earlier schedule only: ada edited the trigger at 2027-03-13T12:00:09Z ("maintenance").`},
		{"edited in too late", func(sys *system) { sys.Run(9 * second); sys.EditTrigger("t", every(7*second)) }, after(7 * second), wire.FoundEdited, "",
			`2027-03-13T12:00:07Z had passed before the schedule named it: ada edited the trigger at 2027-03-13T12:00:09Z ("maintenance").`},
		{"cancelled by a delete", func(sys *system) {
			sys.Answer = always(503)
			sys.Run(11 * second)
			sys.DeleteTrigger("t")
			sys.Run(3 * second)
		},
			after(10 * second), "cancelled", fire.Deleted,
			"2027-03-13T12:00:10Z was cancelled, because bob deleted the trigger at 2027-03-13T12:00:11Z."},
		{"after a delete", func(sys *system) { sys.Run(second); sys.DeleteTrigger("t"); sys.Run(10 * second) }, after(10 * second), wire.FoundDeleted, fire.Deleted,
			"2027-03-13T12:00:10Z has no fire, because bob deleted the trigger at 2027-03-13T12:00:01Z."},
		{"before creation", func(*system) {}, after(-time.Hour), wire.FoundNotCreated, "",
			"2027-03-13T11:00:00Z had passed before ada created the trigger at 2027-03-13T12:00:00Z; a backfill can run it."},
		{"never scheduled", func(*system) {}, after(15 * second), wire.FoundNotScheduled, "",
			"2027-03-13T12:00:15Z is not a time that the schedule names; it lies between the instants 2027-03-13T12:00:10Z and 2027-03-13T12:00:20Z."},
		{"too old", func(*system) {}, after(-31 * 24 * time.Hour), wire.FoundExpired, "",
			"2027-02-10T12:00:00Z is older than the 720h of history that is kept."},
		{"clocks go forward", func(sys *system) { sys.EditTrigger("t", cron("30 2 * * *")) }, time.Date(2027, 3, 14, 7, 30, 0, 0, time.UTC), wire.FoundUpcoming, fire.NotDue,
			"2027-03-14T07:00:00Z (moved here from 2027-03-14 02:30:00, which daylight saving skipped) is still to come."},
		{"clocks go back", func(sys *system) { sys.EditTrigger("t", cron("30 1 * * *")) }, time.Date(2027, 11, 7, 6, 30, 0, 0, time.UTC), wire.FoundUpcoming, fire.NotDue,
			"2027-11-07T05:30:00Z (the first of the two times that daylight saving showed 2027-11-07 01:30:00) is still to come."},
	} {
		t.Run(c.name, func(t *testing.T) {
			sys, s := newSystem(t)
			sys.EditTrigger("t", every(10*second))
			c.setup(sys)
			got := must(s.Explain(t.Context(), acme, "t", c.at))
			if got.Finding != c.finding || got.Reason != c.reason || got.Summary != c.summary {
				t.Errorf("got %s, %q: %s\nwant %s, %q: %s", got.Finding, got.Reason, got.Summary, c.finding, c.reason, c.summary)
			}
			if l := must(s.Ledger(t.Context(), acme, "t", report.Window{})); !l.Balanced {
				t.Errorf("unbalanced: %+v", l)
			}
		})
	}
}
