// Package cloud wraps the Google clients for Cloud Tasks, Pub/Sub and IAM
// Credentials. Given an emulator's host, each speaks plaintext gRPC to it and
// never looks for credentials.
package cloud

import (
	"fmt"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// Callers hold a slot or a lease while they wait, and have slower retries of
// their own, so calls here give up early.
const (
	callTimeout = 10 * time.Second
	maxTries    = 4
)

// ClientOptions points a Google client at an emulator or, for an empty host,
// leaves it with its defaults. Closing the client closes the connection.
func ClientOptions(emulatorHost string) ([]option.ClientOption, error) {
	if emulatorHost == "" {
		return nil, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+emulatorHost,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, fmt.Errorf("emulator host %q: %w", emulatorHost, err)
	}
	return []option.ClientOption{option.WithGRPCConn(conn)}, nil
}

// shortRetry retries transient errors, and any further codes, for a fraction of a second.
func shortRetry(further ...codes.Code) gax.CallOption {
	retryable := append(further, codes.Unavailable, codes.Aborted, codes.Internal, codes.ResourceExhausted)
	return gax.WithRetry(func() gax.Retryer {
		tries := 0
		return gax.OnErrorFunc(gax.Backoff{Initial: 25 * time.Millisecond, Multiplier: 3}, func(err error) bool {
			tries++
			return tries < maxTries && slices.Contains(retryable, status.Code(err))
		})
	})
}
