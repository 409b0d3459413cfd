package report_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/stepped"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// smeared makes the instant at 12:01:00 of a minutely trigger t due 6.355 s later.
func smeared(t *store.Trigger) {
	every(time.Minute)(t)
	t.Schedule.Jitter = nil
}

func TestAnInstantThatMustBeCancelledIsShownAsItWillEnd(t *testing.T) {
	for reason, change := range map[fire.Reason]func(*stepped.System){
		fire.Paused:  func(sys *stepped.System) { sys.EditTrigger("t", paused(true)) },
		fire.Edited:  func(sys *stepped.System) { sys.EditTrigger("t", every(time.Hour)) },
		fire.Deleted: func(sys *stepped.System) { sys.DeleteTrigger("t") },
	} {
		for when, c := range map[string]struct{ second, rows int }{"before admission": {61, 0}, "after admission": {65, 1}} {
			t.Run(string(reason)+" "+when, func(t *testing.T) {
				sys, s := newSystem(t)
				sys.EditTrigger("t", smeared)
				sys.Run(time.Duration(c.second) * time.Second)
				change(sys)
				check := func(rows int) {
					t.Helper()
					for _, at := range []time.Time{{}, seconds(60), seconds(66)} {
						e := must(s.Explain(t.Context(), acme, "t", at))
						if e.Finding != "cancelled" || e.Reason != reason || e.Change == nil || e.Change.Action != string(reason) {
							t.Errorf("asked about %v: %s", at, e.Summary)
						}
					}
					if l := must(s.Ledger(t.Context(), acme, "t", report.Window{})); l.Cancelled != 1 || l.Reasons[reason] != 1 || !l.Balanced {
						t.Errorf("got %+v", l)
					}
					waiting := allFires(t, s, report.FireFilter{State: fire.Waiting}, 10)
					cancelled := allFires(t, s, report.FireFilter{State: fire.Cancelled, Reason: reason}, 10)
					if len(waiting) > 0 || len(cancelled) != rows {
						t.Errorf("waiting: %+v, cancelled: %+v", waiting, cancelled)
					}
				}
				check(c.rows)
				sys.Run(10 * time.Second)
				if f := stepped.Rows(sys, store.Fires)[0]; f.State != fire.Cancelled || f.Reason != reason {
					t.Errorf("it ended as %+v", f)
				}
				check(1)
			})
		}
	}
}

func TestABacklogThatMustBeSkippedIsShownAsItWillEnd(t *testing.T) {
	for reason, change := range map[fire.Reason]func(*stepped.System){
		fire.Deleted: func(sys *stepped.System) { sys.DeleteTrigger("t") },
		fire.Discarded: func(sys *stepped.System) {
			sys.EditTrigger("t", func(t *store.Trigger) { t.BacklogDiscardedThrough = after(6 * time.Hour) })
		},
	} {
		t.Run(string(reason), func(t *testing.T) {
			sys, s := newSystem(t)
			sys.EditTrigger("t", every(10*time.Second))
			sys.Outage(12 * time.Hour)
			sys.Run(2 * time.Second)
			change(sys)
			if e := must(s.Explain(t.Context(), acme, "t", after(6*time.Hour))); e.Finding != "skipped" || e.Reason != reason {
				t.Errorf("got %s", e.Summary)
			}
			before := must(s.Ledger(t.Context(), acme, "t", report.Window{}))
			sys.Update(func(tx *lifecycle.Tx) error { tx.RequestPurge(acme); return nil })
			sys.Run(8 * time.Second)
			purged := must(s.Ledger(t.Context(), acme, "t", report.Window{}))
			if len(stepped.Rows(sys, store.SkippedRanges)) == 0 || !before.Balanced || before.Skipped != purged.Skipped || before.Cancelled != purged.Cancelled {
				t.Errorf("before the purge: %+v\nafter it: %+v", before, purged)
			}
		})
	}
}

