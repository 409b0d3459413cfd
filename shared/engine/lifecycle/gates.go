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

func (s Setting) passages(f *store.Fire) []passage {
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
func (c *Change) passGates(f *store.Fire, s Setting, slot *store.Slot) (passed bool, err error) {
	passages := s.passages(f)
	for _, p := range passages {
		g, err := c.gates.get(owned{f.Tenant, p.gate})
		switch {
		case err != nil:
			return false, err
		case g == nil || g.Running < p.capacity:
		case p.reason == fire.Overlap && s.Trigger.Overlap == fire.OverlapSkip &&
			g.Scheduled > 0 && scheduled(f) && f.Tries == 0:
			return false, c.finish(f, fire.Skipped, fire.Overlap)
		default:
			// Waiting behind other kinds of work must not turn into a miss, and so a skip.
			f.Excused = f.Excused || p.reason == fire.Overlap && g.Scheduled == 0 && f.Tries == 0
			return false, c.park(f, p.gate, p.reason)
		}
	}
	for _, p := range passages {
		key := owned{f.Tenant, p.gate}
		g := c.gates.known[key]
		if g == nil {
			g = &store.Gate{Tenant: f.Tenant, Name: p.gate}
		}
		g.Running, g.Capacity = g.Running+1, p.capacity
		if scheduled(f) && f.Tries == 0 {
			g.Scheduled++
		}
		c.gates.put(key, g)
		if p.reason == fire.Overlap {
			slot.OverlapGate = p.gate
		} else {
			slot.KeyGate = p.gate
		}
	}
	// Its gate may have room for more, if the limit was raised or the rule dropped.
	return true, c.passOnWake(f)
}

func (c *Change) leaveGates(f *store.Fire, slot *store.Slot) error {
	for _, gate := range []string{slot.OverlapGate, slot.KeyGate} {
		if gate == "" {
			continue
		}
		key := owned{f.Tenant, gate}
		g, err := c.gates.get(key)
		if err != nil {
			return err
		}
		if g == nil || g.Running <= 1 {
			c.gates.delete(key)
		} else {
			g.Running--
			if scheduled(f) && f.Tries == 1 {
				g.Scheduled--
			}
			c.gates.put(key, g)
		}
		if err := c.wake(key); err != nil {
			return err
		}
	}
	return nil
}

func parking(f *store.Fire) *store.Parking {
	return &store.Parking{
		Tenant: f.Tenant, Gate: f.ParkedAt, Queue: f.Queue, ReadyAt: f.ReadyAt,
		Instant: f.Instant, Trigger: f.Trigger, Tag: f.Tag,
	}
}

func (c *Change) park(f *store.Fire, gate string, reason fire.Reason) error {
	if f.WokenBy == gate {
		f.WokenBy = "" // another fire took the room, and will wake the next when it leaves
	}
	if err := c.passOnWake(f); err != nil {
		return err
	}
	f.ParkedAt, f.Reason, f.WasParked = gate, reason, true
	f.Ticket++
	c.fires.put(f.ID, f)
	store.Parked.Put(c.W, parking(f))
	c.note(f.Tenant).Parked[f.Queue.Lane()]++
	return nil
}

func (c *Change) unpark(p *store.Parking) {
	store.Parked.DeleteRow(c.W, p)
	c.note(p.Tenant).Parked[p.Queue.Lane()]--
}

// passOnWake keeps a wake-up from being lost with the fire that it was meant for.
func (c *Change) passOnWake(f *store.Fire) error {
	gate := f.WokenBy
	if gate == "" {
		return nil
	}
	f.WokenBy = ""
	return c.wake(owned{f.Tenant, gate})
}

// wakeReach is how many parked rows Wake reads when the first is of no use: its
// fire is gone, or this transaction has moved it.
const wakeReach = 32

// wake is Wake, with a chore to go on where that stops.
func (c *Change) wake(gate owned) error {
	done, err := c.Wake(gate.tenant, gate.name)
	if !done {
		c.order(gate.tenant, store.WakeChore, gate.name)
	}
	return err
}

// Wake sends a gate's first parked fire back to its queue, if the gate has room.
// It reports false if it has yet to reach that fire.
func (c *Change) Wake(tenant, gateName string) (done bool, err error) {
	gate := owned{tenant, gateName}
	g, err := c.gates.get(gate)
	if err != nil || g != nil && g.Running >= g.Capacity {
		return true, err
	}
	for _, rows := range [...]int{1, wakeReach} {
		fires, more, err := c.nextParked(gate, rows, 1)
		for _, f := range fires {
			f.WokenBy = gate.name
			c.enqueue(f, "")
		}
		if err != nil || len(fires) > 0 || !more {
			return true, err
		}
	}
	return false, nil
}

// nextParked reads up to limit rows of a gate, and unparks up to want fires of
// them for the caller to queue.
func (c *Change) nextParked(gate owned, limit, want int) (fires []*store.Fire, more bool, err error) {
	r := table.Range{Prefix: gate.key(), Limit: limit}
	if last := c.unparked[gate]; last != nil {
		r.After = store.Parked.KeyOf(last)[len(r.Prefix):]
	}
	parked, err := store.Readable(store.Parked.Scan(c.W, r))
	if err != nil {
		return nil, false, err
	}
	ids := fireIDs(parked)
	if err := c.fires.load(ids...); err != nil {
		return nil, false, err
	}
	for i, p := range parked {
		if len(fires) == want {
			break
		}
		c.unparked[gate] = p
		switch f := c.fires.known[ids[i]]; {
		case f == nil:
			c.unpark(p)
		case f.ParkedAt == gate.name: // else this transaction has already moved it
			c.unpark(p)
			fires = append(fires, f)
		}
	}
	return fires, len(parked) == limit, nil
}

// Resume queues up to limit of the fires that a trigger held while paused, and
// reports whether that was all. A trigger that is paused again keeps them.
func (c *Change) Resume(tenant, trigger string, limit int) (done bool, err error) {
	if t, err := c.triggers.get(owned{tenant, trigger}); err != nil || t != nil && t.Paused {
		return true, err
	}
	fires, more, err := c.nextParked(owned{tenant, pauseGate(trigger)}, limit, limit)
	for _, f := range fires {
		f.Excused = f.Excused || f.Tries == 0 // paused time is not missed time
		c.enqueue(f, "")
	}
	return !more, err
}
