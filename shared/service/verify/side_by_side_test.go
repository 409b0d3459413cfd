package verify_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/stepped"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/latency"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func addIdleTenants(sys *system, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("a%02d", i))
		sys.EditTenant(names[i], func(*store.Tenant) {})
	}
	return names
}

func TestSmallTenantsAreCheckedSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sys := newSystem(t)
		addIdleTenants(sys, 59)
		sys.Store.DB = latency.DB{DB: sys.Store.DB}
		began := time.Now()
		got := check(t, sys, "")
		if trips := time.Since(began) / latency.Read; !got.OK || got.Tenants != 60 || trips > 90 {
			t.Errorf("after %d round trips: %+v", trips, got)
		}
	})
}

// The sizes are those of a tenant that finishes in the first head start, in the second, and in neither.
func TestTenantsSideBySideHaveTheFindingsOfEachAlone(t *testing.T) {
	for _, fires := range []int{20, 120, 300} {
		sys := newSystem(t)
		names := append(addIdleTenants(sys, 25), stepped.Tenant)
		sys.EditTrigger("often", stepped.Every(time.Second))
		sys.Run(time.Duration(fires) * time.Second)
		sys.Write(func(w table.Writer) {
			store.Fires.Delete(w, stepped.Tenant, stepped.Start.Add(5*time.Second), "often", "")
			for _, name := range []string{"a03", "a22"} {
				store.QuotaCounts.Put(w, &store.QuotaCount{Tenant: name, Triggers: 7})
			}
		})
		got := check(t, sys, "")
		want := wire.Verification{At: got.At}
		for _, name := range slices.Sorted(slices.Values(names)) {
			want.Add(check(t, sys, name))
		}
		if want.Pools = 1; !reflect.DeepEqual(got, want) || !reports(got, "ledger", "often") || !reports(got, "counters", "active triggers") {
			t.Errorf("%d fires:\n got %+v\nwant %+v", fires, got, want)
		}
		if inSteps, _ := checkInSteps(t, sys, 2*fires+100, func() {}); inSteps.Fires != want.Fires || inSteps.Tenants != want.Tenants || !reports(inSteps, "ledger", "often") {
			t.Errorf("%d fires, in steps:\n got %+v\nwant %+v", fires, inSteps, want)
		}
	}
}
