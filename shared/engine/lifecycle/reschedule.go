package lifecycle

import "github.com/fairlane-scheduler/fairlane/shared/storage/store"

// Reschedule ends a stored trigger's schedule version, and begins one with the schedule
// that the trigger has. Nothing else of the trigger changes.
func (tx *Tx) Reschedule(tenant *store.Tenant, t *store.Trigger, by Author) error {
	return tx.beginScheduleVersion(tenant, new(*t), t, store.Edited, by)
}
