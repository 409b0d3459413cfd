package delivery

import (
	"context"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// TokenSource mints Google ID tokens. *cloud.IDTokens is one.
type TokenSource interface {
	IDToken(ctx context.Context, serviceAccount, audience string) (string, error)
}

// Publisher publishes one message and waits for it. *cloud.Publisher is one.
type Publisher interface {
	Publish(ctx context.Context, topic string, data []byte, attributes map[string]string) error
}

// Options configure a Caller.
type Options struct {
	Policy    target.Policy
	Resolver  Resolver       // default: the system's
	Dialer    Dialer         // default: the system's
	Roots     *x509.CertPool // default: the system's
	Tokens    TokenSource    // without one, OIDC targets are refused
	Publisher Publisher      // without one, Pub/Sub targets are refused
}

// Caller calls targets. It is safe for concurrent use; share one per process.
type Caller struct {
	options Options
	idle    *idleConnections
	pacer   *pacer
	// offerHTTP2 holds the routes whose server does not choose HTTP/1.1 by name.
	offerHTTP2 *lru.Cache[route, struct{}]
}

// NewCaller returns a Caller. It opens nothing until the first call.
func NewCaller(options Options) *Caller {
	if options.Resolver == nil {
		options.Resolver = net.DefaultResolver
	}
	if options.Dialer == nil {
		options.Dialer = &net.Dialer{}
	}
	offerHTTP2, _ := lru.New[route, struct{}](maxRememberedRoutes) // fails only for a size below 1
	return &Caller{options: options, idle: newIdleConnections(), pacer: newPacer(), offerHTTP2: offerHTTP2}
}

// Close closes idle connections. The token source and publisher stay open.
func (c *Caller) Close() { c.idle.closeAll() }

var errCallTimeout = errors.New("the call's timeout passed")

// Do makes the call, and returns when its response has ended. If ctx ends first, the failure is Ours.
func (c *Caller) Do(ctx context.Context, call Call) Result {
	if err := c.options.Policy.Authorize(call.Target, call.Grants); err != nil {
		return Result{Failure: Refused, Error: strings.TrimPrefix(err.Error(), ": ")}
	}
	if call.Target.PubSub != nil {
		return c.publish(ctx, &call)
	}
	return c.request(ctx, &call)
}

func (c *Caller) publish(ctx context.Context, call *Call) Result {
	if c.options.Publisher == nil {
		return Result{Failure: Refused, Error: "this installation cannot publish to Pub/Sub"}
	}
	message := call.Target.PubSub
	data := call.Target.Payload().Bytes()
	attributes := make(map[string]string, len(message.Attributes)+identityFields)
	maps.Copy(attributes, message.Attributes)
	for _, f := range call.identity(data, time.Now()) {
		if f.value != "" {
			attributes[strings.ToLower(f.name)] = f.value
		}
	}

	ctx, cancel := context.WithTimeoutCause(ctx, call.Timeout, errCallTimeout)
	defer cancel()
	err := AwaitSend(ctx)
	if err == nil {
		err = c.options.Publisher.Publish(ctx, message.Topic, data, attributes)
	}
	if err == nil {
		return Result{Status: http.StatusOK}
	}
	if ctx.Err() != nil {
		return interrupted(ctx, "no answer", call)
	}
	failure := googleFailure(err, Transport)
	return Result{Failure: failure, Error: "publishing to " + message.Topic + " failed: " + googleCode(err).String()}
}

// interrupted explains a call whose context ended.
func interrupted(ctx context.Context, what string, call *Call) Result {
	if errors.Is(context.Cause(ctx), errCallTimeout) {
		return Result{Failure: Timeout, Error: what + " within " + call.Timeout.String()}
	}
	return Result{Failure: Ours, Error: "Fairlane stopped the call before its end"}
}

// googleFailure sorts an error from a Google API by who can fix it. A missing
// resource or permission is final: as a fault of ours it would be retried free
// of charge for as long as the mistake lasted.
func googleFailure(err error, otherwise Failure) Failure {
	switch googleCode(err) {
	case codes.NotFound, codes.PermissionDenied, codes.InvalidArgument, codes.FailedPrecondition:
		return Refused
	case codes.Unauthenticated:
		return Ours
	default:
		return otherwise
	}
}

func googleCode(err error) codes.Code {
	if errors.Is(err, context.DeadlineExceeded) {
		return codes.DeadlineExceeded
	}
	return status.Code(err)
}
