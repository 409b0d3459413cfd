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

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/scheduler"
	"github.com/fairlane-scheduler/fairlane/functions"
)

const tickPeriod = time.Minute

// redelivery is the wait before a task or push that failed comes again.
var redelivery = faults.Backoff{Min: time.Second, Max: 10 * time.Minute}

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
		pools, err := scheduler.StoredPools(context.Background(), sys.Store.DB)
		if err != nil {
			sys.t.Errorf("list the pools: %v", err)
		}
		for _, pool := range pools {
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

// send delivers each copy of a request in the background.
func (sys *System) send(to functions.Name, body []byte) {
	delays := []time.Duration{0}
	if sys.options.Deliveries != nil {
		delays = sys.options.Deliveries(to)
	}
	for _, delay := range delays {
		sys.running.Go(func() { sys.deliver(to, body, delay) })
	}
}

// deliver tries a tick once, and a task or push until it is acknowledged. While the function is
// down, a tick is lost and the others wait.
func (sys *System) deliver(to functions.Name, body []byte, delay time.Duration) {
	isTick := to == functions.Dispatch
	redelivery.Retry(sys.ctx, delay, func() (done bool) {
		p, up := sys.spawn(sys.ctx, to)
		for p == nil && !isTick {
			select {
			case <-up:
				p, up = sys.spawn(sys.ctx, to)
			case <-sys.ctx.Done():
				return true
			}
		}
		return p == nil || p.serve(body) || isTick
	})
}

func (p *Process) serve(body []byte) (acknowledged bool) {
	defer p.exit()
	request := &http.Request{Method: http.MethodPost, Body: io.NopCloser(bytes.NewReader(body))}
	response := httptest.NewRecorder()
	p.system.newHandler(p).ServeHTTP(response, request.WithContext(p.ctx))
	return response.Code < http.StatusMultipleChoices && !p.Crashed()
}
