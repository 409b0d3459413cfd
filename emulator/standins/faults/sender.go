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

// Backoff is the wait between tries. It starts at Min, and doubles up to Max.
type Backoff struct{ Min, Max time.Duration }

// Retry waits for delay, and then calls try until it reports that it is done, or ctx ends.
func (b Backoff) Retry(ctx context.Context, delay time.Duration, try func() (done bool)) {
	for next := b.Min; span.Sleep(ctx, delay) == nil && !try(); next = 2 * delay {
		delay = min(next, b.Max)
	}
}

// Limits are those of one queue or subscription.
type Limits struct {
	Rate        float64 // tries a second, retries included; zero for no limit
	Burst       int
	Concurrency int
	MaxAttempts int
	Backoff     Backoff
	// Acknowledges says which statuses end a delivery.
	Acknowledges func(status int) bool
}

// Queue is a Cloud Tasks queue or a Pub/Sub subscription. Its messages share its Limits.
type Queue struct {
	limits  Limits
	limiter *rate.Limiter
	slots   chan struct{}
}

// NewQueue returns a queue with nothing in flight.
func NewQueue(limits Limits) *Queue {
	perSecond := rate.Inf
	if limits.Rate > 0 {
		perSecond = rate.Limit(limits.Rate)
	}
	return &Queue{limits, rate.NewLimiter(perSecond, limits.Burst), make(chan struct{}, limits.Concurrency)}
}

// Message is a task or a push to deliver.
type Message struct {
	Size      int
	NotBefore time.Time
	Timeout   time.Duration // of each try
	// Request builds the HTTP request of one try. earlier holds the statuses of the tries before it, with
	// 0 for a try that got no response.
	Request func(ctx context.Context, earlier []int) (*http.Request, error)
}

// Stats are totals since the start, except Pending. Each copy of a duplicated message counts
// separately as pending, delivered or abandoned.
type Stats struct {
	Accepted   int64
	Dropped    int64
	Duplicated int64
	Failed     int64 // tries that were not acknowledged
	Delivered  int64
	Abandoned  int64 // ran out of attempts
	Pending    int64
}

// Sender delivers messages in the background, with one goroutine for each pending copy.
type Sender struct {
	transport http.RoundTripper
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu           sync.Mutex
	plan         Plan
	random       *rand.Rand
	stats        Stats
	pendingBytes int
}

// NewSender returns a Sender that injects the faults of plan.
func NewSender(plan Plan) *Sender {
	s := &Sender{transport: &http.Transport{MaxIdleConnsPerHost: 1024, IdleConnTimeout: time.Minute, DisableCompression: true}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.SetFaults(plan)
	return s
}

// SetFaults changes the plan for messages that are sent from now on.
func (s *Sender) SetFaults(plan Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.plan, s.random = plan, rand.New(rand.NewPCG(plan.Seed, 0))
}

// Stats returns a consistent snapshot.
func (s *Sender) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Send accepts all of the messages or none, and returns at once. Its errors
// are gRPC statuses.
func (s *Sender) Send(queue *Queue, messages ...Message) error {
	size := 0
	for _, message := range messages {
		size += message.Size
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return errStopped
	}
	if s.stats.Pending+int64(len(messages)) > maxPending || s.pendingBytes+size > maxPendingBytes {
		return errFull
	}
	for _, message := range messages {
		delays := s.plan.copyDelays(s.random)
		s.stats.Accepted++
		switch len(delays) {
		case 0:
			s.stats.Dropped++
		case 2:
			s.stats.Duplicated++
		}
		for _, delay := range delays {
			s.stats.Pending++
			s.pendingBytes += message.Size
			s.running.Go(func() { s.finish(message, s.deliver(queue, message, delay)) })
		}
	}
	return nil
}

// Stop cancels every delivery, under way or waiting, and returns when they have ended.
func (s *Sender) Stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
	(&http.Client{Transport: s.transport}).CloseIdleConnections()
}

func (s *Sender) deliver(queue *Queue, message Message, delay time.Duration) (delivered bool) {
	var earlier []int
	queue.limits.Backoff.Retry(s.ctx, max(time.Until(message.NotBefore), 0)+delay, func() (done bool) {
		code := s.try(queue, message, earlier)
		if delivered = queue.limits.Acknowledges(code); delivered {
			return true
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stats.Failed++
		earlier = append(earlier, code)
		return len(earlier) >= queue.limits.MaxAttempts
	})
	return delivered
}

func (s *Sender) finish(message Message, delivered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Pending--
	s.pendingBytes -= message.Size
	if delivered {
		s.stats.Delivered++
	} else if s.ctx.Err() == nil {
		s.stats.Abandoned++
	}
}

// try makes one request, and returns its status, or 0 if there was no response.
func (s *Sender) try(queue *Queue, message Message, earlier []int) int {
	select {
	case queue.slots <- struct{}{}:
		defer func() { <-queue.slots }()
	case <-s.ctx.Done():
		return 0
	}
	if queue.limiter.Wait(s.ctx) != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(s.ctx, message.Timeout)
	defer cancel()
	req, err := message.Request(ctx, earlier)
	if err != nil {
		return 0
	}
	resp, err := s.transport.RoundTrip(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // frees the connection for the next delivery
	return resp.StatusCode
}
