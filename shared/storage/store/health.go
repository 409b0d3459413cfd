package store

import "time"

// PoolFault says why a pool's fires do not flow. It is empty while they do.
type PoolFault string

// The faults.
const (
	NoDispatcher  PoolFault = "no_dispatcher"
	RoundsFailing PoolFault = "rounds_failing"
	WorkStuck     PoolFault = "work_stuck"
)

// FaultThreshold is how long rounds may fail, or work stand still, in a healthy pool.
const FaultThreshold = 30 * time.Second

// Fault judges a pool by its lease, which is nil if no dispatcher has ever run it.
func (l *Lease) Fault(now time.Time) PoolFault {
	switch {
	case l == nil || !l.Until.After(now):
		return NoDispatcher
	case now.Sub(l.RoundAt) > FaultThreshold && now.Sub(l.ResumedAt) <= FaultThreshold:
		return NoDispatcher // the first after an outage has not had time for a round
	case now.Sub(l.RoundAt) > FaultThreshold:
		return RoundsFailing
	case !l.StuckSince.IsZero() && now.Sub(l.StuckSince) > FaultThreshold:
		return WorkStuck
	default:
		return ""
	}
}
