package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// windDown is how long a worker that must stop keeps its slot.
const windDown = 30 * time.Second

// attempt is one that has not ended. It holds its slot, unless reclaimed is set.
type attempt struct {
	*store.Slot
	reclaimed *store.ReclaimedAttempt
}

// openAttempts reads the attempts of refs that have not ended and that want
// accepts, each once. want gets the index in refs.
func (tx *Tx) openAttempts(refs []store.SlotRef, want func(int, attempt) bool) ([]attempt, error) {
	slots, err := store.HeldSlots(store.SkipDamaged(tx.W), tx.pool, refs)
	if err != nil {
		return nil, err
	}
	var slotless []table.Range
	for i, slot := range slots {
		if slot == nil {
			slotless = append(slotless, table.Range{Prefix: table.Key{tx.pool, refs[i].Serial}, Limit: 1})
		}
	}
	reclaimed, err := store.Reclaimed.ScanEach(store.SkipDamaged(tx.W), slotless)
	if err != nil {
		return nil, err
	}
	open, seen := make([]attempt, 0, len(slots)), make(map[int64]bool, len(slots))
	for i, slot := range slots {
		a := attempt{Slot: slot}
		if slot == nil {
			rows := reclaimed[0]
			if reclaimed = reclaimed[1:]; len(rows) == 0 {
				continue
			}
			a = attempt{&rows[0].Slot, rows[0]}
		}
		if !seen[a.Serial] && want(i, a) {
			seen[a.Serial], open = true, append(open, a)
		}
	}
	return open, nil
}

func (tx *Tx) saveAttempt(a attempt) {
	if a.reclaimed == nil {
		store.Slots.Replace(tx.W, a.Slot)
		return
	}
	store.Reclaimed.DeleteRow(tx.W, a.reclaimed) // Until is part of its key
	tx.storeReclaimed(a.Slot)
}

func (tx *Tx) storeReclaimed(s *store.Slot) {
	store.Reclaimed.Put(tx.W, &store.ReclaimedAttempt{Pool: tx.pool, Serial: s.Serial, Until: s.Until, Tenant: s.Tenant, Slot: *s})
}

// deleteAttempt frees the attempt's slot, if it still has one.
func (tx *Tx) deleteAttempt(a attempt) {
	if a.reclaimed == nil {
		tx.release(a.Slot, false)
	} else {
		store.Reclaimed.DeleteRow(tx.W, a.reclaimed)
	}
}

// AskToStop gives workers whose fires are doomed a short time to report, after
// which Reclaim takes their slots.
func (tx *Tx) AskToStop(refs []store.SlotRef) error {
	slots, err := tx.heldSlots(refs, func(_ int, s *store.Slot) bool { return s.ReclaimAt.IsZero() })
	if err != nil {
		return err
	}
	if err := tx.fires.load(fireIDs(slots)...); err != nil {
		return err
	}
	for _, slot := range slots {
		slot.ReclaimAt = tx.Now.Add(windDown)
		store.Slots.Replace(tx.W, slot)
		if f := tx.fires.known[slot.FireID()]; f != nil && !f.CancelAsked {
			f.CancelAsked = true
			tx.fires.put(f.ID, f)
		}
	}
	return nil
}

// ReclaimSlots frees the slots of workers that have not stopped in time. They may
// still be at work, so each attempt goes on and keeps its gates.
func (tx *Tx) ReclaimSlots(refs []store.SlotRef) error {
	slots, err := tx.heldSlots(refs, func(_ int, s *store.Slot) bool { return s.Reclaimable(tx.Now) })
	for _, slot := range slots {
		tx.release(slot, false)
		tx.storeReclaimed(slot)
	}
	return err
}
