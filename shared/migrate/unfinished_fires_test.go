package migrate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/migrate/migratetest"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

func TestJobsWhoseTimeHasNotComeMoveToTheLaterLine(t *testing.T) {
	data := migratetest.Open(t, 1)
	data.Migrate(t)
	data.Verify(t)
	var listed []string
	for _, list := range migratetest.Rows(t, data, store.LaterLists) {
		for _, id := range list.Fires {
			listed = append(listed, id.Job())
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, []string{"far", "later", "unread-later"}) {
		t.Errorf("the batches list %v for later", listed)
	}
	data.Run(t, virtual.Options{Timing: virtual.Coarse}, func(t *testing.T, w *virtual.World) {
		w.Sleep(time.Minute)
		w.Verify()
		if err := w.Books.DB.View(t.Context(), func(r table.Reader) error {
			entries, err := store.Lines.Scan(r, table.Range{Prefix: table.Key{"acme", store.Later}})
			if len(entries) != 3 || !entries[0].Armable {
				t.Errorf("the Later line holds %d jobs, want 3 that can be armed", len(entries))
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestARedriveUnderWayLearnsWhatItsFiresFailedOf(t *testing.T) {
	data := migratetest.Open(t, 1)
	isFailed := func(f *store.Fire) bool { return f.Job() == "failed" }
	fires := migratetest.Rows(t, data, store.Fires, "acme")
	f := fires[slices.IndexFunc(fires, isFailed)]
	f.State, f.Reason, f.Class, f.Queue, f.Budget = fire.Waiting, "", fire.Backfill, fair.BackfillQueue, fire.Budget{}
	data.Update(t, func(w table.Writer) {
		store.Fires.Put(w, f)
		store.Lines.Put(w, data.Books.EntryFor(f))
	})
	data.Migrate(t)
	for _, f := range migratetest.Rows(t, data, store.Fires) {
		if isFailed(f) != f.Redriven() || isFailed(f) && (f.FailedReason != fire.Rejected || f.FailedStatus != 404) {
			t.Errorf("%s is to fail again as %q with status %d", f.Key(), f.FailedReason, f.FailedStatus)
		}
	}
}

func TestTriggersThatHaveEndedAreCounted(t *testing.T) {
	data := migratetest.Open(t, 1)
	data.Migrate(t)
	if ended := migratetest.Rows(t, data, store.EndedTriggers); len(ended) != 1 || ended[0].Name != "once" {
		t.Errorf("%d triggers have ended, want the one-off alone", len(ended))
	}
	data.Verify(t)
}
