package spannerdb

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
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

var environment sync.Mutex

// newEmulatorClient sets the emulator's variable while it runs. Nothing else
// stops a new client from asking the metadata server for its region, not even
// switching off the metrics that want it.
func newEmulatorClient(ctx context.Context, database, host string) (*spanner.Client, error) {
	environment.Lock()
	defer environment.Unlock()
	if os.Getenv(emulatorVariable) == "" {
		if err := os.Setenv(emulatorVariable, host); err != nil {
			return nil, err
		}
		defer os.Unsetenv(emulatorVariable)
	}
	config := spanner.ClientConfig{DisableNativeMetrics: true}
	return spanner.NewClientWithConfig(ctx, database, config, EmulatorOptions(host)...)
}

// emulatorGate runs one write transaction at a time, because the emulator
// forgets a client's transaction when that client begins another.
type emulatorGate struct{ turn chan struct{} }

func newEmulatorGate() *emulatorGate { return &emulatorGate{turn: make(chan struct{}, 1)} }

// run repeats a transaction that the emulator lost, which therefore did not
// commit. The client retries the aborts that other processes cause.
func (g *emulatorGate) run(ctx context.Context, transaction func() error) error {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	const attempts, longestPause = 50, 10 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := transaction()
		if attempt == attempts || !isLostTransaction(err) {
			return err
		}
		if err := gax.Sleep(ctx, rand.N(longestPause)); err != nil {
			return err
		}
	}
}

func isLostTransaction(err error) bool {
	answer, ok := status.FromError(err)
	return ok && (strings.Contains(answer.Message(), "Transaction not found") ||
		strings.Contains(answer.Message(), "Invalid transaction ID"))
}
