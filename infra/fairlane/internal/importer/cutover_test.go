package importer

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/manifest"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// TestCutover follows docs/migrating.md. Cloud Scheduler is a model here: it
// starts a job 400 ms after each instant until the job is paused.
func TestCutover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begin := time.Date(2027, 2, 1, 11, 45, 0, 0, time.UTC)
		cutover, end := begin.Add(15*time.Minute), begin.Add(30*time.Minute)
		jobs := []struct {
			id            string
			minutes       int
			pausedAt      time.Time
			wantsBackfill bool
		}{
			{"paused-early", 1, cutover.Add(-7*time.Minute - 20*time.Second), true},
			{"paused-before-a-late-start", 1, cutover.Add(-time.Minute + 200*time.Millisecond), true},
			{"paused-last", 1, cutover.Add(-time.Second), false},
			{"nothing-between", 15, cutover.Add(-10 * time.Minute), false},
			{"off-the-boundary", 7, cutover.Add(-10 * time.Minute), true},
		}
		w, list := virtual.New(t, virtual.Options{Start: begin, Timing: virtual.Coarse}), ""
		for _, j := range jobs {
			list += jobsNamed(fmt.Sprintf("*/%d * * * *", j.minutes), j.id)
		}
		_, _, config := imported(t, list, Options{StartAt: cutover, Now: begin})
		plan, err := manifest.NewPlan(t.Context(), w.API, config, manifest.PlanOptions{Now: begin, Progress: func(int) {}})
		if err != nil {
			t.Fatal(err)
		}
		if err := plan.Apply(t.Context(), w.API, "cutover", func(int) {}); err != nil {
			t.Fatal(err)
		}
		w.SleepUntil(cutover.Add(90 * time.Second))
		runs := map[string]map[time.Time]int{}
		for _, j := range jobs {
			runs[j.id] = map[time.Time]int{}
			var lastAttempt time.Time
			for at := begin; at.Add(400 * time.Millisecond).Before(j.pausedAt); at = at.Add(time.Minute) {
				if at.Minute()%j.minutes == 0 {
					runs[j.id][at], lastAttempt = 1, at.Add(400*time.Millisecond)
				}
			}
			if _, err := w.API.Backfill(t.Context(), "shop", j.id, wire.BackfillRequest{From: lastAttempt.Add(time.Second), To: cutover, Reason: "cutover"}); err != nil {
				t.Fatalf("%s: %v", j.id, err)
			}
		}
		w.SleepUntil(end.Add(30 * time.Second))
		for _, j := range jobs {
			backfilled := false
			for _, call := range w.Calls().Of("shop", j.id) {
				runs[j.id][call.Instant.UTC()]++
				// No smear, though an instant may wait for a backfilled run to end.
				if backfilled = backfilled || call.Class == "backfill"; call.Class != "backfill" && call.Start.Sub(call.Instant) > 2*virtual.Coarse.IdlePoll {
					t.Errorf("%s: %s started at %s", j.id, call.Instant, call.Start)
				}
			}
			for at := begin; !at.After(end); at = at.Add(time.Minute) {
				if got := runs[j.id][at]; got > 1 || (got == 1) != (at.Minute()%j.minutes == 0) {
					t.Errorf("%s ran %d times for %s", j.id, got, at)
				}
			}
			if backfilled != j.wantsBackfill {
				t.Errorf("%s: backfilled is %t", j.id, backfilled)
			}
		}
		w.Verify()
	})
}
