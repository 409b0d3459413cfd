package control

import (
	"cmp"
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Preview lists a schedule's instants. It reads the named trigger, if there is
// one, so the caller must be allowed to see the tenant.
func (s *Service) Preview(ctx context.Context, req wire.PreviewRequest) (wire.Preview, error) {
	req.After = cmp.Or(req.After, s.Store.Now())
	stored, err := s.previewed(ctx, req)
	if err := cmp.Or(checkTime("after", req.After), err); err != nil {
		return wire.Preview{}, err
	}
	if stored == nil {
		return wire.NewPreview(req, nil)
	}
	return wire.NewPreview(req, &wire.Trigger{TriggerSpec: stored.Spec(), Created: stored.Created})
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
	return &wire.Upcoming{Instant: next, Due: due, Smear: span.Duration(due.Sub(next)), Note: wire.SmearNote(t.Schedule)}
}

// checkTime refuses a time that could not be stored.
func checkTime(field string, t time.Time) error {
	if table.CheckTime(t) != nil {
		return invalid.Field(field, "must lie in the years 1 to 9999")
	}
	return nil
}
