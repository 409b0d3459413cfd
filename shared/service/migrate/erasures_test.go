package migrate_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/migratetest"
	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func TestAnErasureUnderWayLeavesNoRowThatTheMigrationAdded(t *testing.T) {
	const triggersStage = 6 // of format 1
	data := migratetest.Open(t, 1)
	tenant, ended := store.NewTenant("gone", store.DefaultPool, data.Now), migratetest.Rows(t, data, store.Triggers, "acme", "once")[0]
	tenant.Deleting, ended.Tenant = true, tenant.Name
	data.Update(t, func(w table.Writer) {
		store.Tenants.Put(w, tenant)
		store.Triggers.Put(w, ended)
		store.MaintenanceItems.Put(w, &store.MaintenanceItem{Pool: tenant.DispatchPool, Tenant: tenant.Name, Kind: store.EraseTenant, Stage: triggersStage})
	})
	data.Migrate(t)
	data.Run(t, virtual.Options{Timing: virtual.Coarse}, func(t *testing.T, sys *virtual.System) {
		sys.Sleep(time.Minute)
		if err := sys.Store.DB.View(t.Context(), func(r table.Reader) error {
			if mustGet(store.Tenants.Get(r, tenant.Name)) != nil {
				t.Error("the tenant is still there")
			}
			left, err := store.EndedTriggers.Scan(r, table.Range{Prefix: table.Key{tenant.Name}})
			if len(left) > 0 {
				t.Errorf("the erasure left %+v", *left[0])
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	})
}
