package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const (
	// renewalTime covers the longest pause between a function's tries to commit.
	renewalTime = 5 * time.Second
	// reportTime is the most that a gap lets a worker report after its deadline.
	reportTime = 5 * time.Minute
)

// Outage is a time in which Fairlane may not have heard those who reported to it.
type Outage struct{ From, Until time.Time }

// credit moves the end of an attempt's lease for a gap that has ended.
//
// The first gap in a silence gives a worker a whole heartbeat timeout again.
// Later ones only stop its clock, so a dead worker fails however many there are.
func (g Outage) credit(s *store.Slot) {
	if !g.Until.After(s.CreditedGap) {
		return
	}
	allowed := renewalTime
	if s.Detached {
		allowed = min(s.Heartbeat, max(s.Deadline.Sub(g.Until), reportTime))
	}
	switch {
	case s.CreditedGap.IsZero():
	case g.From.Before(s.CreditedGap):
		// The gap has grown by one that followed closely, and the time between them is not known.
		allowed = min(allowed, s.Until.Sub(s.CreditedGap)-allowed/4)
	default:
		allowed = min(allowed, s.Until.Sub(g.From))
	}
	if until := g.Until.Add(allowed); until.After(s.Until) {
		s.Until, s.CreditedGap = until, g.Until
	}
}
