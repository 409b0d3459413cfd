package spannerdb

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"cloud.google.com/go/spanner"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestTheEmulatorLockRepeatsOnlyLostTransactions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fromSpanner := func(code codes.Code, text string) error { return spanner.ToSpannerError(status.Error(code, text)) }
		outcomes := []error{
			fromSpanner(codes.NotFound, "Transaction not found: 7"),
			fmt.Errorf("scan: %w", fromSpanner(codes.FailedPrecondition, "Invalid transaction ID: 8")),
			errors.New(`the caller's own error about "Transaction not found"`),
			nil,
		}
		runs := 0
		err := make(emulatorLock, 1).run(t.Context(), func() error {
			runs++
			return outcomes[runs-1]
		})
		if !errors.Is(err, outcomes[2]) {
			t.Errorf("got %v after %d runs, want the third outcome", err, runs)
		}
	})
}
