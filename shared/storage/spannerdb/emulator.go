package spannerdb

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/spanner"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// EmulatorOptions points a Google client at an emulator, in plain text and
// without any search for credentials.
func EmulatorOptions(host string) []option.ClientOption {
	return []option.ClientOption{
		option.WithEndpoint("passthrough:///" + host),
		option.WithoutAuthentication(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())),
		option.WithGRPCDialOption(grpc.WithNoProxy()),
	}
}

const emulatorVariable = "SPANNER_EMULATOR_HOST"

var environmentMu sync.Mutex

// newEmulatorClient sets SPANNER_EMULATOR_HOST while it creates the client. Nothing else stops a new client
// from asking the metadata server for its region, not even switching off the metrics that want it.
func newEmulatorClient(ctx context.Context, database, host string) (*spanner.Client, error) {
	environmentMu.Lock()
	defer environmentMu.Unlock()
	if os.Getenv(emulatorVariable) == "" {
		if err := os.Setenv(emulatorVariable, host); err != nil {
			return nil, err
		}
		defer os.Unsetenv(emulatorVariable)
	}
	config := spanner.ClientConfig{DisableNativeMetrics: true}
	return spanner.NewClientWithConfig(ctx, database, config, EmulatorOptions(host)...)
}

// emulatorLock runs one write transaction at a time, because the emulator
// forgets a client's transaction when that client begins another.
type emulatorLock chan struct{}

// run holds the lock, and repeats a transaction that the emulator has forgotten, which therefore did not
// commit. Aborts that other processes cause are retried by the client itself.
func (lock emulatorLock) run(ctx context.Context, transaction func() error) error {
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	const attempts, longestPause = 50, 10 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := transaction()
		if attempt == attempts || !isLostTransaction(err) {
			return err
		}
		if err := span.Sleep(ctx, rand.N(longestPause)); err != nil {
			return err
		}
	}
}

func isLostTransaction(err error) bool {
	answer, ok := status.FromError(err)
	return ok && (strings.Contains(answer.Message(), "Transaction not found") ||
		strings.Contains(answer.Message(), "Invalid transaction ID"))
}
