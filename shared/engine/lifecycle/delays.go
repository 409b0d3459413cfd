package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// withinQuota reports whether a slot holds the first attempt of a scheduled fire
// that nothing of its tenant's own has delayed. Any lateness is then the pool's.
func withinQuota(f *store.Fire, slot *store.Slot) bool {
	requeued := f.QueueVersion != f.Generation && f.KeptOnTimeUntil.IsZero()
	return scheduled(f) && f.Attempts == 1 && slot.Tier == fire.TierOnTime && !slot.HeldByQuota && !f.WasParked && !requeued
}

// GateKind is one of the things that hold fires out of their queues.
type GateKind struct {
	// Prefix begins the name of every gate of the kind.
	Prefix string
	Reason fire.Reason
}

// GateKinds lists them all.
var GateKinds = []GateKind{{keyGate(""), fire.ConcurrencyKey}, {overlapGate(""), fire.Overlap}, {pauseGate(""), fire.Paused}}
