package report

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// standing is a tenant's place in its pool at one moment: all that it takes to
// say why the tenant's work waits.
type standing struct {
	pool     *store.Pool
	inFlight [fair.Lanes]int
	tenant   *store.Tenant
	counter  *store.Counter
	// due is an upper bound unless store.CountDue has set it, and found it exact.
	due        store.Due
	dueIsExact bool
	now        time.Time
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

func held(c *store.Counter) int { return total(c.InFlight) }

func total(inFlight [fair.Lanes]int) (n int) {
	for _, inLane := range inFlight {
		n += inLane
	}
	return n
}

func waiting(c *store.Counter) (n int64) {
	for lane := range fair.Lane(fair.Lanes) {
		n += c.Waiting(lane)
	}
	return n
}

func (s standing) waiting() int64 { return waiting(s.counter) }

func (s standing) atWaitingLimit(lane fair.Lane) bool {
	return s.counter.Waiting(lane) >= int64(s.tenant.MaxWaiting)
}
