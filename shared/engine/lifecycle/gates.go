package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// A gate bounds how many fires run at once. The overlap rule is a gate of one
// per trigger; a concurrency key is a gate of its limit. A fire that finds a
// gate full is parked there, out of its queue, and each fire that leaves wakes
// one. A pause parks fires too, at a gate that only a resume opens.

func overlapGate(trigger string) string { return "overlap/" + trigger }
func keyGate(key string) string         { return "key/" + key }
func pauseGate(trigger string) string   { return "pause/" + trigger }

// passage is a gate that a fire must go through.
type passage struct {
	gate     string
	capacity int
	reason   fire.Reason
}

func (s FireContext) passages(f *store.Fire) []passage {
	var all []passage
	if s.Trigger != nil && s.Trigger.Overlap.Exclusive() && f.Origin != fire.FromFailure {
		all = append(all, passage{overlapGate(f.Trigger), 1, fire.Overlap})
	}
	if key := s.Work(f).Concurrency; key != nil {
		all = append(all, passage{keyGate(key.Key), key.Limit, fire.ConcurrencyKey})
	}
	return all
}

func scheduled(f *store.Fire) bool { return f.Origin == fire.FromSchedule && f.Class == fire.OnTime }

// passGates takes a fire through all of its gates and notes them on its slot,
// or through none, and then parks or skips it.
func (tx *Tx) passGates(f *store.Fire, s FireContext, slot *store.Slot) (passed bool, err error) {
	passages := s.passages(f)
	for _, p := range passages {
		g, err := tx.gates.get(owned{f.Tenant, p.gate})
		switch {
		case err != nil:
			return false, err
		case g == nil || g.Running < p.capacity:
		case p.reason == fire.Overlap && s.Trigger.Overlap == fire.OverlapSkip &&
			g.Scheduled > 0 && scheduled(f) && f.Tries == 0:
			return false, tx.finish(f, fire.Skipped, fire.Overlap)
		default:
			// Waiting behind other kinds of work must not turn into a miss, and so a skip.
			f.Excused = f.Excused || p.reason == fire.Overlap && g.Scheduled == 0 && f.Tries == 0
			return false, tx.park(f, p.gate, p.reason)
		}
	}
	for _, p := range passages {
		key := owned{f.Tenant, p.gate}
		g := tx.gates.known[key]
		if g == nil {
			g = &store.Gate{Tenant: f.Tenant, Name: p.gate}
		}
		g.Running, g.Capacity = g.Running+1, p.capacity
		if scheduled(f) && f.Tries == 0 {
			g.Scheduled++
		}
		tx.gates.put(key, g)
		if p.reason == fire.Overlap {
			slot.OverlapGate = p.gate
		} else {
			slot.KeyGate = p.gate
		}
	}
	// Its gate may have room for more, if the limit was raised or the rule dropped.
	return true, tx.passOnWake(f)
}

func (tx *Tx) leaveGates(f *store.Fire, slot *store.Slot) error {
	for _, gate := range []string{slot.OverlapGate, slot.KeyGate} {
		if gate == "" {
			continue
		}
		key := owned{f.Tenant, gate}
		g, err := tx.gates.get(key)
		if err != nil {
			return err
		}
		if g == nil || g.Running <= 1 {
			tx.gates.delete(key)
		} else {
			g.Running--
			if scheduled(f) && f.Tries == 1 {
				g.Scheduled--
			}
			tx.gates.put(key, g)
		}
		if err := tx.wake(key); err != nil {
			return err
		}
	}
	return nil
}

func parking(f *store.Fire) *store.ParkedFire {
	return &store.ParkedFire{
		Tenant: f.Tenant, Gate: f.ParkedAtGate, Queue: f.Queue, ReadyAt: f.ReadyAt,
		Instant: f.Instant, Trigger: f.Trigger, Tag: f.Tag,
	}
}

