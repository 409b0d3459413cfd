package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// A gate bounds how many fires run at once. The overlap rule is a gate of one
// per trigger; a concurrency key is a gate of its limit. A fire that finds a
// gate full is parked there, out of its queue, and each fire that leaves wakes
// one. A pause parks fires too, at a gate that only a resume opens.

func overlapGate(trigger string) string { return "overlap/" + trigger }
func keyGate(key string) string         { return "key/" + key }
func pauseGate(trigger string) string   { return "pause/" + trigger }

// GateKind is one of the reasons for which fires are parked.
type GateKind struct {
	// Prefix begins the name of every gate of the kind.
	Prefix string
	Reason fire.Reason
}

// GateKinds lists them all.
var GateKinds = []GateKind{{keyGate(""), fire.ConcurrencyKey}, {overlapGate(""), fire.Overlap}, {pauseGate(""), fire.Paused}}

// gateRule is a gate that a fire must enter, and its capacity by that fire's settings.
type gateRule struct {
	gate     scopedName
	capacity int
	reason   fire.Reason
}

func (fc FireContext) gateRules() (rules []gateRule) {
	f := fc.Fire
	if fc.trigger != nil && fc.trigger.Overlap.Exclusive() && f.Origin != fire.FromFailure {
		rules = append(rules, gateRule{scopedName{f.Tenant, overlapGate(f.Trigger)}, 1, fire.Overlap})
	}
	if key := fc.Work().Concurrency; key != nil {
		rules = append(rules, gateRule{scopedName{f.Tenant, keyGate(key.Key)}, key.Limit, fire.ConcurrencyKey})
	}
	return rules
}

func (tx *Tx) loadGates(fires []*store.Fire) error {
	var gates []scopedName
	for _, f := range fires {
		if f != nil {
			for _, rule := range tx.fireContext(f).gateRules() {
				gates = append(gates, rule.gate)
			}
		}
	}
	return tx.gates.load(gates...)
}

// enterGates counts a fire at all of its gates, and names them on its slot. If
// one is full it enters none, and the fire is parked or skipped.
func (tx *Tx) enterGates(fc FireContext, slot *store.Slot) (entered bool, err error) {
	f, rules := fc.Fire, fc.gateRules()
	firstScheduled := isOnTimeScheduled(f) && f.Tries == 0
	for _, rule := range rules {
		switch g, err := tx.gates.get(rule.gate); {
		case err != nil:
			return false, err
		case g == nil || g.Running < rule.capacity:
		case rule.reason == fire.Overlap && fc.trigger.Overlap == fire.OverlapSkip && g.Scheduled > 0 && firstScheduled:
			return false, tx.finishFire(f, fire.Skipped, fire.Overlap)
		default:
			// A fire that waits behind a manual run, a retry or catch-up must not go stale
			// meanwhile, since its catch-up policy might then skip it.
			f.CutoffWaived = f.CutoffWaived || rule.reason == fire.Overlap && g.Scheduled == 0 && f.Tries == 0
			tx.park(f, rule.gate.name, rule.reason)
			return false, nil
		}
	}
	for _, rule := range rules {
		g := tx.gates.cached(rule.gate)
		if g == nil {
			g = &store.Gate{Tenant: f.Tenant, Name: rule.gate.name}
		}
		g.Running, g.Capacity = g.Running+1, rule.capacity
		if firstScheduled {
			g.Scheduled++
		}
		tx.gates.put(rule.gate, g)
		if rule.reason == fire.Overlap {
			slot.OverlapGate = g.Name
		} else {
			slot.KeyGate = g.Name
		}
	}
	// The gate that woke it may have room for more, if the limit was raised or the rule dropped.
	tx.passOnWake(f)
	return true, nil
}

// leaveGates undoes enterGates, and wakes a fire at each. f is nil if its row is gone.
func (tx *Tx) leaveGates(f *store.Fire, slot *store.Slot) error {
	for _, name := range []string{slot.OverlapGate, slot.KeyGate} {
		if name == "" {
			continue
		}
		gate := scopedName{slot.Tenant, name}
		g, err := tx.gates.get(gate)
		if err != nil {
			return err
		}
		if g == nil || g.Running <= 1 {
			tx.gates.delete(gate)
		} else {
			g.Running--
			if f != nil && isOnTimeScheduled(f) && f.Tries == 1 {
				g.Scheduled--
			}
			tx.gates.put(gate, g)
		}
		tx.wake(gate)
	}
	return nil
}

func parkedRow(f *store.Fire) *store.ParkedFire {
	return &store.ParkedFire{
		Tenant: f.Tenant, Gate: f.ParkedAtGate, Queue: f.Queue, ReadyAt: f.ReadyAt,
		Instant: f.Instant, Trigger: f.Trigger, Tag: f.Tag,
	}
}

func (tx *Tx) park(f *store.Fire, gate string, reason fire.Reason) {
	if f.WokenByGate == gate {
		f.WokenByGate = "" // another fire took the room, and will wake the next when it leaves
	}
	tx.passOnWake(f)
	f.ParkedAtGate, f.Reason, f.WasParked = gate, reason, true
	f.QueueVersion++
	tx.fires.put(f.ID, f)
	store.ParkedFires.Put(tx.W, parkedRow(f))
	tx.delta(f.Tenant).Parked[f.Queue.Lane()]++
}

func (tx *Tx) unpark(p *store.ParkedFire) {
	store.ParkedFires.DeleteRow(tx.W, p)
	tx.delta(p.Tenant).Parked[p.Queue.Lane()]--
}
