package chaos

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/service/verify"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func is[R any](match func(*R) bool) func(table.Row) bool {
	return func(row table.Row) bool {
		r, ok := row.(*R)
		return ok && match(r)
	}
}

// Three triggers fire together each minute, and so share rounds, tasks and
// commits. The pool has four slots, so that a leak would soon stall it.
func TestDamageStopsOnlyItsOwner(t *testing.T) {
	const minutes = 12
	trigger := is(func(t *store.Trigger) bool { return t.Name == "victim" })
	for _, c := range []struct {
		name   string
		row    func(table.Row) bool
		panics bool
		// wholeTenant is set if the victim's sibling may stop too.
		wholeTenant bool
	}{
		{name: "undecodable trigger", row: trigger},
		{name: "undecodable schedule version", row: is(func(s *store.ScheduleVersion) bool { return s.Trigger == "victim" })},
		{name: "undecodable fire", row: is(func(f *store.Fire) bool { return f.Trigger == "victim" })},
		{name: "undecodable tenant", row: is(func(t *store.Tenant) bool { return t.Name == "acme" }), wholeTenant: true},
		{name: "panic in the call", panics: true},
		{name: "panic over a trigger", row: trigger, panics: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			reports := logs.watch(t, map[bool]string{false: "acme", true: "victim"}[c.panics])
			synctest.Test(t, func(t *testing.T) {
				var damaged atomic.Bool
				damage := tampering{read: func(_ context.Context, row table.Row) error {
					if !damaged.Load() || c.row == nil || !c.row(row) {
						return nil
					}
					if c.panics {
						panic("injected")
					}
					return errors.New("injected damage")
				}}
				sys := virtual.New(t, virtual.Options{Timing: timing, WrapDB: damage.wrap})
				sys.SetTarget(func(ctx context.Context, call delivery.Call) delivery.Result {
					if damaged.Load() && c.row == nil && call.Trigger == "victim" {
						panic("injected")
					}
					return virtual.Answer(http.StatusOK, time.Second)(ctx, call)
				})
				threeTriggers(t, sys)
				sys.Sleep(90 * time.Second)
				damaged.Store(true)
				sys.Sleep((minutes - 1) * time.Minute)

				succeeded := sys.Calls().Where(func(c virtual.Call) bool {
					return c.Result.Status == http.StatusOK && c.Start.Sub(c.Instant) < 10*time.Second
				})
				if n := len(succeeded.Of("acme", "victim")); n != 1 {
					t.Errorf("the victim ran %d times, want only the once before the damage", n)
				}
				if n := len(succeeded.Of("acme", "sibling")); n != minutes && !c.wholeTenant {
					t.Errorf("the victim's sibling ran on time %d times, want %d", n, minutes)
				}
				if n := len(succeeded.Of("bolt", "")); n != minutes {
					t.Errorf("the other tenant ran on time %d times, want %d", n, minutes)
				}
				if len(reports()) == 0 {
					t.Error("no warning or error in the log names what stopped")
				}
				if !c.panics {
					storage := lifecycle.Store{DB: damage.wrap(sys.Store.DB), Rules: sys.Store.Rules}
					if result, err := verify.Check(t.Context(), storage, verify.Options{}); err != nil || result.OK {
						t.Errorf("verify does not report the damage: %+v, %v", result, err)
					}
				}
			})
		})
	}
}

// A release that panics over every fire must cost time, and no work.
func TestAPanicOverEveryFireLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mended atomic.Bool
		fault := tampering{read: func(_ context.Context, row table.Row) error {
			if _, ok := row.(*store.Fire); ok && !mended.Load() {
				panic("injected")
			}
			return nil
		}}
		sys := virtual.New(t, virtual.Options{Timing: timing, WrapDB: fault.wrap})
		threeTriggers(t, sys)
		sys.Sleep(5 * time.Minute)
		if n := len(sys.Calls()); n != 0 {
			t.Fatalf("%d calls got past the panic", n)
		}
		mended.Store(true)
		sys.Sleep(5*time.Minute + 30*time.Second)
		if n := len(sys.Calls()); n != 30 {
			t.Errorf("%d calls in ten minutes, want 30", n)
		}
		sys.Verify()
	})
}

func threeTriggers(t *testing.T, sys *virtual.System) {
	ctx := t.Context()
	spec := wire.TriggerSpec{Spec: schedule.Spec{Cron: "* * * * *", Jitter: new(span.Duration(0))}, Target: targetFor(fire.OverlapAllow, nil)}
	if err := errors.Join(
		failure(sys.API.PutPool(ctx, wire.DefaultPool, wire.PoolSpec{Slots: 4})),
		failure(sys.API.PutTenant(ctx, "acme", wire.TenantSpec{})), failure(sys.API.PutTenant(ctx, "bolt", wire.TenantSpec{})),
		failure(sys.API.PutTrigger(ctx, "acme", "victim", spec)), failure(sys.API.PutTrigger(ctx, "acme", "sibling", spec)),
		failure(sys.API.PutTrigger(ctx, "bolt", "neighbour", spec)),
	); err != nil {
		t.Fatal(err)
	}
}
