// Package googletest starts Google's emulators for tests.
package googletest

import (
	"errors"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/prerequisite"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
)

// Spanner returns the host of a new Spanner emulator, which stops with the test.
func Spanner(t *testing.T) string {
	t.Helper()
	emulator, err := google.StartSpanner(t.Context())
	if errors.Is(err, google.ErrNotInstalled) {
		prerequisite.Missing(t, err.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(emulator.Stop)
	return emulator.Host
}
