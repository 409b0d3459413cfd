package wire

import (
	"encoding/json"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// Redacted stands for a secret in a reply. Sent back in its place, it keeps the
// stored value.
const Redacted = target.Redacted

// TriggerSpec is a trigger as its owner defines it.
type TriggerSpec struct {
	Description string `json:"description,omitempty" maxLength:"1000"`
	schedule.Spec
	Target    target.Target  `json:"target"`
	OnFailure *target.Target `json:"on_failure,omitempty" doc:"Told when a fire fails for good."`
	fire.Work
	Overlap fire.OverlapRule `json:"overlap,omitempty" enum:"allow,skip,queue" doc:"What a fire does when another of the trigger is running. Default allow."`
	CatchUp schedule.CatchUp `json:"catch_up,omitzero"`
	Paused  *bool            `json:"paused,omitempty" doc:"Left out, the trigger stays paused or running as it is."`
}

// Trigger is a schedule and a target. Replies spell out every default.
type Trigger struct {
	Tenant string `json:"tenant,omitempty" readOnly:"true"`
	Name   string `json:"name,omitempty" readOnly:"true"`
	TriggerSpec
	InWords string    `json:"in_words,omitempty" readOnly:"true" doc:"The schedule in English, for people. Its wording may change."`
	Next    *Upcoming `json:"next,omitempty" readOnly:"true" doc:"Absent when the trigger is paused or has no instant left."`
	Active  bool      `json:"active" readOnly:"true" doc:"False once the schedule has no instant left. The oldest such triggers are deleted once they outnumber the quota."`
	Version int64     `json:"version,omitempty" readOnly:"true" doc:"In quotes, this is the ETag."`
	Created time.Time `json:"created,omitzero" readOnly:"true"`
	Updated time.Time `json:"updated,omitzero" readOnly:"true"`
}

// Upcoming is an instant that is not due yet.
type Upcoming struct {
	Instant time.Time     `json:"instant"`
	Due     time.Time     `json:"due" doc:"When it will run: the instant plus the smear."`
	Smear   span.Duration `json:"smear"`
	Note    string        `json:"note,omitempty" doc:"How to opt out of the smear."`
}

// PreviewRequest asks for the instants of a schedule.
type PreviewRequest struct {
	schedule.Spec
	After   time.Time `json:"after,omitzero" doc:"Only instants strictly after this. The default is now."`
	Count   int       `json:"count,omitempty" minimum:"1" maximum:"1000" doc:"Default 10."`
	Tenant  string    `json:"tenant,omitempty" doc:"With trigger, makes the due times exact. Given no schedule, the stored trigger's is used."`
	Trigger string    `json:"trigger,omitempty"`
}

// Preview lists coming instants.
type Preview struct {
	InWords  string      `json:"in_words" doc:"The schedule in English, for people. Its wording may change."`
	Instants []time.Time `json:"instants" nullable:"false"`
	Due      []time.Time `json:"due" nullable:"false" doc:"When each instant would run."`
	Note     string      `json:"note,omitempty" doc:"How to opt out of the smear."`
}

// MaxApply is the most puts and deletes that one ApplyRequest may hold.
const MaxApply = 500

// NamedTrigger is a trigger to create or replace.
type NamedTrigger struct {
	Name string `json:"name"`
	TriggerSpec
	Ended bool `json:"ended,omitempty" doc:"Says that at has passed, as in a copy of a trigger that has fired. The trigger is then saved, and fires nothing."`
}

// ApplyRequest changes many triggers of a tenant in one commit.
type ApplyRequest struct {
	Put    []NamedTrigger `json:"put,omitempty" maxItems:"500"`
	Delete []string       `json:"delete,omitempty" maxItems:"500" doc:"Names. One that does not exist is reported as unchanged."`
	DryRun bool           `json:"dry_run,omitempty"`
	Why
}

// Effect is what a write did to a resource.
type Effect string

// The effects.
const (
	Created   Effect = "created"
	Updated   Effect = "updated"
	Unchanged Effect = "unchanged"
	Deleted   Effect = "deleted"
)

// Applied answers an ApplyRequest: the puts in their order, then the deletes.
type Applied struct {
	DryRun   bool             `json:"dry_run,omitempty"`
	Triggers []AppliedTrigger `json:"triggers" nullable:"false"`
}

// AppliedTrigger is what an ApplyRequest did, or would do, to one trigger.
type AppliedTrigger struct {
	Name    string        `json:"name"`
	Effect  Effect        `json:"effect" enum:"created,updated,unchanged,deleted"`
	Fields  []FieldChange `json:"fields,omitempty" doc:"What an update changes."`
	InWords string        `json:"in_words,omitempty" doc:"The schedule of a created or updated trigger, in English."`
}

// FieldChange is one changed field. A secret is redacted on both sides.
type FieldChange struct {
	Field  string          `json:"field" example:"retry.attempts"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// State is "paused", "running" or, with no instant left, "ended".
func (t Trigger) State() string {
	switch {
	case t.Paused != nil && *t.Paused:
		return "paused"
	case t.Active || t.Next != nil:
		return "running"
	default:
		return "ended"
	}
}
