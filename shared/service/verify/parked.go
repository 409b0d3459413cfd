package verify

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// findWoken adds to the woken fires of the queues those that hold a slot or are in the mail.
func (t *tenantCheck) findWoken() error {
	return t.eachFire(t.whereabouts().held, func(_ queueVersion, f *store.Fire) {
		if f != nil && f.State == fire.Waiting {
			t.woken[f.WokenByGate] = true
		}
	})
}

// checkParked follows checkLines and findWoken.
func (t *tenantCheck) checkParked() error {
	var rows [fire.Lanes]int64
	lastGate := ""
	err := store.Pages(t.r, store.ParkedFires, t.own(), func(parkings []*store.ParkedFire) error {
		fires, err := firesOf(t.r, parkings, (*store.ParkedFire).FireID)
		if err != nil {
			return err
		}
		var firsts []*store.Fire
		for i, f := range fires {
			p := parkings[i]
			rows[p.Queue.Lane()]++
			if f == nil || f.State != fire.Waiting || f.ParkedAtGate != p.Gate {
				t.broken(places, "gate %s holds fire %s, which is not parked there", p.Gate, p.FireID().Key())
			} else if p.Gate != lastGate {
				lastGate, firsts = p.Gate, append(firsts, f)
			}
		}
		return t.checkWakes(firsts)
	})
	if err != nil {
		return err
	}
	for lane := range fire.Lane(fire.Lanes) {
		counted := t.counter.Parked[lane]
		for _, n := range t.notes {
			counted += n.Parked[lane]
		}
		t.equal("parked "+lane.String()+" fires", counted, rows[lane])
	}
	return nil
}

// checkWakes takes the first fire that is parked at each of some gates.
func (t *tenantCheck) checkWakes(fires []*store.Fire) error {
	if t.purging || t.chores[chore{kind: store.RequestPurge}] || t.chores[chore{kind: store.RunPurge}] {
		return nil
	}
	triggerKeys, gateKeys := make([]table.Key, len(fires)), make([]table.Key, len(fires))
	for i, f := range fires {
		triggerKeys[i], gateKeys[i] = table.Key{t.tenant, f.Trigger}, table.Key{t.tenant, f.ParkedAtGate}
	}
	triggers, triggerErr := store.Triggers.GetMany(t.r, triggerKeys)
	gates, gateErr := store.Gates.GetMany(t.r, gateKeys)
	if err := cmp.Or(triggerErr, gateErr); err != nil {
		return err
	}
	for i, f := range fires {
		woken := gates[i] != nil || t.woken[f.ParkedAtGate] || t.chores[chore{store.WakeParked, f.ParkedAtGate}]
		if f.Reason == fire.Paused {
			woken = triggers[i] != nil && triggers[i].Paused || t.chores[chore{store.RequeueResumed, f.Trigger}]
		}
		if !woken {
			t.broken(wakes, "fire %s is parked at %s, and nothing will wake it", f.Key(), f.ParkedAtGate)
		}
	}
	return nil
}
