package migrate

import "github.com/fairlane-scheduler/fairlane/shared/storage/store"

// An erasure's stage numbers a list of tables that has changed, and other steps
// add rows to tables that it would take for done.
var restartErasures = eachRow("restart the erasures that are under way", store.MaintenanceItems, func(tx *transaction, c *store.MaintenanceItem) error {
	if c.Kind == store.EraseTenant && c.Stage > 0 {
		c.Stage, c.Cursor = 0, nil
		store.MaintenanceItems.Replace(tx, c)
	}
	return nil
})
