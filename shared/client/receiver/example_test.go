package receiver_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/client/receiver"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// A handler verifies each call with its tenant's signing secret.
func ExampleVerify() {
	ctx := context.Background()
	api, stop := startFairlane(ctx)
	defer stop()
	must(api.PutTenant(ctx, "acme", wire.TenantSpec{}))
	secret := must(api.RotateSigningSecret(ctx, "acme")).Secret

	calls := make(chan *receiver.Call, 1)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, err := receiver.Verify(r, secret)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		calls <- call
	}))
	defer service.Close()

	unsigned := must(http.Post(service.URL, "text/plain", nil))
	unsigned.Body.Close()
	fmt.Println("unsigned:", unsigned.Status)

	must(api.SubmitJobs(ctx, "acme", wire.JobsRequest{
		Jobs:     []wire.JobSpec{{ID: "invoice-17"}},
		Defaults: wire.JobSettings{Target: &target.Target{HTTP: &target.HTTP{URL: service.URL, Body: "send it"}}},
	}))
	call := <-calls
	fmt.Printf("%s's job %s, attempt %d: %s\n", call.Tenant, call.Job, call.Attempt, call.Body)
	// Output:
	// unsigned: 401 Unauthorized
	// acme's job invoice-17, attempt 1: send it
}

// Work that outlives its request is accepted with 202, and reported when it is done.
func ExampleCallback_Run() {
	ctx := context.Background()
	api, stop := startFairlane(ctx)
	defer stop()
	must(api.PutTenant(ctx, "acme", wire.TenantSpec{}))
	secret := must(api.RotateSigningSecret(ctx, "acme")).Secret

	accepted := make(chan *receiver.Call, 1)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, err := receiver.Verify(r, secret)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		accepted <- call
		w.WriteHeader(http.StatusAccepted)
	}))
	defer service.Close()
	must(api.SubmitJobs(ctx, "acme", wire.JobsRequest{
		Jobs: []wire.JobSpec{{ID: "annual-report"}},
		Defaults: wire.JobSettings{
			Target: &target.Target{HTTP: &target.HTTP{URL: service.URL}},
			Work:   fire.Work{Completion: &fire.Completion{}}, // which gives the call a Callback
		},
	}))

	call := <-accepted
	err := call.Callback.Run(ctx, fire.DefaultHeartbeat/3, func(ctx context.Context) error {
		fmt.Println("while working:", must(api.Fire(ctx, "acme", call.Key)).State)
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("afterwards:", must(api.Fire(ctx, "acme", call.Key)).State)
	// Output:
	// while working: running
	// afterwards: succeeded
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
