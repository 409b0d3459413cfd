package receiver_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/client/receiver"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAWorkerVerifiesItsCallAndIsToldToStop(t *testing.T) {
	ctx := t.Context()
	local := must(stack.Start(ctx, stack.Options{Dir: t.TempDir(), NoSync: true}))
	defer local.Stop()
	api := client.New(local.URL, local.AdminKey)
	must(api.PutTenant(ctx, "acme", wire.TenantSpec{}))
	secret := must(api.RotateSigningSecret(ctx, "acme")).Secret

	calls := make(chan *receiver.Call, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for body, secrets := range map[string][]string{"altered": {secret}, "report 17": {"", "whsec_b3RoZXI="}} {
			forged := httptest.NewRequest("POST", "/", strings.NewReader(body))
			forged.Header = r.Header
			if _, err := receiver.Verify(forged, secrets...); err == nil {
				t.Errorf("%q passed with %q", body, secrets)
			}
		}
		calls <- must(receiver.Verify(r, "whsec_b3RoZXI=", secret))
		w.WriteHeader(http.StatusAccepted)
	}))
	defer server.Close()
	must(api.SubmitJobs(ctx, "acme", wire.JobsRequest{Jobs: []wire.JobSpec{{ID: "r.17", JobSettings: wire.JobSettings{
		Target: &target.Target{HTTP: &target.HTTP{URL: server.URL, Body: "report 17"}}, Work: fire.Work{Completion: &fire.Completion{}},
	}}}}))

	call := <-calls
	if call.Tenant != "acme" || call.Job != "r.17" || call.Attempt != 1 || string(call.Body) != "report 17" {
		t.Errorf("got %+v", call)
	}
	if err := call.Callback.Run(ctx, 50*time.Millisecond, func(ctx context.Context) error {
		must(api.CancelFire(t.Context(), "acme", call.Key))
		<-ctx.Done()
		if !errors.Is(context.Cause(ctx), receiver.ErrStopped) {
			t.Errorf("stopped by %v", context.Cause(ctx))
		}
		return context.Cause(ctx)
	}); err != nil {
		t.Fatal(err)
	}
	if f := must(api.Fire(ctx, "acme", call.Key)); f.State != fire.Cancelled {
		t.Errorf("the fire is %s", f.State)
	}
}
