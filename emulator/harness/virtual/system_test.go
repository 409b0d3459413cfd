package virtual_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func putTrigger(t *testing.T, sys *virtual.System, definition string) {
	t.Helper()
	var spec wire.TriggerSpec
	if err := json.Unmarshal([]byte(definition), &spec); err != nil {
		t.Fatal(err)
	}
	spec.Target.HTTP = &target.HTTP{URL: "https://example.com/"}
	if _, err := sys.API.PutTenant(t.Context(), "acme", wire.TenantSpec{}); err != nil {
		t.Fatal(err)
	}
	if _, err := sys.API.PutTrigger(t.Context(), "acme", "report", spec); err != nil {
		t.Fatal(err)
	}
}

func TestADayWithAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Date(2027, 3, 1, 0, 30, 0, 0, time.UTC)
		sys := virtual.New(t, virtual.Options{Start: start, Timing: virtual.Coarse})
		putTrigger(t, sys, `{"cron": "@hourly", "jitter": "0s"}`)
		sys.Sleep(2 * time.Hour)
		sys.Down()
		sys.Sleep(21 * time.Hour)
		if n := len(sys.Calls()); n != 2 {
			t.Errorf("%d calls by the end of the outage, want 2", n)
		}
		sys.Up()
		sys.Sleep(time.Hour)
		onTime := sys.Calls().Where(func(c virtual.Call) bool { return c.Start.Equal(c.Instant) })
		if all := len(sys.Calls()); all != 24 || len(onTime) != 3 {
			t.Errorf("%d calls, %d of them on time; want 24 and 3", all, len(onTime))
		}
		sys.Verify()
	})
}

func TestACrashAfterTheCallRepeatsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sys := virtual.New(t, virtual.Options{Timing: virtual.Coarse})
		sys.SetHook(func(s virtual.Step) error {
			if s.Action == virtual.CallTarget && s.After {
				s.Crash()
				sys.SetHook(nil)
			}
			return nil
		})
		putTrigger(t, sys, `{"cron": "1 0 * * *", "jitter": "0s"}`)
		sys.Sleep(5 * time.Minute)
		if calls := sys.Calls(); len(calls) != 2 || calls[0].Key != calls[1].Key || calls[1].Attempt != 2 {
			t.Errorf("want two attempts of one fire, got %+v", calls)
		}
		sys.Verify()
	})
}

func TestCallsEndAtTheirTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sys := virtual.New(t, virtual.Options{Timing: virtual.Coarse, Target: virtual.Answer(http.StatusOK, time.Hour)})
		putTrigger(t, sys, `{"cron": "* * * * *", "jitter": "0s", "timeout": "150s"}`)
		sys.Sleep(10 * time.Minute)
		calls := sys.Calls()
		if c := calls[0]; c.End.Sub(c.Start) != 150*time.Second || c.Result.Failure != delivery.Timeout || calls.Peak() != 3 {
			t.Errorf("peak %d, first call %+v", calls.Peak(), c)
		}
	})
}
