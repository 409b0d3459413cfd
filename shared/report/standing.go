package report

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// standing is a tenant's place in its pool at one moment: all that it takes to
// say why the tenant's work waits.
type standing struct {
	pool     *store.Pool
	inFlight [fair.Lanes]int
	tenant   *store.Tenant
	counter  *store.Counter
	now      time.Time
}

func (s standing) why(q fair.Queue) (fair.Tier, fire.Reason) {
	tier, hold := fair.Why(s.pool.Limits(), s.inFlight, s.tenant.Quota(), s.counter.Account, q, s.now)
	return tier, fire.ReasonFor(hold)
}

// describe gives a fire that simply stands in its queue the limit that holds it.
func (s standing) describe(f *store.Fire) wire.Fire {
	d := DescribeFire(f, s.now)
	if d.Reason == fire.Queued {
		_, d.Reason = s.why(f.Queue)
	}
	return d
}

// DescribeFire shows a fire without its attempts. It reads no counters, so a
// fire that is ready has the reason "queued", whichever limit holds it.
func DescribeFire(f *store.Fire, now time.Time) wire.Fire {
	d := wire.Fire{
		Key: f.Key(), Trigger: f.Trigger, Job: f.Job(), Class: f.Class, Origin: f.Origin, Instant: f.Instant, Due: f.Due,
		State: f.State, Reason: f.Reason, Batch: f.Batch, AttemptCount: f.Attempts, Status: f.Status,
		Started: f.Started, Finished: f.Finished, Cancelling: f.CancelAsked && f.State == fire.Running,
	}
	switch {
	case f.State != fire.Waiting, f.ParkedAt != "":
	case f.Reason == fire.BackingOff && f.ReadyAt.After(now):
		d.RetryAt = f.ReadyAt
	case f.Reason == fire.BackingOff:
		d.Reason = fire.Queued
	case f.ReadyAt.After(now):
		d.Reason = cmp.Or(f.Reason, fire.NotDue)
	default:
		d.Reason = cmp.Or(f.Reason, fire.Queued)
	}
	return d
}

func (s standing) held() int {
	n := 0
	for _, inLane := range s.counter.InFlight {
		n += inLane
	}
	return n
}

func (s standing) waiting() int64 {
	var n int64
	for lane := range fair.Lane(fair.Lanes) {
		n += s.counter.Waiting(lane)
	}
	return n
}

func (s standing) atWaitingLimit(lane fair.Lane) bool {
	return s.counter.Waiting(lane) >= int64(s.tenant.MaxWaiting)
}

// demand is the tenant's call on the pool for on-time work.
func (s standing) demand() fair.Demand {
	d := fair.Demand{Weight: s.tenant.Weight, Want: s.counter.InFlight[fair.OnTime], Cap: s.tenant.MaxInFlight}
	for _, q := range []fair.Queue{fair.Scheduled, fair.Requested} {
		if s.counter.Ready(q, s.now) && !s.tenant.Quota().Suspended {
			d.Want += int(s.counter.Length[q])
		}
	}
	return d
}

// lanes gives each lane the reason of its first queue that has a fire ready.
func (s standing) lanes() []wire.LaneStatus {
	lanes := make([]wire.LaneStatus, fair.Lanes)
	for lane := range fair.Lane(fair.Lanes) {
		lanes[lane] = wire.LaneStatus{Lane: lane.String(), InFlight: s.counter.InFlight[lane], Waiting: s.counter.Waiting(lane)}
	}
	for q := range fair.Queue(fair.Queues) {
		switch l := &lanes[q.Lane()]; {
		case s.counter.Ready(q, s.now):
			l.OldestAge = max(l.OldestAge, rounded(s.now.Sub(s.counter.Head[q])))
			if l.Reason == "" || l.Reason == fire.NotDue {
				_, l.Reason = s.why(q)
			}
		case s.counter.Length[q] > 0:
			l.Reason = cmp.Or(l.Reason, fire.NotDue)
		}
	}
	return lanes
}
