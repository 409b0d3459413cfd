package report

import (
	"cmp"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// maxParkedRead is how many parked fires one status looks at, of all its tenants together.
const maxParkedRead = 6000

// lanes is the status of one tenant's lanes.
type lanes []wire.LaneStatus

// hold adds a reason to a lane. The first to be added is its main one.
func (all lanes) hold(lane fire.Lane, reason fire.Reason) {
	l := &all[lane]
	if l.Reason = cmp.Or(l.Reason, reason); !slices.Contains(l.Reasons, reason) {
		l.Reasons = append(l.Reasons, reason)
	}
}

// main is the lane that best says why the tenant waits: the first with a fire
// ready, or else with one that is held.
func (all lanes) main() wire.LaneStatus {
	ready := slices.IndexFunc(all, func(l wire.LaneStatus) bool { return l.OldestAge > 0 })
	if ready >= 0 {
		return all[ready]
	}
	held := slices.IndexFunc(all, func(l wire.LaneStatus) bool { return l.Ready == 0 && l.Reason != "" && l.Reason != fire.NotDue })
	if held >= 0 {
		return all[held]
	}
	return wire.LaneStatus{}
}

// describeLanes gives every lane its reasons: first the limits on its ready
// fires, then the gates, and then time. The result is aligned with tenants.
func describeLanes(r table.Reader, tenants []standing) ([]lanes, error) {
	described := make([]lanes, len(tenants))
	for i, s := range tenants {
		described[i] = s.readyLanes()
	}
	if err := addGateReasons(r, tenants, described); err != nil {
		return nil, err
	}
	return described, addTimeReasons(r, tenants, described)
}

// readyLanes is all that the counters say.
func (s standing) readyLanes() lanes {
	all := make(lanes, fire.Lanes)
	for lane := range fire.Lane(fire.Lanes) {
		all[lane] = wire.LaneStatus{Lane: lane.String(), InFlight: s.Counter.InFlight[lane], Waiting: s.Counter.Waiting(lane)}
	}
	for q := range fire.RunQueue(fire.RunQueues) {
		if l := &all[q.Lane()]; s.Due[q] > 0 {
			l.Ready += s.Due[q]
			l.OldestAge = max(l.OldestAge, rounded(s.Now.Sub(s.Counter.Head[q])))
			_, reason := s.Why(q)
			all.hold(q.Lane(), reason)
		}
	}
	return all
}

// addGateReasons reads the first parked fires at each kind of gate.
func addGateReasons(r table.Reader, tenants []standing, described []lanes) error {
	var ranges []table.Range
	var owners []int
	var parked int64
	for i, s := range tenants {
		if s.Counter.Parked == [fire.Lanes]int64{} {
			continue
		}
		owners = append(owners, i)
		for _, n := range s.Counter.Parked {
			parked += n
		}
		for _, kind := range lifecycle.GateKinds {
			ranges = append(ranges, table.Range{
				Prefix: table.Key{s.Tenant.Name}, From: table.Key{kind.Prefix}, Before: table.Key{kind.Prefix + "\U0010FFFF"},
			})
		}
	}
	if err := spend(r, int(min(parked, maxParkedRead)), smallRowCost); err != nil {
		return err
	}
	limit := maxParkedRead / max(len(ranges), 1)
	for i := range ranges {
		ranges[i].Limit = limit
	}
	found, err := store.ParkedFires.ScanEach(r, ranges)
	if err != nil {
		return err
	}
	for _, i := range owners {
		described[i].holdAtGates(tenants[i].Counter, found[:len(lifecycle.GateKinds)], limit)
		found = found[len(lifecycle.GateKinds):]
	}
	return nil
}

// holdAtGates takes up to limit parked fires of each kind of gate.
func (all lanes) holdAtGates(c *store.Counter, byKind [][]*store.ParkedFire, limit int) {
	var seen [fire.Lanes]bool
	var unread fire.Reason
	for k, parked := range byKind {
		reason := lifecycle.GateKinds[k].Reason
		for _, p := range parked {
			if lane := p.Queue.Lane(); c.Parked[lane] > 0 {
				seen[lane] = true
				all.hold(lane, reason)
			}
		}
		if len(parked) == limit {
			unread = cmp.Or(unread, reason)
		}
	}
	// A lane's fires that were not met lie past the limit.
	for lane := range fire.Lane(fire.Lanes) {
		if c.Parked[lane] > 0 && !seen[lane] && unread != "" {
			all.hold(lane, unread)
		}
	}
}

// addTimeReasons reads each queue's first fire that is not ready, to tell a
// backoff from a due time.
func addTimeReasons(r table.Reader, tenants []standing, described []lanes) error {
	var ranges []table.Range
	var owners []int
	for i, s := range tenants {
		for q := range fire.RunQueue(fire.RunQueues) {
			if q != fire.ScheduledQueue && s.Counter.Length[q] > s.Due[q] {
				owners = append(owners, i)
				ranges = append(ranges, table.Range{Prefix: table.Key{s.Tenant.Name, store.Queue(q)}, After: table.Key{s.Now}, Limit: 1})
			}
		}
	}
	found, err := store.QueueEntries.ScanEach(r, ranges)
	if err != nil {
		return err
	}
	var keys []table.Key
	var readers []int
	for k, entries := range found {
		if len(entries) > 0 {
			keys, readers = append(keys, store.FireKey(entries[0].FireID())), append(readers, owners[k])
		}
	}
	fires, err := store.Fires.GetMany(r, keys)
	for k, f := range fires {
		if i := readers[k]; f != nil && f.State == fire.Waiting {
			described[i].hold(f.Queue.Lane(), DescribeFire(f, tenants[i].Now).Reason)
		}
	}
	for i, s := range tenants {
		if s.Counter.Length[fire.ScheduledQueue] > s.Due[fire.ScheduledQueue] {
			described[i].hold(fire.OnTimeLane, fire.NotDue)
		}
	}
	return err
}
