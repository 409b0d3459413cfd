package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "fairlane")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	local, err := stack.Start(ctx, stack.Options{Dir: dir})
	if err != nil {
		log.Panic(err)
	}
	defer local.Stop()

	api := client.New(local.URL, local.AdminKey)
	if _, err := api.PutTenant(ctx, "acme", wire.TenantSpec{Weight: 3}); err != nil {
		log.Panic(err)
	}
	for _, cron := range []string{"30 2 * * *", "0 0 30 2 *"} {
		_, err := api.PutTrigger(ctx, "acme", "nightly", wire.TriggerSpec{
			Spec:   schedule.Spec{Cron: cron, TimeZone: "Europe/London"},
			Target: target.Target{HTTP: &target.HTTP{URL: "https://example.com/report"}},
			Paused: new(true),
		}, client.Because("set-up"))
		fmt.Println(cron, "refused:", client.StatusOf(err) == http.StatusUnprocessableEntity)
	}
	for trigger, err := range client.All(func(p client.Page) (wire.List[wire.Trigger], error) { return api.Triggers(ctx, "acme", "", p) }) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(trigger.Name, trigger.Summary(), trigger.State())
	}
	// Output:
	// 30 2 * * * refused: false
	// 0 0 30 2 * refused: true
	// nightly 30 2 * * * (Europe/London) paused
}

func TestARateLimitIsWaitedOutWithinPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		api := client.ForHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if time.Since(start) < 4*time.Second {
				w.Header().Set("Retry-After", "2")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			fmt.Fprint(w, "{}")
		}), "key")
		api.Patience = 3 * time.Second
		if err := api.Health(t.Context()); client.StatusOf(err) != http.StatusTooManyRequests || time.Since(start) != 2*time.Second {
			t.Errorf("after %s: %v; want 429 after one wait", time.Since(start), err)
		}
		if err := api.Health(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestANameCannotChangeTheRoute(t *testing.T) {
	for name, want := range map[string]string{"a/b?c": "a%2Fb%3Fc", "..": "%28..%29", "": "%28%29", "{}": "%7B%7D"} {
		var got string
		api := client.ForHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			got = r.URL.EscapedPath()
			w.WriteHeader(http.StatusNoContent)
		}), "key")
		if err := api.DeleteTrigger(t.Context(), name, "t"); err != nil || got != "/v1/tenants/"+want+"/triggers/t" {
			t.Errorf("%q went to %s, %v", name, got, err)
		}
	}
}
