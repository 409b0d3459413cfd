package migrate_test

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/migratetest"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func TestEveryTenantGetsTheDefaultQuotaOfJobsForLater(t *testing.T) {
	data := migratetest.Open(t, 1)
	data.Migrate(t)
	tenants := migratetest.Rows(t, data, store.Tenants)
	if len(tenants) != 3 {
		t.Fatalf("%d tenants, want 3", len(tenants))
	}
	for _, tenant := range tenants {
		if tenant.MaxLater != 1_000_000 {
			t.Errorf("%s may have %d jobs for later", tenant.Name, tenant.MaxLater)
		}
	}
	data.Verify(t)
}
