// Package prerequisite lets a test depend on something that a plain Go install lacks.
package prerequisite

import (
	"os"
	"testing"
)

// Missing skips the test, or fails it where FAIRLANE_TEST_ALL promises that
// everything is installed.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("FAIRLANE_TEST_ALL") != "" {
		tb.Fatalf("FAIRLANE_TEST_ALL is set, but this is missing: %s", what)
	}
	tb.Skipf("missing: %s", what)
}
