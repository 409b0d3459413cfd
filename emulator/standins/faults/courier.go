package faults

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// The real services hold any backlog. These bound the memory of a local one.
const (
	maxPending      = 20_000
	maxPendingBytes = 256 << 20
)

var (
	errFull    = status.Error(codes.ResourceExhausted, "too many undelivered messages")
	errStopped = status.Error(codes.Unavailable, "stopped")
)

// Limits are those of one queue or subscription.
type Limits struct {
	Rate        float64 // tries a second, retries included; zero for no limit
	Burst       int
	Concurrency int
	MaxAttempts int
	// The wait after a failure doubles from MinBackoff up to MaxBackoff.
	MinBackoff, MaxBackoff time.Duration
	// Acknowledges says which statuses end a delivery.
	Acknowledges func(status int) bool
}

// Route applies Limits to the messages that share it.
type Route struct {
	limits  Limits
	limiter *rate.Limiter
	slots   chan struct{}
}

// NewRoute returns an idle Route.
func NewRoute(limits Limits) *Route {
	perSecond := rate.Inf
	if limits.Rate > 0 {
		perSecond = rate.Limit(limits.Rate)
	}
	return &Route{limits, rate.NewLimiter(perSecond, limits.Burst), make(chan struct{}, limits.Concurrency)}
}

// Message is something to deliver.
type Message struct {
	Size      int
	NotBefore time.Time
	Timeout   time.Duration // of each try
	// Request builds a try from the statuses of earlier ones, where 0 is no answer.
	Request func(ctx context.Context, earlier []int) (*http.Request, error)
}

// Counts are totals since the start, but for Pending. A duplicate is pending,
// delivered or abandoned in its own right.
type Counts struct {
	Accepted   int64
	Dropped    int64
	Duplicated int64
	Failed     int64 // tries that were not acknowledged
	Delivered  int64
	Abandoned  int64 // ran out of attempts
	Pending    int64
}

// Courier delivers messages in the background. With none pending it runs nothing.
type Courier struct {
	transport http.RoundTripper
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu           sync.Mutex
	plan         Plan
	random       *rand.Rand
	counts       Counts
	pendingBytes int
}

// NewCourier returns a Courier that follows plan.
func NewCourier(plan Plan) *Courier {
	c := &Courier{transport: &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute, DisableCompression: true}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.SetPlan(plan)
	return c
}

// SetPlan applies to messages sent from now on.
func (c *Courier) SetPlan(plan Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plan, c.random = plan, rand.New(rand.NewPCG(plan.Seed, 0))
}

// Counts returns a consistent snapshot.
func (c *Courier) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// Send accepts all of the messages or none, and returns at once. Its errors
// are gRPC statuses.
func (c *Courier) Send(route *Route, messages ...Message) error {
	size := 0
	for _, message := range messages {
		size += message.Size
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return errStopped
	}
	if c.counts.Pending+int64(len(messages)) > maxPending || c.pendingBytes+size > maxPendingBytes {
		return errFull
	}
	for _, message := range messages {
		delays := c.plan.fate(c.random)
		c.counts.Accepted++
		switch len(delays) {
		case 0:
			c.counts.Dropped++
		case 2:
			c.counts.Duplicated++
		}
		for _, delay := range delays {
			c.counts.Pending++
			c.pendingBytes += message.Size
			c.running.Go(func() { c.settle(message, c.deliver(route, message, delay)) })
		}
	}
	return nil
}

// Stop cancels every delivery, under way or waiting, and returns when they have ended.
func (c *Courier) Stop() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
	(&http.Client{Transport: c.transport}).CloseIdleConnections()
}

func (c *Courier) deliver(route *Route, message Message, delay time.Duration) (delivered bool) {
	var earlier []int
	wait, backoff := max(time.Until(message.NotBefore), 0)+delay, route.limits.MinBackoff
	for len(earlier) < route.limits.MaxAttempts && span.Sleep(c.ctx, wait) == nil {
		answer := c.try(route, message, earlier)
		if route.limits.Acknowledges(answer) {
			return true
		}
		c.mu.Lock()
		c.counts.Failed++
		c.mu.Unlock()
		earlier = append(earlier, answer)
		wait = min(backoff, route.limits.MaxBackoff)
		backoff = 2 * wait
	}
	return false
}

func (c *Courier) settle(message Message, delivered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Pending--
	c.pendingBytes -= message.Size
	if delivered {
		c.counts.Delivered++
	} else if c.ctx.Err() == nil {
		c.counts.Abandoned++
	}
}

// try returns the status of one request, or 0 for no answer.
func (c *Courier) try(route *Route, message Message, earlier []int) int {
	select {
	case route.slots <- struct{}{}:
		defer func() { <-route.slots }()
	case <-c.ctx.Done():
		return 0
	}
	if route.limiter.Wait(c.ctx) != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(c.ctx, message.Timeout)
	defer cancel()
	req, err := message.Request(ctx, earlier)
	if err != nil {
		return 0
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // frees the connection for the next delivery
	return resp.StatusCode
}
