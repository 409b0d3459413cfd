package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Fire is one piece of work. Scheduled fires are admitted a few seconds before
// they are due, so the newest may lie in the future.
type Fire struct {
	fire.ID

	Class  fire.Class
	Origin fire.Origin
	State  fire.State
	// Reason is empty for a fire that simply stands in its queue: which limit
	// holds it is worked out from the counters when somebody asks.
	Reason fire.Reason
	Due    time.Time
	// RequestedAt is Due, or the time of the last redrive.
	RequestedAt time.Time `table:"column=Asked"`
	// Generation is that of the trigger when the fire was made.
	Generation int64
	Batch      string
	// Payload is the body of a failure notice.
	Payload []byte

	// Queue, ReadyAt and Ticket locate the fire's Entry. Ticket changes each
	// time the fire is queued, which makes any older entry or slot stale.
	Queue        fire.RunQueue
	ReadyAt      time.Time
	QueueVersion int64 `table:"column=Ticket"`
	// ParkedAtGate names the gate that holds the fire out of its queue.
	ParkedAtGate string `table:"column=ParkedAt"`
	// WokenByGate names the gate that had room when it sent the fire back to its
	// queue. A fire that then does not start must wake the next in its place.
	WokenByGate string `table:"column=WokenBy"`

	RetryBudget
	// Attempts counts those begun, redrives included. Started is when the
	// last one began, and Status is what the last finished one got.
	Attempts int
	Started  time.Time
	Status   int
	// CancelAsked is set when a running fire is cancelled.
	CancelAsked bool

	Finished time.Time
	Expires  time.Time `table:"expires"`

	// InLaterQueue is set while a job stands in the line of those whose time has not come.
	InLaterQueue bool `table:"column=Later"`
	// KeptOnTimeUntil is set on a scheduled fire that the pool alone made late. It stays
	// in its lane, and its trigger's catch-up policy looks at it again then.
	KeptOnTimeUntil time.Time `table:"column=KeptUntil"`
	// WasParked is set once a gate or a pause has held the fire.
	WasParked bool
	// FailedReason and FailedStatus are those of the failure that was last
	// redriven. A cancelled redrive restores them.
	FailedReason fire.Reason
	FailedStatus int
}

// Untouched reports whether a scheduled fire still waits as it was admitted. Only
// then can the end of its schedule version take it back: one that has been parked or queued
// again was found due, by a clock that may be ahead of the API's.
func (f *Fire) Untouched() bool {
	return f.Origin == fire.FromSchedule && f.State == fire.Waiting && f.QueueVersion == f.Generation
}

// Redriven reports whether the fire has failed for good before.
func (f *Fire) Redriven() bool { return f.FailedReason != "" }

// Pausable reports whether a pause of its trigger holds the fire.
func (f *Fire) Pausable() bool {
	return f.Trigger != "" && f.Origin != fire.FromFailure && f.Class != fire.Manual
}

// Fires is keyed by tenant, instant (newest first), trigger and tag.
var Fires = table.Define[Fire]("Fires", 4)

// FiresByTrigger lists one trigger's fires, newest first.
var FiresByTrigger = Fires.Index("FiresByTrigger", "Tenant", "Trigger", "Instant", "Tag")

// FireKey is the primary key of a fire, and the prefix of its attempts.
func FireKey(id fire.ID) table.Key { return table.Key{id.Tenant, id.Instant, id.Trigger, id.Tag} }

// Attempt is one finished call of a target.
type Attempt struct {
	fire.ID
	Number int

	Started  time.Time
	Ended    time.Time
	Outcome  fire.Outcome
	Status   int
	Error    string
	Response []byte    // the first 1 KiB
	Expires  time.Time `table:"expires"`
}

// Attempts is keyed by fire and number.
var Attempts = table.Define[Attempt]("Attempts", 5)

// Failure marks a fire whose state is Failed, so that finding them does not
// cost a scan of history.
type Failure struct {
	fire.ID
	Status   int
	Finished time.Time
	Expires  time.Time `table:"expires"`
}

// Failures is keyed like Fires.
var Failures = table.Define[Failure]("Failures", 4)

// SkippedFire does for a fire whose state is Skipped what a Failure does for
// one that failed.
type SkippedFire struct {
	fire.ID
	Expires time.Time `table:"expires"`
}

// SkippedFires is keyed like Fires.
var SkippedFires = table.Define[SkippedFire]("SkippedFires", 4)

// Job holds what a trigger would, for a fire that has none. The row also makes
// a repeated submission harmless.
type Job struct {
	Tenant string
	ID     string

	Instant time.Time
	Batch   string
	Work    fire.Work
	Target  []byte    // sealed with SealTarget
	Expires time.Time `table:"expires"`
	// ErasedTenants counts the erased tenants of this name, if one of them may have
	// run a job with this ID and instant.
	ErasedTenants int `table:"column=Namesakes"`
}

// Jobs is keyed by tenant and the caller's ID.
var Jobs = table.Define[Job]("Jobs", 2)

// FireID identifies the job's one fire.
func (j *Job) FireID() fire.ID {
	return fire.ID{Tenant: j.Tenant, Instant: j.Instant, Tag: fire.DistinctJobTag(j.ID, j.ErasedTenants)}
}

// Gate counts the running fires of a concurrency key, or of a trigger that
// allows no overlap. It has no row while none runs.
type Gate struct {
	Tenant string
	Name   string

	Running int
	// Scheduled counts the first attempts of on-time scheduled fires among them.
	Scheduled int
	// Capacity is the limit that the last fire to come here named.
	Capacity int
}

// Gates is keyed by tenant and name.
var Gates = table.Define[Gate]("Gates", 2)

// ParkedFire is a waiting fire that a gate or a pause holds out of its queue.
type ParkedFire struct {
	Tenant  string
	Gate    string
	Queue   fire.RunQueue
	ReadyAt time.Time
	Instant time.Time
	Trigger string
	Tag     string
}

// ParkedFires is keyed so that each gate's next fire comes first.
var ParkedFires = table.Define[ParkedFire]("Parked", 7)

// FireID identifies the parked fire.
func (p *ParkedFire) FireID() fire.ID {
	return fire.ID{Tenant: p.Tenant, Instant: p.Instant, Trigger: p.Trigger, Tag: p.Tag}
}
