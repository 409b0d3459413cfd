package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// BatchKind says what a batch is made of.
type BatchKind string

// The kinds of batch.
const (
	BackfillBatch BatchKind = "backfill"
	RedriveBatch  BatchKind = "redrive"
	JobBatch      BatchKind = "jobs"
)

// Batch is work that was asked for at once, and can be followed and cancelled
// as one. A chore turns a backfill or a redrive into fires as its lane drains.
type Batch struct {
	Tenant string
	// ID sorts by time of creation, so the newest batch comes first.
	ID string `table:"desc"`

	Kind    BatchKind
	Actor   string
	Why     string
	Created time.Time

	// Trigger and the window [From, To) select a backfill's instants, and a
	// redrive's failures. For a redrive each may be zero, as may Status.
	Trigger string
	From    time.Time
	To      time.Time
	Status  int
	// Schedule, Anchor and Generation are the trigger's when a backfill was
	// authorised.
	Schedule       schedule.Spec
	TriggerCreated time.Time `table:"column=Anchor"`
	Generation     int64

	// Total is the number of fires that the batch comes to, and Made the
	// number so far. When a cancel or a delete ends the making, Dropped is the
	// rest.
	Total     int64
	Made      int64
	Dropped   int64
	Cancelled bool
	Expires   time.Time `table:"expires"`
	// AllDue is set on a submission that held no job for later.
	AllDue bool
}

// Batches is keyed by tenant and ID.
var Batches = table.Define[Batch]("Batches", 2)

// Instants compiles a backfill's schedule, without its start and end.
func (b *Batch) Instants() (*schedule.Schedule, error) {
	s, err := schedule.New(b.Schedule, schedule.Identity{Tenant: b.Tenant, Trigger: b.Trigger, Created: b.TriggerCreated})
	if err != nil {
		return nil, err
	}
	return s.Unbounded(), nil
}

// FailureRange covers every failure that a redrive may select.
func (b *Batch) FailureRange() table.Range {
	r := table.Range{Prefix: table.Key{b.Tenant}}
	if !b.To.IsZero() {
		r.After = table.Key{b.To}
	}
	if !b.From.IsZero() {
		r.Through = table.Key{b.From}
	}
	return r
}

// Selects reports whether a redrive covers a failure in its FailureRange. What
// failed after the redrive was asked for is never covered.
func (b *Batch) Selects(f *Failure) bool {
	return (b.Trigger == "" || b.Trigger == f.Trigger) && (b.Status == 0 || b.Status == f.Status) &&
		!f.Finished.After(b.Created)
}

// LaterList names the jobs for later of one submission, so that a cancel finds
// them without a scan.
type LaterList struct {
	Tenant string
	Batch  string

	Fires   []fire.ID
	Expires time.Time `table:"expires"`
}

// LaterLists is keyed by tenant and batch.
var LaterLists = table.Define[LaterList]("LaterLists", 2)

// BatchCount counts a batch's finished fires. The dispatcher is its one writer.
type BatchCount struct {
	Tenant string
	Batch  string

	Succeeded int64
	Failed    int64
	Cancelled int64
	Expires   time.Time `table:"expires"`
}

// BatchCounts is keyed by tenant and batch. A missing row means zeroes.
var BatchCounts = table.Define[BatchCount]("Tallies", 2)

// Finished is the number of fires counted.
func (t *BatchCount) Finished() int64 { return t.Succeeded + t.Failed + t.Cancelled }

// MissedRange is a range of missed instants that are yet to become catch-up fires.
type MissedRange struct {
	Tenant  string
	First   time.Time
	Trigger string

	Last           time.Time
	Count          int64
	Generation     int64
	Schedule       schedule.Spec
	TriggerCreated time.Time `table:"column=Anchor"`
	// LatestOnly is set when the fire replaces an older one that still waits.
	LatestOnly bool
}

// Backlog is keyed by tenant and first instant, so the oldest is caught up first.
var Backlog = table.Define[MissedRange]("Backlog", 3)

// Instants compiles the schedule that the range was missed under.
func (missed *MissedRange) Instants() (*schedule.Schedule, error) {
	return schedule.New(missed.Schedule, schedule.Identity{Tenant: missed.Tenant, Trigger: missed.Trigger, Created: missed.TriggerCreated})
}

// LatestCatchUp names the newest catch-up fire of a trigger whose policy keeps only that.
type LatestCatchUp struct {
	Tenant  string
	Trigger string

	Instant time.Time
}

// LatestCatchUps is keyed by tenant and trigger.
var LatestCatchUps = table.Define[LatestCatchUp]("Latests", 2)

// SkippedRange is a range of instants that will never be fires.
type SkippedRange struct {
	Tenant  string
	Trigger string
	Last    time.Time `table:"desc"`

	First   time.Time
	Count   int64
	Reason  fire.Reason
	Expires time.Time `table:"expires"`

	// Generation is that of the schedule version which missed them, or 0 if that is not known.
	Generation int64
}

// SkippedRanges is keyed by tenant, trigger and last instant, newest first.
var SkippedRanges = table.Define[SkippedRange]("Skips", 3)

// SkippedRangesByTime lists the skipped ranges of all of a tenant's triggers, newest first.
var SkippedRangesByTime = SkippedRanges.Index("SkipsByTime", "Tenant", "Last", "Trigger")

// MaintenanceKind names a job that is done in bounded steps beside dispatch.
type MaintenanceKind string

// The kinds of chore.
const (
	// MakeCatchUpFires turns a tenant's backlog into fires as its lane drains.
	MakeCatchUpFires MaintenanceKind = "catch-up"
	// MakeBatchFires does the same for the backfill or redrive named by Subject.
	MakeBatchFires MaintenanceKind = "batch"
	// RequeueResumed queues again the fires that the trigger named by Subject
	// held while it was paused.
	RequeueResumed MaintenanceKind = "resume"
	// WakeParked sends the first fire that is parked at the gate named by Subject
	// back to its queue.
	WakeParked MaintenanceKind = "wake"
	// RequestPurge asks for a PurgePassChore, which begins once the last has ended.
	// So a new request never restarts a pass.
	RequestPurge MaintenanceKind = "purge"
	// RunPurge cancels a tenant's waiting work that a delete, a discard or
	// a batch's cancel has doomed. With no Tenant, it does so for the whole pool.
	RunPurge MaintenanceKind = "purge-pass"
	// CancelLaterJobs cancels the jobs for later of the batch named by Subject.
	CancelLaterJobs MaintenanceKind = "cancel-later"
	// TrimEndedTriggers deletes a tenant's oldest ended triggers, to make room for newer ones.
	TrimEndedTriggers MaintenanceKind = "trim"
	// EraseTenant deletes every row of a tenant, its own row last.
	EraseTenant MaintenanceKind = "erase"
)

// MaintenanceItem is an unfinished job of the dispatcher's. Writing it again restarts it.
type MaintenanceItem struct {
	Pool    string
	Tenant  string
	Kind    MaintenanceKind
	Subject string

	// Stage and Cursor are where the next step begins; Done counts the rows so far.
	Stage  int
	Cursor []byte
	Done   int64
}

// MaintenanceItems is keyed by pool, tenant, kind and subject.
var MaintenanceItems = table.Define[MaintenanceItem]("Chores", 4)