func (tx *Tx) park(f *store.Fire, gate string, reason fire.Reason) error {
	if f.WokenByGate == gate {
		f.WokenByGate = "" // another fire took the room, and will wake the next when it leaves
	}
	if err := tx.passOnWake(f); err != nil {
		return err
	}
	f.ParkedAtGate, f.Reason, f.WasParked = gate, reason, true
	f.QueueVersion++
	tx.fires.put(f.ID, f)
	store.ParkedFires.Put(tx.W, parking(f))
	tx.delta(f.Tenant).Parked[f.Queue.Lane()]++
	return nil
}

func (tx *Tx) unpark(p *store.ParkedFire) {
	store.ParkedFires.DeleteRow(tx.W, p)
	tx.delta(p.Tenant).Parked[p.Queue.Lane()]--
}

// passOnWake keeps a wake-up from being lost with the fire that it was meant for.
func (tx *Tx) passOnWake(f *store.Fire) error {
	gate := f.WokenByGate
	if gate == "" {
		return nil
	}
	f.WokenByGate = ""
	return tx.wake(owned{f.Tenant, gate})
}

// wakeReach is how many parked rows Wake reads when the first is of no use: its
// fire is gone, or this transaction has moved it.
const wakeReach = 32

// wake is Wake, with a chore to go on where that stops.
func (tx *Tx) wake(gate owned) error {
	done, err := tx.WakeParked(gate.tenant, gate.name)
	if !done {
		tx.requestMaintenance(gate.tenant, store.WakeParked, gate.name)
	}
	return err
}

// WakeParked sends a gate's first parked fire back to its queue, if the gate has room.
// It reports false if it has yet to reach that fire.
func (tx *Tx) WakeParked(tenant, gateName string) (done bool, err error) {
	gate := owned{tenant, gateName}
	g, err := tx.gates.get(gate)
	if err != nil || g != nil && g.Running >= g.Capacity {
		return true, err
	}
	for _, rows := range [...]int{1, wakeReach} {
		fires, more, err := tx.nextParked(gate, rows, 1)
		for _, f := range fires {
			f.WokenByGate = gate.name
			tx.enqueue(f, "")
		}
		if err != nil || len(fires) > 0 || !more {
			return true, err
		}
	}
	return false, nil
}

// nextParked reads up to limit rows of a gate, and unparks up to want fires of
// them for the caller to queue.
func (tx *Tx) nextParked(gate owned, limit, want int) (fires []*store.Fire, more bool, err error) {
	r := table.Range{Prefix: gate.key(), Limit: limit}
	if last := tx.unparked[gate]; last != nil {
		r = r.ResumeAfter(store.ParkedFires.KeyOf(last))
	}
	parked, err := store.ParkedFires.Scan(store.SkipDamaged(tx.W), r)
	if err != nil {
		return nil, false, err
	}
	ids := fireIDs(parked)
	if err := tx.fires.load(ids...); err != nil {
		return nil, false, err
	}
	for i, p := range parked {
		if len(fires) == want {
			break
		}
		tx.unparked[gate] = p
		switch f := tx.fires.known[ids[i]]; {
		case f == nil:
			tx.unpark(p)
		case f.ParkedAtGate == gate.name: // else this transaction has already moved it
			tx.unpark(p)
			fires = append(fires, f)
		}
	}
	return fires, len(parked) == limit, nil
}

// RequeueResumed queues up to limit of the fires that a trigger held while paused, and
// reports whether that was all. A trigger that is paused again keeps them.
func (tx *Tx) RequeueResumed(tenant, trigger string, limit int) (done bool, err error) {
	if t, err := tx.triggers.get(owned{tenant, trigger}); err != nil || t != nil && t.Paused {
		return true, err
	}
	fires, more, err := tx.nextParked(owned{tenant, pauseGate(trigger)}, limit, limit)
	for _, f := range fires {
		f.Excused = f.Excused || f.Tries == 0 // paused time is not missed time
		tx.enqueue(f, "")
	}
	return !more, err
}
