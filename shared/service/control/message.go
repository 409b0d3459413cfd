package control

import (
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// keptMessage returns what an attempt may keep of its worker's message, which
// can quote the call that started the work.
func (s *Service) keptMessage(ctx context.Context, a Attempt, message string) ([]byte, error) {
	if message == "" {
		return nil, nil
	}
	return view(ctx, s, func(r table.Reader) ([]byte, error) {
		slots, err := store.HeldSlots(store.SkipDamaged(r), a.Pool, []store.SlotRef{a.Slot})
		if err != nil || slots[0] == nil {
			return nil, err
		}
		id := slots[0].FireID()
		sealed, err := sealedHeaders(r, id, slots[0].StartAt)
		if err != nil {
			return nil, err
		}
		called, err := store.OpenTarget(s.Sealer, id.Tenant, sealed)
		if err != nil {
			return []byte(target.Redacted), nil // the target is gone, so its secrets cannot be looked for
		}
		return []byte(delivery.RedactQuotes(message, called)), nil
	})
}

// sealedHeaders returns a form of a fire's target that holds its header values,
// or nil if the target that it had at a time is gone.
func sealedHeaders(r table.Reader, id fire.ID, at time.Time) ([]byte, error) {
	if id.Trigger == "" {
		job, err := store.Jobs.Get(store.SkipDamaged(r), id.Tenant, id.Job())
		if job == nil {
			return nil, err
		}
		return job.Target, nil
	}
	outline, err := store.Outlines.Get(store.SkipDamaged(r), store.TargetKey(id.Tenant, id.Trigger, false)...)
	if outline == nil || outline.Written.After(at) {
		return nil, err
	}
	return outline.Abridged, nil
}