// An edit reads the clock before it commits, and a round may come in between.
func TestAMissedRangeThatPassesItsScheduleVersionsEndIsCountedOnce(t *testing.T) {
	for _, policy := range []schedule.Policy{schedule.PolicyAll, schedule.PolicyNone} {
		sys, s := newSystem(t)
		sys.EditTenant(acme, func(t *store.Tenant) { t.MaxWaiting, t.Suspended = 1, true })
		sys.EditTrigger("t", every(10*time.Second), func(t *store.Trigger) { t.CatchUp.Policy = policy })
		sys.Now = seconds(101)
		sys.Step()
		sys.Step()
		sys.Now = seconds(99)
		sys.EditTrigger("t", every(5*time.Second))
		sys.Now = seconds(106)
		l, e := must(s.Ledger(t.Context(), acme, "t", report.Window{})), must(s.Explain(t.Context(), acme, "t", seconds(105)))
		if l.Due != 11 || !l.Balanced || e.Finding != "waiting" {
			t.Errorf("%s: %+v, and %s", policy, l, e.Summary)
		}
	}
}

func TestASkippedRangeWhollyPastItsScheduleVersionsEndIsNotCounted(t *testing.T) {
	sys, s := newSystem(t)
	sys.Write(func(tx table.Writer) {
		putScheduleVersion(tx, "t", 0, 1)
		putFire(tx, "t", 1, 0)
		putScheduleVersion(tx, "t", 1, 0)
		putFire(tx, "t", 2, 1)
		store.SkippedRanges.Put(tx, &store.SkippedRange{Tenant: acme, Trigger: "t", First: seconds(2), Last: seconds(2), Count: 1, Generation: seconds(0).UnixNano()})
	})
	setClockPast(sys, 2)
	if l := must(s.Ledger(t.Context(), acme, "t", report.Window{})); l.Succeeded != 2 || !l.Balanced {
		t.Errorf("got %+v", l)
	}
}

func TestExplainTakesTimesAsPeopleGiveThem(t *testing.T) {
	type system = stepped.System
	starting := func(at time.Time) func(*store.Trigger) { return func(t *store.Trigger) { t.Schedule.StartAt = at } }
	const ms = time.Millisecond
	for _, c := range []struct {
		name    string
		setup   func(*system)
		at      time.Time
		finding wire.Finding
		summary string
	}{
		{"the second of an instant", func(sys *system) {
			sys.Answer = always(404)
			sys.EditTrigger("t", every(time.Minute), starting(after(10250*ms)))
		},
			seconds(10), "failed", "2027-03-13T12:00:10.25Z failed on attempt 1 with status 404: the target gave an answer that is not retried."},
		{"that second, on an earlier schedule", func(sys *system) {
			sys.EditTrigger("t", every(time.Minute), starting(after(10250*ms)))
			sys.Run(time.Second)
			sys.EditTrigger("t", every(time.Hour))
		}, seconds(10), wire.FoundEdited,
			`2027-03-13T12:00:10Z was on an earlier schedule only: ada edited the trigger at 2027-03-13T12:00:01Z ("maintenance").`},
		{"the minute of an instant", func(sys *system) { sys.EditTrigger("t", every(83*time.Second)) },
			seconds(60), "succeeded", "2027-03-13T12:01:23Z started 0s late and succeeded on attempt 1 with status 200."},
		{"a minute in which a pause began", func(sys *system) {
			sys.EditTrigger("t", every(83*time.Second))
			sys.Run(70 * time.Second)
			sys.EditTrigger("t", paused(true))
		}, seconds(60), wire.FoundPaused, `2027-03-13T12:01:23Z did not run, because ada paused the trigger at 2027-03-13T12:01:10Z ("maintenance").`},
		{"late in a paused minute", func(sys *system) { sys.EditTrigger("t", every(83*time.Second), paused(true)) },
			seconds(110), wire.FoundPaused, "2027-03-13T12:01:23Z did not run, because ada created the trigger as paused at 2027-03-13T12:00:00Z."},
		{"a paused minute without an instant", func(sys *system) { sys.EditTrigger("t", every(time.Hour), paused(true)) }, seconds(60), wire.FoundNotScheduled,
			"2027-03-13T12:01:00Z is not a time that the schedule names; the instant after it is 2027-03-13T13:00:00Z; " +
				"also, ada created the trigger as paused at 2027-03-13T12:00:00Z."},
		{"before start_at", func(sys *system) { sys.EditTrigger("t", every(time.Minute), starting(after(time.Hour))) }, seconds(60), wire.FoundNotScheduled,
			"2027-03-13T12:01:00Z is before the schedule's start_at, 2027-03-13T13:00:00Z; the instant after it is 2027-03-13T13:00:00Z."},
		{"at end_at", func(sys *system) {
			sys.EditTrigger("t", every(30*time.Second), func(t *store.Trigger) { t.Schedule.EndAt = seconds(60) })
		}, seconds(60), wire.FoundNotScheduled,
			"2027-03-13T12:01:00Z is at or after the schedule's end_at, 2027-03-13T12:01:00Z; the instant before it is 2027-03-13T12:00:30Z."},
		{"after an end_at that an edit added", func(sys *system) {
			sys.EditTrigger("t", every(30*time.Second))
			sys.EditTrigger("t", func(t *store.Trigger) { t.Schedule.EndAt = seconds(45) })
		}, seconds(60), wire.FoundEdited, `2027-03-13T12:01:00Z was on an earlier schedule only: ada edited the trigger at 2027-03-13T12:00:00Z ("maintenance"), ` +
			"and it is at or after the schedule's end_at, 2027-03-13T12:00:45Z."},
		{"paused more edits ago than are read", func(sys *system) {
			sys.EditTrigger("t", every(time.Minute), paused(true))
			for i := range 120 {
				sys.EditTrigger("t", func(t *store.Trigger) { t.Schedule.Jitter = new(span.Duration(1-i%2) * span.Duration(time.Second)) })
			}
		}, seconds(60), wire.FoundPaused, "2027-03-13T12:01:00Z did not run, because the trigger was paused."},
	} {
		t.Run(c.name, func(t *testing.T) {
			sys, s := newSystem(t)
			c.setup(sys)
			sys.Run(90 * time.Second)
			if got := must(s.Explain(t.Context(), acme, "t", c.at)); got.Finding != c.finding || got.Summary != c.summary {
				t.Errorf("got %s: %s\nwant %s: %s", got.Finding, got.Summary, c.finding, c.summary)
			}
		})
	}
}

