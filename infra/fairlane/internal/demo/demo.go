// Package demo makes the load of "fairlane dev --demo", through the API: two busy
// tenants and three quiet ones that share a small pool.
package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Description tells the user what to look for.
const Description = `megacorp has 500 reports waiting, and takes every slot that nobody else wants.
initech (weight 3) sends 150 now and then, and gets three slots to its one.
The quiet tenants' fires start within milliseconds all the while.`

const reports = 500

func echoTarget(echoURL, query string) *target.Target {
	return &target.Target{HTTP: &target.HTTP{URL: echoURL + "?" + query}}
}

// SetUp makes the pool, the tenants and the quiet tenants' triggers.
func SetUp(ctx context.Context, api *client.Client, echoURL string) error {
	if _, err := api.PutPool(ctx, wire.DefaultPool, wire.PoolSpec{Slots: 40}); err != nil {
		return err
	}
	every := func(name string, period time.Duration, query string) wire.NamedTrigger {
		return wire.NamedTrigger{Name: name, TriggerSpec: wire.TriggerSpec{
			Spec: schedule.Spec{Every: span.Duration(period)}, Target: *echoTarget(echoURL, query),
			Work: fire.Work{Retry: fire.RetryPolicy{Attempts: 2, MinBackoff: span.Duration(time.Second)}},
		}}
	}
	nightly := wire.NamedTrigger{Name: "nightly-export", TriggerSpec: wire.TriggerSpec{
		Spec: schedule.Spec{Cron: "30 2 * * *", TimeZone: "Europe/London"}, Target: *echoTarget(echoURL, "delay=2s"),
	}}
	for _, t := range []struct {
		name     string
		weight   float64
		triggers []wire.NamedTrigger
	}{
		{"megacorp", 1, nil},
		{"initech", 3, nil},
		{"bakery", 1, []wire.NamedTrigger{every("sync-orders", 2*time.Second, "delay=1500ms"), nightly}},
		{"clinic", 2, []wire.NamedTrigger{every("reminders", 3*time.Second, "delay=2s"), every("legacy-feed", 15*time.Second, "status=503")}},
		{"florist", 1, []wire.NamedTrigger{every("stock-check", 4*time.Second, "delay=800ms")}},
	} {
		if _, err := api.PutTenant(ctx, t.name, wire.TenantSpec{Weight: t.weight}); err != nil {
			return err
		}
		if _, err := api.ApplyTriggers(ctx, t.name, wire.ApplyRequest{Put: t.triggers}); err != nil {
			return err
		}
	}
	now := time.Now()
	_, err := api.Backfill(ctx, "bakery", nightly.Name, wire.BackfillRequest{From: now.AddDate(0, 0, -30), To: now.Add(-time.Minute), Reason: "new export format"})
	return err
}

// KeepBusy submits jobs until ctx ends: megacorp's whenever it has few left, and
// initech's every 40 seconds.
func KeepBusy(ctx context.Context, api *client.Client, echoURL string) error {
	submit := func(tenant string, n int) error {
		jobs := make([]wire.JobSpec, n)
		for i := range jobs {
			jobs[i].Target = echoTarget(echoURL, fmt.Sprintf("delay=%dms", 1500+rand.IntN(3000)))
		}
		_, err := api.SubmitJobs(ctx, tenant, wire.JobsRequest{Jobs: jobs})
		return err
	}
	for second := 0; ; second++ {
		status, err := api.TenantStatus(ctx, "megacorp")
		if err == nil && status.Waiting < reports/10 {
			err = submit("megacorp", reports)
		}
		if err == nil && second%40 == 6 {
			err = submit("initech", 150)
		}
		if err == nil {
			err = span.Sleep(ctx, time.Second)
		}
		if err != nil {
			return err
		}
	}
}
