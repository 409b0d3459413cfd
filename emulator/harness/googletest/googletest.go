// Package googletest starts Google's emulators for a test, and skips the test where they are not
// installed.
package googletest

import (
	"context"
	"errors"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/prerequisite"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
)

// Spanner returns the host of a new Spanner emulator, which stops with the test.
func Spanner(tb testing.TB) string { return start(tb, google.StartSpanner) }

// PubSub returns the host of a new Pub/Sub emulator, which stops with the test.
func PubSub(tb testing.TB) string { return start(tb, google.StartPubSub) }

func start(tb testing.TB, startEmulator func(context.Context) (*google.Process, error)) string {
	emulator, err := startEmulator(tb.Context())
	CheckStarted(tb, err)
	tb.Cleanup(emulator.Stop)
	return emulator.Host
}

// CheckStarted ends the test if starting an emulator gave an error.
func CheckStarted(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, google.ErrNotInstalled) {
		prerequisite.Missing(tb, err.Error())
	} else if err != nil {
		tb.Fatal(err)
	}
}
