package wire

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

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

const (
	defaultPreviewCount = 10
	maxPreviewCount     = 1000
)

// NewPreview lists the instants after req.After. If req names a trigger that
// exists, stored has its schedule, which is used if req has none, and its time of
// creation, from which an interval counts. Otherwise stored is nil.
func NewPreview(req PreviewRequest, stored *Trigger) (Preview, error) {
	if req.Count < 0 || req.Count > maxPreviewCount {
		return Preview{}, invalid.Field("count", "must be between 1 and %d", maxPreviewCount)
	}
	stored = cmp.Or(stored, &Trigger{Created: req.After})
	spec := cmp.Or(req.Spec, stored.Spec)
	instants, err := schedule.New(spec, schedule.Identity{Tenant: req.Tenant, Trigger: req.Trigger, Created: stored.Created})
	if err := cmp.Or(err, spec.CheckUnambiguous(stored.Spec)); err != nil {
		return Preview{}, err
	}
	preview := Preview{InWords: spec.Words(stored.Created), Instants: []time.Time{}, Due: []time.Time{}, Note: SmearNote(spec)}
	after := req.After
	for range cmp.Or(req.Count, defaultPreviewCount) {
		next, ok := instants.Next(after)
		if !ok {
			break
		}
		preview.Instants, preview.Due, after = append(preview.Instants, next), append(preview.Due, instants.Due(next)), next
	}
	if preview.Note != "" && req.Trigger == "" {
		preview.Note += " The smear follows from the names of the tenant and trigger: give both to see the exact due times."
	}
	return preview, nil
}

// SmearNote tells people why a due time is not the instant. It is empty if the schedule has no smear.
func SmearNote(spec schedule.Spec) string {
	if spec.Jitter != nil && *spec.Jitter == 0 {
		return ""
	}
	return `Due is the instant plus a stable smear that spreads load. Set "jitter": "0s" to fire on the instant.`
}
