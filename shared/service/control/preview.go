package control

import (
	"cmp"
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	defaultPreview = 10
	maxPreview     = 1000

	smearNote   = `Due is the instant plus a stable smear that spreads load. Set "jitter": "0s" to fire on the instant.`
	exampleNote = ` The smear follows from the names of the tenant and trigger: give both to see the exact due times.`
)

// Preview lists a schedule's instants. It reads the named trigger, if there is
// one, so the caller must be allowed to see the tenant.
func (s *Service) Preview(ctx context.Context, req wire.PreviewRequest) (wire.Preview, error) {
	req.After = cmp.Or(req.After, s.Store.Now())
	stored, err := s.previewed(ctx, req)
	if err := cmp.Or(checkTime("after", req.After), err); err != nil {
		return wire.Preview{}, err
	}
	return PreviewOf(req, stored)
}

// PreviewOf lists the instants after req.After. The stored trigger, if there is
// one, gives the anchor, and the schedule too if req has none.
func PreviewOf(req wire.PreviewRequest, stored *store.Trigger) (wire.Preview, error) {
	if req.Count < 0 || req.Count > maxPreview {
		return wire.Preview{}, invalid.Field("count", "must be between 1 and %d", maxPreview)
	}
	was, after := cmp.Or(stored, &store.Trigger{Created: req.After}), req.After
	t := &store.Trigger{Tenant: req.Tenant, Name: req.Trigger, Schedule: cmp.Or(req.Spec, was.Schedule), Created: was.Created}
	instants, err := t.Instants()
	if err := cmp.Or(err, t.Schedule.CheckUnambiguous(was.Schedule)); err != nil {
		return wire.Preview{}, err
	}
	preview := wire.Preview{InWords: t.Schedule.Words(t.Created), Instants: []time.Time{}, Due: []time.Time{}}
	for range cmp.Or(req.Count, defaultPreview) {
		next, ok := instants.Next(after)
		if !ok {
			break
		}
		preview.Instants, preview.Due, after = append(preview.Instants, next), append(preview.Due, instants.Due(next)), next
	}
	if preview.Note = noteFor(t.Schedule); preview.Note != "" && t.Name == "" {
		preview.Note += exampleNote
	}
	return preview, nil
}

// previewed returns the trigger that req names, or nil if there is none.
func (s *Service) previewed(ctx context.Context, req wire.PreviewRequest) (*store.Trigger, error) {
	if req.Tenant == "" && req.Trigger == "" {
		return nil, nil
	}
	if err := cmp.Or(fire.CheckName("tenant", req.Tenant), fire.CheckName("trigger", req.Trigger)); err != nil {
		return nil, err
	}
	return view(ctx, s, func(r table.Reader) (*store.Trigger, error) { return store.Triggers.Get(r, req.Tenant, req.Trigger) })
}

// upcoming is the trigger's first instant that is not due yet, even if the
// instant itself has passed.
func upcoming(t *store.Trigger, now time.Time) *wire.Upcoming {
	instants, err := t.Instants()
	if err != nil || t.Paused {
		return nil
	}
	after := time.Unix(0, t.Generation) // when the open schedule version began
	if last, ok := instants.LastDue(now); ok && last.After(after) {
		after = last
	}
	next, ok := instants.Next(after)
	if !ok {
		return nil
	}
	due := instants.Due(next)
	return &wire.Upcoming{Instant: next, Due: due, Smear: span.Duration(due.Sub(next)), Note: noteFor(t.Schedule)}
}

func noteFor(spec schedule.Spec) string {
	if spec.Jitter != nil && *spec.Jitter == 0 {
		return ""
	}
	return smearNote
}

// checkTime refuses a time that could not be stored.
func checkTime(field string, t time.Time) error {
	if table.CheckTime(t) != nil {
		return invalid.Field(field, "must lie in the years 1 to 9999")
	}
	return nil
}
