package wire

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// BackfillRequest authorises a trigger's instants in the past window [From, To).
type BackfillRequest struct {
	From   time.Time `json:"from"`
	To     time.Time `json:"to" doc:"Exclusive, and not in the future."`
	Reason string    `json:"reason" minLength:"1" maxLength:"1000"`
	DryRun bool      `json:"dry_run,omitempty" doc:"Only count."`
}

// RedriveRequest selects failed fires to run again. Every filter is optional.
type RedriveRequest struct {
	Trigger string    `json:"trigger,omitempty"`
	From    time.Time `json:"from,omitzero" doc:"Only instants at or after this."`
	To      time.Time `json:"to,omitzero" doc:"Only instants before this."`
	Status  int       `json:"status,omitempty" minimum:"100" maximum:"599" doc:"Only fires whose last attempt got this HTTP status."`
	DryRun  bool      `json:"dry_run,omitempty" doc:"Only count."`
	Why
}

// BatchState is where a batch is in its life.
type BatchState string

// The states of a batch.
const (
	BatchPlanned   BatchState = "planned" // a dry run
	BatchRunning   BatchState = "running"
	BatchFinished  BatchState = "finished"
	BatchCancelled BatchState = "cancelled"
)

// Batch is a backfill, a redrive or one submission of jobs.
// Count = Succeeded + Failed + Cancelled + Dropped + Remaining.
type Batch struct {
	ID      string     `json:"id,omitempty" doc:"Absent in a dry run."`
	Kind    string     `json:"kind" enum:"backfill,redrive,jobs"`
	State   BatchState `json:"state" enum:"planned,running,finished,cancelled"`
	Actor   string     `json:"actor"`
	Reason  string     `json:"reason,omitempty"`
	Created time.Time  `json:"created"`

	Trigger string    `json:"trigger,omitempty"`
	From    time.Time `json:"from,omitzero"`
	To      time.Time `json:"to,omitzero"`
	Status  int       `json:"status,omitempty"`

	Count     int64 `json:"count" doc:"The fires that the batch comes to."`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Dropped   int64 `json:"dropped" doc:"Never queued, after a cancel or a delete, or because another redrive came first."`
	Remaining int64 `json:"remaining" doc:"Waiting, running or yet to be queued."`
	// HeldBy is set only where the fires themselves cannot say why they wait.
	HeldBy fire.Reason `json:"held_by,omitempty" doc:"paused, while the trigger of a running backfill or redrive is."`
}

// MaxJobs is the most jobs that one JobsRequest may hold.
const MaxJobs = 1000

// JobSettings say what a job calls, and how.
type JobSettings struct {
	Target *target.Target `json:"target,omitempty"`
	fire.Work
}

// JobSpec is one piece of work without a trigger.
type JobSpec struct {
	ID string    `json:"id,omitempty" doc:"Unique in the tenant, which makes a repeat harmless. Left out, one is made up."`
	At time.Time `json:"at,omitzero" doc:"When to run. The default is now."`
	JobSettings
}

// Job is a job that was accepted, and how its fire is doing.
type Job struct {
	JobSpec
	Batch string `json:"batch"`
	Fire  Fire   `json:"fire"`
}

// JobsRequest submits jobs, all or none.
type JobsRequest struct {
	Jobs     []JobSpec   `json:"jobs" minItems:"1" maxItems:"1000" nullable:"false"`
	Defaults JobSettings `json:"defaults,omitzero" doc:"Used for each of these fields that a job leaves out."`
	Why
}

// Submission answers a JobsRequest.
type Submission struct {
	Batch    string       `json:"batch,omitempty" doc:"The batch of the new jobs. Absent if there were none."`
	Accepted int          `json:"accepted"`
	Repeated int          `json:"repeated"`
	Jobs     []JobReceipt `json:"jobs" nullable:"false" doc:"In the order of the request."`
}

// JobReceipt says where to follow a job.
type JobReceipt struct {
	ID       string `json:"id"`
	Key      string `json:"key" doc:"The key of the job's fire."`
	Batch    string `json:"batch"`
	Repeated bool   `json:"repeated,omitempty" doc:"The ID was known, so nothing was added."`

	State  fire.State  `json:"state,omitempty" doc:"What has become of the job. Absent once its fire has left history."`
	Reason fire.Reason `json:"reason,omitempty" doc:"Why it failed or was cancelled."`
}

// Pulse answers a worker's heartbeat.
type Pulse struct {
	Stop   bool      `json:"stop" doc:"The worker should give up: the fire was cancelled, or the attempt has ended."`
	Until  time.Time `json:"until,omitzero" doc:"When the attempt fails without another heartbeat. Absent once it has ended."`
	Detail string    `json:"detail,omitempty"`
}

// WorkerResult is a worker's report of how its attempt went.
type WorkerResult struct {
	Status  fire.State `json:"status" enum:"succeeded,failed"`
	Retry   *bool      `json:"retry,omitempty" doc:"Whether a failure is worth another attempt. Default true."`
	Message string     `json:"message,omitempty" doc:"The first 1 KiB is kept with the attempt."`
}

// Acknowledgement answers a WorkerResult.
type Acknowledgement struct {
	Recorded bool   `json:"recorded" doc:"False if the attempt had ended already."`
	Detail   string `json:"detail,omitempty"`
}
