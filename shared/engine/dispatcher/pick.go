package dispatcher

import (
	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// pick gives out free slots. It stops as soon as a queue's next fire is not in
// memory, since going on would hand that tenant's turn to another.
func (r *round) pick() {
	informed := true
	for l := range r.thirsty { // left over from a refill that reached its bound
		informed = informed && !l.starved()
	}
	unsettled := r.unsettled
	r.unsettled = map[*line]struct{}{}
	for l := range unsettled {
		informed = r.offer(l) && informed
	}
	arming := false
	for informed && len(r.granted) < r.most.picks {
		p, ok := r.policy.Pick(r.now)
		if !ok {
			if due, found := r.policy.NextArmable(); arming || found && due.Sub(r.now) <= r.armBy() {
				arming = true
				p, ok = r.policy.Arm(r.now, r.now.Add(r.Timing.ArmAhead))
			}
		}
		if !ok {
			return
		}
		l := r.members[p.Tenant.Name()].lines[p.Queue]
		r.grant(r.take(l), p)
		informed = r.offer(l)
	}
	r.more = true
}

func (r *round) grant(e *store.QueueEntry, p fair.Pick) {
	r.lease.Serial++
	start := span.Later(r.now, e.ReadyAt)
	r.granted = append(r.granted, &store.Slot{
		Pool: r.name, SlotRef: r.slots.take(r.lease.Serial),
		Tenant: e.Tenant, Instant: e.Instant, Trigger: e.Trigger, Tag: e.Tag, QueueVersion: e.QueueVersion,
		Queue: p.Queue, Tier: p.Tier, StartAt: start,
		HeldByQuota: p.Tier == fire.TierOverQuota || !r.members[e.Tenant].counter.HeldByQuotaAt.Before(e.ReadyAt),
	})
}

// offer evicts the stale fires at the start of a queue and tells the policy what
// is then first. It reports false if the first fire has yet to be read.
func (r *round) offer(l *line) (informed bool) {
	var head fair.Head
	returning := false
	for len(l.loaded) > 0 && r.stale(l.loaded[0]) && len(r.evicted) < r.most.evictions {
		e := lifecycle.StaleEntry{QueueEntry: r.take(l)}
		if l.kind == store.Queue(fire.ScheduledQueue) {
			e.DelayedByPool, e.CatchUpFull = r.crowded(l.owner, e.QueueEntry), l.owner.room(fire.CatchUpLane) <= 0
		}
		r.evicted, r.thinned[l], returning = append(r.evicted, e), true, returning || e.DelayedByPool || e.CatchUpFull
	}
	switch {
	case len(l.loaded) == 0:
	// Fires that stay in their lane come back with the next round, and go first.
	case returning || r.stale(l.loaded[0]):
		r.unsettle(l)
	default:
		head = fair.Head{ReadyAt: l.loaded[0].ReadyAt, Armable: l.loaded[0].Armable}
	}
	r.policy.SetHead(l.owner.share, fire.RunQueue(l.kind), head)
	r.queued.place(l, true)
	if l.low() {
		r.thirsty[l] = struct{}{}
		r.more = r.more || l.starved()
	}
	// A queue of stale or cancelled fires must not hold up the picks of other tenants.
	return !l.starved() || r.thinned[l]
}

// stale is never true of a fire that this round admitted, however late. Eviction
// could not see that fire's row yet, and would leave it in no queue.
func (r *round) stale(e *store.QueueEntry) bool {
	return !e.StaleAt.IsZero() && !r.now.Before(e.StaleAt) && r.fires[e] == nil
}
