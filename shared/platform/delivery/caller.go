package delivery

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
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
	reads   *readLimiter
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
	return &Caller{
		options: options, idle: &idleConnections{byRoute: map[route][]*connection{}, shorterTimeouts: newCache[route, time.Duration]()},
		reads:      &readLimiter{rate: rate.NewLimiter(limitedReadRate, 4*readChunk), locks: newCache[string, chan struct{}]()},
		offerHTTP2: newCache[route, struct{}](),
	}
}

// newCache bounds what a Caller remembers about routes or tenants.
func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](4096) // fails only for a size below 1
	return cache
}

// Close closes idle connections. The token source and publisher stay open.
func (c *Caller) Close() { c.idle.closeAll() }

var errCallTimeout = errors.New("the call's timeout passed")

// Do makes the call, and returns when its response has ended. If ctx ends first, the failure is Ours.
func (c *Caller) Do(ctx context.Context, call Call) Result {
	if err := c.options.Policy.Authorize(call.Target, call.Grants); err != nil {
		return Result{Failure: Refused, Error: strings.TrimPrefix(err.Error(), ": ")}
	}
	switch {
	case call.Target.HTTP != nil:
		return c.callHTTP(ctx, &call)
	case call.Target.PubSub != nil:
		return c.publish(ctx, &call)
	}
	return Result{Failure: Refused, Error: "this installation cannot call this kind of target"}
}

// interrupted is the result of a call whose context ended: by the call's own
// timeout, which is the target's fault, or for a reason of ours.
func interrupted(ctx context.Context, what string, call *Call) Result {
	if errors.Is(context.Cause(ctx), errCallTimeout) {
		return Result{Failure: Timeout, Error: what + " within " + call.Timeout.String()}
	}
	return Result{Failure: Ours, Error: "Fairlane stopped the call before its end"}
}

// googleFailure sorts an error from a Google API by who can fix it. A missing
// resource or permission is final. As a fault of ours it would use up no attempt,
// and so be retried for as long as the mistake lasted.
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
