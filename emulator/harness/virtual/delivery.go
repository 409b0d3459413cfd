package virtual

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	tickPeriod = time.Minute
	// A task or push that fails comes again after a wait that doubles.
	firstRetry, lastRetry = time.Second, 10 * time.Minute
)

// queues stands in for Cloud Tasks.
type queues struct{ *System }

func (q queues) Enqueue(ctx context.Context, _, _ string, body []byte, _ time.Duration) error {
	return act(ctx, Enqueue, func() error { q.send(functions.Attempt, body); return nil })
}

// publish stands in for Pub/Sub.
func (sys *System) publish(ctx context.Context, message []byte) error {
	return act(ctx, Publish, func() error {
		sys.send(functions.Lateness, fmt.Appendf(nil, `{"message":{"data":"%s"}}`, base64.StdEncoding.EncodeToString(message)))
		return nil
	})
}

// schedule stands in for Cloud Scheduler. A new pool gets its first tick at once.
func (sys *System) schedule() {
	period := time.NewTicker(tickPeriod)
	defer period.Stop()
	ticked := map[string]bool{}
	for {
		for _, pool := range sys.pools() {
			if !ticked[pool] {
				ticked[pool] = true
				for range max(sys.options.Dispatchers, 1) {
					sys.send(functions.Dispatch, fmt.Appendf(nil, `{"pool":%q}`, pool))
				}
			}
		}
		select {
		case <-sys.ctx.Done():
			return
		case <-sys.newPools:
		case <-sys.restarted:
			clear(ticked)
		case <-period.C:
			clear(ticked)
		}
	}
}

func (sys *System) pools() (names []string) {
	if err := sys.Store.DB.View(context.Background(), func(r table.Reader) error {
		return store.Each(r, store.Pools, table.Range{}, func(p *store.Pool) { names = append(names, p.Name) })
	}); err != nil {
		sys.t.Errorf("list the pools: %v", err)
	}
	return names
}

func (sys *System) send(to functions.Name, body []byte) {
	delays := []time.Duration{0}
	if sys.options.Deliveries != nil {
		delays = sys.options.Deliveries(to)
	}
	for _, delay := range delays {
		sys.running.Go(func() { sys.deliver(to, body, delay) })
	}
}

// deliver tries a tick once, and anything else until it is acknowledged.
func (sys *System) deliver(to functions.Name, body []byte, wait time.Duration) {
	for retry := firstRetry; span.Sleep(sys.ctx, wait) == nil; wait, retry = retry, min(2*retry, lastRetry) {
		p, up := sys.spawn(sys.ctx, to)
		for p == nil && to != functions.Dispatch {
			select {
			case <-up:
				p, up = sys.spawn(sys.ctx, to)
			case <-sys.ctx.Done():
				return
			}
		}
		if p == nil || p.serve(body) || to == functions.Dispatch {
			return
		}
	}
}

func (p *Process) serve(body []byte) (acknowledged bool) {
	defer p.exit()
	request := &http.Request{Method: http.MethodPost, Body: io.NopCloser(bytes.NewReader(body))}
	answer := httptest.NewRecorder()
	p.world.newFunction(p).ServeHTTP(answer, request.WithContext(p.life))
	return answer.Code < http.StatusMultipleChoices && !p.Crashed()
}
