package dispatcher

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/policy"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// reviewPeriod is how often every queue is looked at, and the gauges taken.
	reviewPeriod = time.Second
	// probeAfter is how long a slot has to be claimed before it is looked at.
	probeAfter = store.FaultThreshold / 6
)

// review follows the picks. It notes what holds the tenants that the round has
// touched and, once in a while, those of every queue. That is also how a fire
// goes stale in a queue that nothing moves.
func (r *round) review() {
	for _, m := range r.touched {
		r.noteHold(m, r.now)
	}
	if len(r.granted) > 0 {
		r.unpickedSince, r.lastGrant = time.Time{}, r.granted[len(r.granted)-1]
	}
	if r.now.Sub(r.reviewed).Abs() < reviewPeriod {
		return
	}
	r.reviewed = r.now
	unpicked := false
	for _, p := range r.queued {
		l, queue := p.line, fire.RunQueue(p.line.kind)
		if queue == fire.ScheduledQueue {
			r.noteHold(l.owner, r.now)
		}
		if len(l.loaded) > 0 && r.stale(l.loaded[0]) {
			r.unsettle(l)
		}
		if !unpicked && len(r.granted) == 0 && !l.head().After(r.now) {
			_, hold := r.why(l.owner, queue, r.now)
			unpicked = hold == fire.Queued
		}
	}
	if unpicked {
		r.unpickedSince = cmp.Or(r.unpickedSince, r.now)
	} else {
		r.unpickedSince = time.Time{}
	}
	r.lease.StuckSince = r.stuckSince()
	r.measure(r.now)
}

func (t *Term) why(m *member, queue fire.RunQueue, now time.Time) (fire.Tier, fire.Reason) {
	return fair.Why(policy.Limits(t.pool), t.policy.InFlight(), policy.Quota(m.tenant), m.share.Account(), queue, now)
}

// noteHold records whether a tenant's ready scheduled fire waits for the
// tenant's own limits, or for the pool alone.
func (t *Term) noteHold(m *member, now time.Time) {
	if l := m.lines[fire.ScheduledQueue]; l.length() == 0 || l.head().After(now) {
		return
	}
	switch tier, hold := t.why(m, fire.ScheduledQueue, now); {
	case hold == fire.PoolSuspended:
	case tier == fire.TierOnTime && (hold == fire.Queued || hold == fire.PoolFull || hold == fire.Headroom):
		m.counter.HeldByPoolAt = now
	default:
		m.counter.HeldByQuotaAt = now
	}
}

// crowded reports whether the pool alone made a scheduled fire late: no outage
// cost it the grace, and the tenant's own limits have not held it that long.
func (r *round) crowded(m *member, e *store.QueueEntry) bool {
	grace := r.Store.Grace
	outage := min(r.lease.GapUntil.Sub(r.lease.GapFrom), r.lease.GapUntil.Sub(e.ReadyAt))
	return outage <= grace && r.now.Sub(m.counter.HeldByPoolAt) <= grace
}

// noteGap records a time in which no round committed. Gaps with less than a
// lease between them count as one.
func (r *round) noteGap() {
	l := &r.lease
	if r.now.Sub(l.RoundAt) <= r.Timing.Lease {
		return
	}
	if l.RoundAt.Sub(l.GapUntil) > r.Timing.Lease {
		l.GapFrom = l.RoundAt
	}
	l.GapUntil = r.now
}

// followProbe looks whether a slot that was given out a while ago has been
// claimed. One slot stands for all: if tasks do not arrive, none is.
func (r *round) followProbe(snapshot table.Reader) error {
	if r.probe == nil {
		r.probe, r.lastGrant = r.lastGrant, nil
	}
	if r.probe == nil || r.now.Sub(r.probe.StartAt) < probeAfter || r.now.Sub(r.reviewed).Abs() < reviewPeriod {
		return nil
	}
	slots, err := store.HeldSlots(store.SkipDamaged(snapshot), r.name, []store.SlotRef{r.probe.SlotRef})
	if err == nil && (slots[0] == nil || slots[0].Claimant != "") {
		r.probe = nil
	}
	return err
}

// stuckSince is since when ready work has got no free slot, or a slot no call.
func (r *round) stuckSince() time.Time {
	since := r.unpickedSince
	if r.probe != nil && r.now.Sub(r.probe.StartAt) >= probeAfter+reviewPeriod {
		since = span.Earlier(cmp.Or(since, r.now), r.probe.StartAt)
	}
	if !since.IsZero() && since.Before(r.lease.GapUntil) {
		return r.lease.GapUntil // the sweep needs a moment to make up for a gap
	}
	return since
}

// measure hands the pool's gauges to the metrics.
func (t *Term) measure(now time.Time) {
	if t.Metrics == nil {
		return
	}
	gauges := policy.Gauges(t.pool, t.policy.InFlight(), func(yield func(*store.Tenant, *store.Counter) bool) {
		for _, m := range t.members {
			if !yield(m.tenant, m.count()) {
				return
			}
		}
	}, now)
	if since := t.lease.StuckSince; !since.IsZero() {
		gauges.StuckFor = now.Sub(since)
	}
	t.Metrics.SetPool(t.name, gauges)
}
