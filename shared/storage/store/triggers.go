package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Trigger is a schedule and a target, as they are now.
type Trigger struct {
	Tenant string
	Name   string

	Description string
	Schedule    schedule.Spec
	CatchUp     schedule.CatchUp
	Overlap     fire.OverlapRule
	Work        fire.Work
	// Notifies is set if there is an on_failure target. TargetBytes is the size of both targets.
	Notifies    bool
	TargetBytes int
	Paused      bool
	// BacklogDiscarded cancels catch-up fires that were due up to this time.
	BacklogDiscarded time.Time

	// Version grows with every change, and is the ETag.
	Version int64
	// Generation names the open stint. Born names the first, which tells this
	// trigger's fires from those of a deleted one of the same name.
	Generation int64
	Born       int64
	// Active is false once the schedule has no instant left.
	Active  bool
	Created time.Time
	Updated time.Time
	// Ended is when it ceased to be Active, or zero.
	Ended time.Time
	// OutlineBytes is the size of the targets' outlines.
	OutlineBytes int
}

// Triggers is keyed by tenant and name.
var Triggers = table.Define[Trigger]("Triggers", 2)

// Instants compiles the trigger's schedule.
func (t *Trigger) Instants() (*schedule.Schedule, error) {
	return schedule.New(t.Schedule, schedule.Identity{Tenant: t.Tenant, Trigger: t.Name, Created: t.Created})
}

// EndedTrigger stands for a trigger that is not Active.
type EndedTrigger struct {
	Tenant string
	Ended  time.Time
	Name   string
}

// EndedTriggers is keyed so that the one that ended first comes first.
var EndedTriggers = table.Define[EndedTrigger]("EndedTriggers", 3)

// Cause says why a stint began.
type Cause string

// The causes.
const (
	Created Cause = "created"
	Edited  Cause = "edited"
	Paused  Cause = "paused"
	Resumed Cause = "resumed"
)

// Stint is a stretch of a trigger's life with one schedule and one pause
// state. It owns the instants in (Since, Until]. Admission works from stints,
// so instants that were missed before an edit are still accounted for.
type Stint struct {
	Tenant     string
	Trigger    string
	Generation int64 `table:"desc"`

	Schedule schedule.Spec
	CatchUp  schedule.CatchUp
	Anchor   time.Time // the trigger's creation
	Paused   bool
	// Armable is set when nothing can make a fire wait once it has a slot.
	Armable bool
	// Follows is set when an earlier stint may have admitted the first
	// instants of this one.
	Follows bool

	Since time.Time
	Cause Cause
	Actor string
	Why   string

	// Until is zero while the stint is open.
	Until   time.Time
	Ending  fire.Reason // Paused, Edited or Deleted
	EndedBy string
	Expires time.Time `table:"expires"`
}

// Stints is keyed by tenant, trigger and generation, newest first.
var Stints = table.Define[Stint]("Stints", 3)

// Instants compiles the stint's schedule, which knows nothing of Since and Until.
func (s *Stint) Instants() (*schedule.Schedule, error) {
	return schedule.New(s.Schedule, schedule.Identity{Tenant: s.Tenant, Trigger: s.Trigger, Created: s.Anchor})
}

// EndedBefore reports whether the stint was closed before t.
func (s *Stint) EndedBefore(t time.Time) bool { return !s.Until.IsZero() && s.Until.Before(t) }
