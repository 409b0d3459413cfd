package spannerdb

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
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
	var failure *spanner.Error
	return errors.As(err, &failure) &&
		(strings.Contains(failure.Desc, "Transaction not found") || strings.Contains(failure.Desc, "Invalid transaction ID"))
}
