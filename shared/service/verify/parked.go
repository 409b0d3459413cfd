package verify

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// findWoken completes t.woken, which checkQueues began, from the fires that hold a slot or are in the inbox.
func (t *tenantCheck) findWoken() error {
	return t.eachFire(t.firePlaces().held, func(_ versionedFire, f *store.Fire) {
		if f != nil && f.State == fire.Waiting {
			t.woken[f.WokenByGate] = true
		}
	})
}

// checkParked needs t.woken to be complete.
func (t *tenantCheck) checkParked() error {
	var rows [fire.Lanes]int64
	lastGate := ""
	err := store.Pages(t.r, store.ParkedFires, t.tenantRange(), func(parked []*store.ParkedFire) error {
		fires, err := firesOf(t.r, parked, (*store.ParkedFire).FireID)
		if err != nil {
			return err
		}
		var firstAtGate []*store.Fire
		for i, f := range fires {
			p := parked[i]
			rows[p.Queue.Lane()]++
			if f == nil || f.State != fire.Waiting || f.ParkedAtGate != p.Gate {
				t.violation(places, "gate %s holds fire %s, which is not parked there", p.Gate, p.FireID().Key())
			} else if p.Gate != lastGate {
				lastGate, firstAtGate = p.Gate, append(firstAtGate, f)
			}
		}
		return t.checkWakes(firstAtGate)
	})
	if err != nil {
		return err
	}
	for lane := range fire.Lane(fire.Lanes) {
		counted := t.counter.Parked[lane]
		for _, delta := range t.deltas {
			counted += delta.Parked[lane]
		}
		t.checkCounter("parked "+lane.String()+" fires", counted, rows[lane])
	}
	return nil
}

// checkWakes is given the first parked fire of each of some gates. A purge excuses
// them all, since it will visit every one.
func (t *tenantCheck) checkWakes(fires []*store.Fire) error {
	if t.purging || t.maintenance[maintenanceKey{kind: store.RequestPurge}] || t.maintenance[maintenanceKey{kind: store.RunPurge}] {
		return nil
	}
	triggers, triggerErr := table.GetEach(t.r, store.Triggers, fires, func(f *store.Fire) table.Key { return table.Key{t.tenant, f.Trigger} })
	gates, gateErr := table.GetEach(t.r, store.Gates, fires, func(f *store.Fire) table.Key { return table.Key{t.tenant, f.ParkedAtGate} })
	if err := cmp.Or(triggerErr, gateErr); err != nil {
		return err
	}
	for i, f := range fires {
		woken := gates[i] != nil || t.woken[f.ParkedAtGate] || t.maintenance[maintenanceKey{store.WakeParked, f.ParkedAtGate}]
		if f.Reason == fire.Paused {
			woken = triggers[i] != nil && triggers[i].Paused || t.maintenance[maintenanceKey{store.RequeueResumed, f.Trigger}]
		}
		if !woken {
			t.violation(wakes, "fire %s is parked at %s, and nothing will wake it", f.Key(), f.ParkedAtGate)
		}
	}
	return nil
}