func TestOnlyAStalledTriggerWaitsForTheWaitingLimit(t *testing.T) {
	sys, s := newSystem(t)
	sys.EditTenant(acme, func(t *store.Tenant) { t.MaxWaiting, t.MaxInFlight = 1, 1 })
	sys.Answer = always(0)
	sys.EditTrigger("piling", every(2*time.Second))
	sys.EditTrigger("calm", every(25*time.Second))
	sys.Run(20 * time.Second)
	sys.Outage(6 * time.Second)
	for trigger, want := range map[string]fire.Reason{"piling": fire.WaitingLimit, "calm": fire.TenantCap} {
		e, l := must(s.Explain(t.Context(), acme, trigger, time.Time{})), must(s.Ledger(t.Context(), acme, trigger, report.Window{}))
		if e.Fire != nil || e.Reason != want || !l.Balanced {
			t.Errorf("%s: %s (%s), and %+v", trigger, e.Summary, e.Reason, l)
		}
	}
}

func TestExplainBlamesAnUnhealthyPool(t *testing.T) {
	sys, s := newSystem(t)
	sys.EditTrigger("t", every(time.Minute))
	sys.Run(time.Second)
	sys.Outage(time.Minute)
	lease := stepped.Rows(sys, store.Leases)[0]
	lease.Until = sys.Now.Add(time.Second)
	sys.Write(func(tx table.Writer) { store.Leases.Put(tx, lease) })
	if e := must(s.Explain(t.Context(), acme, "t", time.Time{})); !strings.Contains(e.Summary, "unhealthy, since its dispatcher has finished no round") {
		t.Errorf("got %s", e.Summary)
	}
}

func TestJobsForLaterAreListedAsWaiting(t *testing.T) {
	sys, s := newSystem(t)
	submit := func(id string) {
		sys.Update(func(tx *lifecycle.Tx) error {
			return tx.AddJobs(&store.Batch{Tenant: acme, ID: id}, []*store.Job{{Tenant: acme, ID: id, Instant: after(time.Hour)}})
		})
	}
	submit("queued")
	sys.Run(time.Second)
	submit("unread")
	var got []string
	for _, f := range allFires(t, s, report.FireFilter{State: fire.Waiting, Reason: fire.NotDue}, 10) {
		got = append(got, f.Job)
	}
	if !slices.Equal(got, []string{"queued", "unread"}) {
		t.Errorf("got %q", got)
	}
}
