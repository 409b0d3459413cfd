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
	// announceEvery is the least time between one instance's messages for a
	// pool. Each message costs a write of every histogram that it touches, so
	// under load a few large ones are much cheaper than many small.
	announceEvery  = 500 * time.Millisecond
	publishTimeout = 10 * time.Second
	// smallestEvent is a floor on the bytes of one encoded event.
	smallestEvent = 250
)

// Publisher publishes marks, gathering those of concurrent requests.
type Publisher struct {
	Send func(ctx context.Context, message []byte) error

	mu    sync.Mutex
	pools map[string]*gathering
}

type gathering struct {
	marks []*store.EventBatch // not empty while a request is waiting to publish them
	last  time.Time
}

// Publish is a lifecycle.Announce for marks of one pool. It either leaves them
// with a request that is about to publish, or becomes that request, so nothing
// runs once every request has been answered.
func (a *Publisher) Publish(ctx context.Context, marks []*store.EventBatch) {
	if len(marks) == 0 {
		return
	}
	g, wait, mine := a.join(marks)
	if !mine {
		return
	}
	_ = span.Sleep(ctx, wait) // what has gathered is sent either way
	a.mu.Lock()
	marks, g.marks, g.last = g.marks, nil, time.Now()
	a.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	for message := range messages(marks) {
		if err := a.Send(ctx, message); err != nil {
			if !errors.Is(ctx.Err(), context.Canceled) {
				slog.WarnContext(ctx, "events not published; the sweep will publish them", "error", err)
			}
			return
		}
	}
}

func (a *Publisher) join(marks []*store.EventBatch) (g *gathering, wait time.Duration, first bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pools == nil {
		a.pools = map[string]*gathering{}
	}
	if g = a.pools[marks[0].Pool]; g == nil {
		g = &gathering{}
		a.pools[marks[0].Pool] = g
	}
	first = len(g.marks) == 0
	g.marks = append(g.marks, marks...)
	return g, time.Until(g.last.Add(announceEvery)), first
}

// messages packs marks into messages of about MaxEvents events at most.
func messages(marks []*store.EventBatch) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		first, size := 0, 0
		for i, m := range marks {
			size += len(m.Events)
			if size >= MaxEvents*smallestEvent || i == len(marks)-1 {
				if !yield(Message(marks[first : i+1])) {
					return
				}
				first, size = i+1, 0
			}
		}
	}
}
