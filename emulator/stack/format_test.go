package stack_test

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

var keep = flag.Bool("keep", false, "write testdata/formatN.zip for the current format version, which must be new")

// tenantKeyFile is added to a kept folder, to show that stored keys still work.
const tenantKeyFile = "tenant.key"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func await(t *testing.T, api *client.Client, key string, state fire.State) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); must(api.Fire(t.Context(), "acme", key)).State != state; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never became %s", key, state)
		}
	}
}

// keepFolder writes a data folder with history, a backfill that waits and a job far in the future.
func keepFolder(t *testing.T, path string) {
	ctx, dir := t.Context(), t.TempDir()
	s := must(stack.Start(ctx, stack.Options{Dir: dir}))
	defer s.Stop()
	api := client.New(s.URL, s.AdminKey)
	echo := target.Target{HTTP: &target.HTTP{URL: s.EchoURL, Headers: map[string]string{"X-Token": "kept secret"}, Body: "kept body"}}
	must(api.PutTenant(ctx, "acme", wire.TenantSpec{Weight: 3}))
	must(api.PutTrigger(ctx, "acme", "nightly", wire.TriggerSpec{
		Spec: schedule.Spec{Cron: "30 2 * * *", TimeZone: "Europe/London"}, Target: echo, Paused: new(true),
	}))
	await(t, api, must(api.RunTrigger(ctx, "acme", "nightly")).Key, fire.Succeeded)
	from := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	must(api.Backfill(ctx, "acme", "nightly", wire.BackfillRequest{From: from, To: from.AddDate(0, 0, 1), Reason: "kept"}))
	must(api.SubmitJobs(ctx, "acme", wire.JobsRequest{Jobs: []wire.JobSpec{{ID: "far", At: time.Now().AddDate(9, 0, 0), JobSettings: wire.JobSettings{Target: &echo}}}}))
	key := must(api.CreateKey(ctx, "acme", wire.KeyRequest{Name: "kept", Role: wire.Operator})).Key
	s.Stop()
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	archive := zip.NewWriter(file)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, tenantKeyFile), []byte(key), 0o600),
		archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestTheDataOfEveryFormatVersionOpensWhole(t *testing.T) {
	for version := 1; version <= store.FormatVersion; version++ {
		path := filepath.Join("testdata", fmt.Sprintf("format%d.zip", version))
		if *keep && version == store.FormatVersion {
			keepFolder(t, path)
		}
		t.Run(path, func(t *testing.T) { openKept(t, path) })
	}
}

func openKept(t *testing.T, path string) {
	ctx, dir := t.Context(), t.TempDir()
	archive := must(zip.OpenReader(path))
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	s := must(stack.Start(ctx, stack.Options{Dir: dir}))
	defer s.Stop()
	api := client.New(s.URL, string(must(os.ReadFile(filepath.Join(dir, tenantKeyFile)))))

	if tenant := must(api.Tenant(ctx, "acme")); tenant.Weight != 3 {
		t.Errorf("tenant: %+v", tenant)
	}
	manual := must(api.Fires(ctx, "acme", client.FireFilter{Class: fire.Manual}, client.Page{})).Items
	if len(manual) != 1 || !strings.Contains(must(api.Fire(ctx, "acme", manual[0].Key)).Attempts[0].Response, "kept body") {
		t.Errorf("history: %+v", manual)
	}
	if job := must(api.Job(ctx, "acme", "far")); job.Fire.State != fire.Waiting {
		t.Errorf("job: %+v", job)
	}

	if b := must(api.Batches(ctx, "acme", "backfill", client.Page{})).Items[0]; b.Remaining != 1 || b.HeldBy != fire.Paused {
		t.Errorf("backfill: %+v", b)
	}

	// The waiting backfill runs, with the sealed header, once it has a live target.
	tokens := make(chan string, 2)
	live := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { tokens <- r.Header.Get("X-Token") }))
	defer live.Close()
	must(api.PatchTrigger(ctx, "acme", "nightly", fmt.Appendf(nil, `{"paused": false, "target": {"http": {"url": %q}}}`, live.URL)))
	if token := <-tokens; token != "kept secret" {
		t.Errorf("the sealed header arrived as %q", token)
	}
	if v := must(client.New(s.URL, s.AdminKey).Verify(ctx, "")); !v.OK {
		t.Errorf("violations: %+v", v.Violations)
	}
}

func TestAFolderThatCannotBeUsedIsRefused(t *testing.T) {
	options := stack.Options{Dir: t.TempDir()}
	refused := func(want string) {
		t.Helper()
		if s, err := stack.Start(t.Context(), options); err == nil {
			s.Stop()
			t.Errorf("started; want %q", want)
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	s := must(stack.Start(t.Context(), options))
	refused("in use by another")
	err := s.Books.DB.Update(t.Context(), func(w table.Writer) error {
		store.Formats.Put(w, &store.Format{Product: "fairlane", Version: store.FormatVersion + 1})
		return nil
	})
	s.Stop()
	refused("run a newer one")
	if err := errors.Join(err, os.Remove(filepath.Join(options.Dir, "seal.key"))); err != nil {
		t.Fatal(err)
	}
	refused("seal.key is missing")
}
