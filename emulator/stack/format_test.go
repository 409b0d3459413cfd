package stack_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// tenantKeyFile is added to a kept folder, to show that stored keys still work.
const tenantKeyFile = "tenant.key"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// The folder has history, a backfill that waits and a job far in the future.
func TestAFolderThatTheFirstReleaseLeftOpensWhole(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	archive := must(zip.OpenReader("testdata/format1.zip"))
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

	// Giving the sealed header the value that it has changes nothing.
	const header = `"headers": {"X-Token": "kept secret"}`
	before := must(api.Trigger(ctx, "acme", "nightly"))
	if after := must(api.PatchTrigger(ctx, "acme", "nightly", []byte(`{"target": {"http": {`+header+`}}}`))); after.Version != before.Version {
		t.Errorf("the sealed header had another value: %+v", after)
	}

	// The waiting backfill runs once it has a live target.
	tokens := make(chan string, 2)
	live := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { tokens <- r.Header.Get("X-Token") }))
	defer live.Close()
	must(api.PatchTrigger(ctx, "acme", "nightly", fmt.Appendf(nil, `{"paused": false, "target": {"http": {"url": %q, %s}}}`, live.URL, header)))
	if token := <-tokens; token != "kept secret" {
		t.Errorf("the header arrived as %q", token)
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
	err := s.Store.DB.Update(t.Context(), func(w table.Writer) error {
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
