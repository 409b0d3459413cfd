package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Create a tenant, and a trigger that calls a URL each night.
func Example() {
	ctx := context.Background()
	api, stop := startFairlane(ctx)
	defer stop()

	must(api.PutTenant(ctx, "acme", wire.TenantSpec{Weight: 3}))
	trigger := must(api.PutTrigger(ctx, "acme", "nightly", wire.TriggerSpec{
		Spec:   schedule.Spec{Cron: "30 2 * * *", TimeZone: "Europe/London"},
		Target: target.Target{HTTP: &target.HTTP{URL: "https://example.com/report", Headers: map[string]string{"X-Key": "secret"}}},
		Paused: new(true),
	}, client.Because("set-up")))

	fmt.Println(trigger.Name, trigger.Summary(), trigger.State())
	fmt.Println(trigger.Target.HTTP.Method, trigger.Target.HTTP.Headers)
	// Output:
	// nightly 30 2 * * * (Europe/London) paused
	// POST map[X-Key:[redacted]]
}

// Jobs that have IDs can be submitted again safely, such as after a timeout.
func ExampleClient_SubmitJobs() {
	ctx := context.Background()
	api, stop := startFairlane(ctx)
	defer stop()
	must(api.PutTenant(ctx, "acme", wire.TenantSpec{}))
	called := make(chan string, 2)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { called <- r.URL.Path }))
	defer service.Close()

	request := wire.JobsRequest{
		Jobs:     []wire.JobSpec{{ID: "invoice-17"}, {ID: "invoice-18"}},
		Defaults: wire.JobSettings{Target: &target.Target{HTTP: &target.HTTP{URL: service.URL + "/invoices"}}},
	}
	for range 2 {
		submission := must(api.SubmitJobs(ctx, "acme", request))
		fmt.Println(submission.Accepted, "accepted,", submission.Repeated, "repeated")
	}
	fmt.Println(<-called, <-called)
	// Output:
	// 2 accepted, 0 repeated
	// 0 accepted, 2 repeated
	// /invoices /invoices
}

// All follows a list's cursors from page to page.
func ExampleAll() {
	ctx := context.Background()
	api, stop := startFairlane(ctx)
	defer stop()
	for _, name := range []string{"acme", "globex", "initech"} {
		must(api.PutTenant(ctx, name, wire.TenantSpec{}))
	}

	tenants := client.All(func(page client.Page) (wire.List[wire.Tenant], error) {
		page.Limit = 2 // only to show a second page
		fmt.Println("reading a page")
		return api.Tenants(ctx, "", page)
	})
	for tenant, err := range tenants {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(tenant.Name)
	}
	// Output:
	// reading a page
	// acme
	// globex
	// reading a page
	// initech
}

// A refusal is a *wire.Problem, which names the fields at fault.
func ExampleStatusOf() {
	ctx := context.Background()
	api, stop := startFairlane(ctx)
	defer stop()
	must(api.PutTenant(ctx, "acme", wire.TenantSpec{}))

	_, err := api.Trigger(ctx, "acme", "nightly")
	fmt.Println("missing:", client.StatusOf(err) == http.StatusNotFound)

	_, err = api.PutTrigger(ctx, "acme", "nightly", wire.TriggerSpec{
		Spec:   schedule.Spec{Cron: "0 0 30 2 *"}, // 30 February
		Target: target.Target{HTTP: &target.HTTP{URL: "https://example.com/report"}},
		Paused: new(true),
	})
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		fmt.Println(problem.Status, problem.Errors[0].Field)
	}
	// Output:
	// missing: true
	// 422 cron
}

// startFairlane runs Fairlane in this process, as `fairlane dev` does, and returns
// its administrator's client. A program of your own needs only client.New.
func startFairlane(ctx context.Context) (api *client.Client, stop func()) {
	dir := must(os.MkdirTemp("", "fairlane"))
	local := must(stack.Start(ctx, stack.Options{Dir: dir, NoSync: true}))
	return client.New(local.URL, local.AdminKey), func() {
		local.Stop()
		os.RemoveAll(dir)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
