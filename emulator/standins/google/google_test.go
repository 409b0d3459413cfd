package google_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
)

var starters = map[string]func(context.Context) (*google.Process, error){
	"Spanner": google.StartSpanner,
	"PubSub":  google.StartPubSub,
}

func TestStartAndStop(t *testing.T) {
	for name, start := range starters {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			emulator, err := start(ctx)
			cancel()
			googletest.CheckStarted(t, err)
			defer emulator.Stop()
			listens := func() bool {
				conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", emulator.Host)
				return err == nil && conn.Close() == nil
			}
			if !listens() {
				t.Error("it does not listen after the start")
			}
			emulator.Stop()
			if listens() {
				t.Error("it still listens after Stop")
			}
		})
	}
}

func TestNotInstalled(t *testing.T) {
	t.Setenv("CLOUDSDK_ROOT_DIR", t.TempDir())
	for name, start := range starters {
		if _, err := start(t.Context()); !errors.Is(err, google.ErrNotInstalled) {
			t.Errorf("%s: got %v, want ErrNotInstalled", name, err)
		}
	}
}

func TestFailedStartShowsOutput(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the fake emulator is a shell script")
	}
	root := t.TempDir()
	t.Setenv("CLOUDSDK_ROOT_DIR", root)
	dir := filepath.Join(root, "bin", "cloud_spanner_emulator")
	script := []byte("#!/bin/sh\necho out of cheese >&2\nexit 3\n")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "emulator_main"), script, 0o700)); err != nil {
		t.Fatal(err)
	}
	if _, err := google.StartSpanner(t.Context()); err == nil || !strings.Contains(err.Error(), "out of cheese") {
		t.Errorf("got %v, want the program's output", err)
	}
}

func TestCreateDatabaseChecksTheName(t *testing.T) {
	if err := google.CreateDatabase(t.Context(), "", "fairlane", nil); err == nil || !strings.Contains(err.Error(), "projects/P") {
		t.Errorf("got %v, want the expected form", err)
	}
}
