package lateness

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const (
	// publishInterval is the least time between one instance's messages for a pool. Each message costs a write
	// of every histogram that it touches, so under load a few large ones are much cheaper than many small.
	publishInterval = 500 * time.Millisecond
	publishTimeout  = 10 * time.Second
	// minEventBytes turns the size of a batch into an upper bound on its events, without decoding them.
	minEventBytes = 250
)

// Publisher sends event batches to Pub/Sub. Those of concurrent requests share a message.
type Publisher struct {
	Send func(ctx context.Context, message []byte) error

	mu    sync.Mutex
	pools map[string]*pendingBatches
}

type pendingBatches struct {
	batches     []*store.EventBatch // not empty while a request is waiting to publish them
	publishedAt time.Time
}

// Publish sends event batches of one pool. If another request is already waiting to send, it
// hands them over and returns. Otherwise it waits out publishInterval, and sends all that have
// gathered. There is no background goroutine, since a function has no CPU between requests.
func (p *Publisher) Publish(ctx context.Context, batches []*store.EventBatch) {
	if len(batches) == 0 {
		return
	}
	pending, wait, first := p.join(batches)
	if !first {
		return
	}
	_ = span.Sleep(ctx, wait) // what has gathered is sent either way
	p.mu.Lock()
	batches, pending.batches, pending.publishedAt = pending.batches, nil, time.Now()
	p.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	for message := range messages(batches) {
		if err := p.Send(ctx, message); err != nil {
			if !errors.Is(ctx.Err(), context.Canceled) {
				slog.WarnContext(ctx, "events not published; the sweep will publish them", "error", err)
			}
			return
		}
	}
}

// join adds batches to those pending. first tells the caller that it must send them, after wait.
func (p *Publisher) join(batches []*store.EventBatch) (pending *pendingBatches, wait time.Duration, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pools == nil {
		p.pools = map[string]*pendingBatches{}
	}
	if pending = p.pools[batches[0].Pool]; pending == nil {
		pending = &pendingBatches{}
		p.pools[batches[0].Pool] = pending
	}
	first = len(pending.batches) == 0
	pending.batches = append(pending.batches, batches...)
	return pending, time.Until(pending.publishedAt.Add(publishInterval)), first
}

// messages packs batches into messages of about eventsPerMessage events at most.
func messages(batches []*store.EventBatch) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		first, size := 0, 0
		for i, batch := range batches {
			size += len(batch.Events)
			if size >= eventsPerMessage*minEventBytes || i == len(batches)-1 {
				if !yield(Message(batches[first : i+1])) {
					return
				}
				first, size = i+1, 0
			}
		}
	}
}
