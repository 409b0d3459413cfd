package report

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/policy"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// standing is a tenant's state, as a report has read it.
type standing struct {
	policy.TenantState
	// dueIsExact is set once store.CountDue has found Due, and found it exact.
	dueIsExact bool
}

// describe gives a fire that simply stands in its queue the limit that holds it.
func (s standing) describe(f *store.Fire) wire.Fire {
	d := DescribeFire(f, s.Now)
	if d.Reason == fire.Queued {
		_, d.Reason = s.Why(f.Queue)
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
	case f.State != fire.Waiting, f.ParkedAtGate != "":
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

func total(inFlight [fire.Lanes]int) (n int) {
	for _, inLane := range inFlight {
		n += inLane
	}
	return n
}

func waiting(c *store.Counter) (n int64) {
	for lane := range fire.Lane(fire.Lanes) {
		n += c.Waiting(lane)
	}
	return n
}

func (s standing) waiting() int64 { return waiting(s.Counter) }

func (s standing) atWaitingLimit(lane fire.Lane) bool {
	return s.Counter.Waiting(lane) >= int64(s.Tenant.MaxWaiting)
}
