package stack_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/harness/migratetest"
	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestOldWorkEndsOnTheEmbeddedBackend(t *testing.T) {
	checkOldWorkEnds(t, migratetest.Open(t, 1), stack.Options{NoSync: true})
}

func TestOldWorkEndsOnTheGoogleBackend(t *testing.T) {
	host := googletest.Spanner(t)
	checkOldWorkEnds(t, migratetest.OpenOnSpanner(t, 1, host, stack.Database), stack.Options{Backend: stack.Google, SpannerHost: host})
}

// redirect points the old targets at a live server, and leaves their form as it is.
func redirect(t *testing.T, data *migratetest.Data, url string) {
	reseal := func(tenant string, sealed []byte) []byte {
		if len(sealed) == 0 {
			return sealed
		}
		plain := must(data.Sealer.Open(sealed, "target/"+tenant))
		return data.Sealer.Seal(bytes.ReplaceAll(plain, []byte(migratetest.TargetURL), []byte(url)), "target/"+tenant)
	}
	targets, jobs := migratetest.Rows(t, data, store.Targets), migratetest.Rows(t, data, store.Jobs)
	for _, row := range targets {
		row.Sealed = reseal(row.Tenant, row.Sealed)
		data.Update(t, func(w table.Writer) { store.Targets.Replace(w, row) })
	}
	for _, job := range jobs {
		job.Target = reseal(job.Tenant, job.Target)
		data.Update(t, func(w table.Writer) { store.Jobs.Replace(w, job) })
	}
}

func checkOldWorkEnds(t *testing.T, data *migratetest.Data, options stack.Options) {
	live := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != "kept secret" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer live.Close()
	redirect(t, data, live.URL)
	if err := data.Store.DB.Close(); err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	options.Dir = data.Dir
	s, err := stack.Start(ctx, options)
	googletest.CheckStarted(t, err)
	defer s.Stop()

	worker := client.New(s.URL, data.File(t, migratetest.TokenFile))
	if ack := must(worker.Complete(ctx, wire.WorkerResult{Status: fire.Succeeded})); !ack.Recorded {
		t.Errorf("the worker's report got %+v", ack)
	}
	must(client.New(s.URL, data.File(t, migratetest.KeyFile)).ResumeTrigger(ctx, "acme", "nightly"))
	admin := client.New(s.URL, s.AdminKey)
	must(admin.PatchTenant(ctx, "behind", []byte(`{"quotas": {"rate": 5000, "in_flight": 500}}`))) // a quick catch-up

	// By the real clock, some of the old instants have left their catch-up window, and are skipped.
	data.Store = s.Store
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		var open []string
		for _, f := range migratetest.Rows(t, data, store.Fires) {
			ends := f.State == fire.Succeeded || f.Job() == "failed" || f.Job() == "far"
			if !ends && (f.State != fire.Skipped || f.Class == fire.Backfill) {
				open = append(open, f.Key()+" is "+string(f.State))
			}
		}
		if len(open) == 0 && len(migratetest.Rows(t, data, store.Backlog)) == 0 && len(migratetest.Rows(t, data, store.MaintenanceItems)) == 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("work is left: %q", open)
		}
	}
	if v := must(admin.Verify(ctx, "")); !v.OK {
		t.Errorf("violations: %+v", v.Violations)
	}
}

func TestAWarmAPIRefusesChangesOnceTheFormatIsNewer(t *testing.T) {
	t.Parallel()
	s := must(stack.Start(t.Context(), stack.Options{Dir: t.TempDir(), NoSync: true}))
	defer s.Stop()
	api := client.New(s.URL, s.AdminKey)
	must(api.PutTenant(t.Context(), "before", wire.TenantSpec{}))
	(&migratetest.Data{Store: s.Store}).Update(t, func(w table.Writer) {
		store.Formats.Put(w, &store.Format{Product: store.Product, Version: store.FormatVersion + 1})
	})
	time.Sleep(store.FormatCacheTime)
	if _, err := api.PutTenant(t.Context(), "after", wire.TenantSpec{}); client.StatusOf(err) != http.StatusServiceUnavailable || !strings.Contains(err.Error(), "run a newer one") {
		t.Errorf("got %v, want 503 and what to do", err)
	}
}
