package migrate_test

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/migratetest"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func TestOnlyTriggersThatNeedSlotsOfTheirOwnAreMarked(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*store.Trigger)
		want bool
	}{
		"plain":          {func(*store.Trigger) {}, false},
		"overlap":        {func(t *store.Trigger) { t.Overlap = fire.OverlapQueue }, true},
		"a large target": {func(t *store.Trigger) { t.TargetBytes = 20_000 }, true},
	} {
		t.Run(name, func(t *testing.T) {
			data := migratetest.Open(t, 1)
			trigger := migratetest.Rows(t, data, store.Triggers, "acme", "nightly")[0]
			trigger.Overlap, trigger.Work = fire.OverlapAllow, fire.Work{}
			c.edit(trigger)
			data.Update(t, func(w table.Writer) { store.Triggers.Put(w, trigger) })
			data.Migrate(t)
			if version := migratetest.Rows(t, data, store.ScheduleVersions, "acme", "nightly", trigger.Generation)[0]; version.NeedsOwnSlot != c.want {
				t.Errorf("NeedsOwnSlot is %v", version.NeedsOwnSlot)
			}
		})
	}
}
