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

// FaultPatience is how long rounds may fail, or work stand still, in a healthy pool.
const FaultPatience = 30 * time.Second

// Fault judges a pool by its lease, which is nil if no dispatcher has ever run it.
func (l *Lease) Fault(now time.Time) PoolFault {
	switch {
	case l == nil || !l.Until.After(now):
		return NoDispatcher
	case now.Sub(l.RoundAt) > FaultPatience && now.Sub(l.ResumedAt) <= FaultPatience:
		return NoDispatcher // the first after an outage has not had time for a round
	case now.Sub(l.RoundAt) > FaultPatience:
		return RoundsFailing
	case !l.StuckSince.IsZero() && now.Sub(l.StuckSince) > FaultPatience:
		return WorkStuck
	default:
		return ""
	}
}
