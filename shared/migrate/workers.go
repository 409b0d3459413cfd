package migrate

import "github.com/fairlane-scheduler/fairlane/shared/store"

// extendWorkers gives work that completes later a whole heartbeat timeout from
// the migration's end, even past its deadline: the API refused its reports meanwhile.
var extendWorkers = eachRow("give running workers time to report", store.Slots, func(tx *transaction, slot *store.Slot) error {
	until := tx.now.Add(slot.Heartbeat)
	if !slot.Detached || !slot.Until.Before(until) {
		return nil
	}
	if slot.Until = until; slot.Deadline.Before(until) {
		slot.Deadline = until
	}
	store.Slots.Replace(tx, slot)
	return nil
})
