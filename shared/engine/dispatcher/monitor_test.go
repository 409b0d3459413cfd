package dispatcher

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func TestAScanThatFallsDueDuringARoundTakesNoClaimedSlotForStuck(t *testing.T) {
	f := newFixture(t)
	f.addTenants(1, func(tx *lifecycle.Tx, t *store.Tenant) error { return addJobs(tx, t.Name, 0, 1, f.now) })
	f.runUntilIdle()
	slot := f.term.sampledSlot
	f.update(func(tx *lifecycle.Tx) error {
		_, err := tx.Claim([]store.SlotRef{slot.SlotRef}, "runner", time.Hour)
		return err
	})
	f.now = slot.StartAt.Add(claimExpectedIn - scanPeriod/10)
	f.runUntilIdle() // scans, but it is too early to check the slot

	// The next scan is not due when the round begins, and is once the round has read its snapshot.
	reading := f.now.Add(scanPeriod * 9 / 10)
	f.now = f.now.Add(scanPeriod * 12 / 10)
	f.term.Store.Clock = func() (now time.Time) {
		now, reading = reading, f.now
		return now
	}
	for range 2 {
		_, _, err := f.term.Round(t.Context())
		f.check(err)
		if since := f.term.lease.StuckSince; !since.IsZero() {
			t.Fatalf("work is said to be stuck since %v, though its slot is claimed", since)
		}
	}
	if f.term.sampledSlot != nil {
		t.Error("the slot was never checked")
	}
}
