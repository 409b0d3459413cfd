// Package prerequisite decides what happens to a test that needs a program which is not installed,
// such as an emulator, Terraform or Chromium.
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
