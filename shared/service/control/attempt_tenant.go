package control

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// endedAttempts is not the name of any tenant.
const endedAttempts = "(ended attempts)"

// TenantOf names an attempt's tenant. All attempts that hold no slot share a name.
func (s *Service) TenantOf(ctx context.Context, a Attempt) (string, error) {
	slot, err := view(ctx, s, func(r table.Reader) (*store.Slot, error) {
		return store.Slots.Get(r, a.Pool, a.Slot.Number)
	})
	if slot == nil || slot.SlotRef != a.Slot {
		return endedAttempts, err
	}
	return slot.Tenant, nil
}
