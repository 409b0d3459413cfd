package faults

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// endpoint answers each request after hold, and records its arrival.
type endpoint struct {
	status int
	hold   time.Duration
	start  time.Time

	mu    sync.Mutex
	ids   []int
	times []time.Duration
}

func (e *endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	id, _ := strconv.Atoi(r.URL.Path)
	e.mu.Lock()
	e.ids, e.times = append(e.ids, id), append(e.times, time.Since(e.start).Round(time.Millisecond))
	e.mu.Unlock()
	select {
	case <-time.After(e.hold):
		return &http.Response{StatusCode: e.status, Body: http.NoBody}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func start(t *testing.T, plan Plan, e *endpoint) *Sender {
	c := NewSender(plan)
	c.transport, e.start = e, time.Now()
	t.Cleanup(c.Stop)
	return c
}

func queue(perSecond float64, concurrency int) *Queue {
	return NewQueue(Limits{
		Rate: perSecond, Burst: 100, Concurrency: concurrency, MaxAttempts: 5, Backoff: Backoff{time.Second, 5 * time.Second},
		Acknowledges: func(status int) bool { return status == 200 },
	})
}

func send(t *testing.T, c *Sender, r *Queue, count int) {
	t.Helper()
	for id := range count {
		err := c.Send(r, Message{Timeout: time.Minute, Request: func(ctx context.Context, _ []int) (*http.Request, error) {
			return http.NewRequestWithContext(ctx, "POST", strconv.Itoa(id), nil)
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func seconds(stats ...int) (times []time.Duration) {
	for _, count := range stats {
		times = append(times, time.Duration(count)*time.Second)
	}
	return times
}

func TestRateAndBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &endpoint{status: 200}
		c := start(t, Plan{}, e)
		send(t, c, queue(500, 5000), 600)
		c.running.Wait()
		if e.times[99] != 0 || e.times[100] != 2*time.Millisecond || e.times[599] != time.Second {
			t.Errorf("deliveries 100, 101 and 600 came at %v, %v and %v", e.times[99], e.times[100], e.times[599])
		}
	})
}

func TestTimingOfTries(t *testing.T) {
	for name, c := range map[string]struct {
		endpoint *endpoint
		messages int
		want     []time.Duration
		stats    Stats
	}{
		"concurrency": {&endpoint{status: 200, hold: time.Second}, 5, seconds(0, 0, 1, 1, 2), Stats{Accepted: 5, Delivered: 5}},
		"backoff":     {&endpoint{status: 404}, 1, seconds(0, 1, 3, 7, 12), Stats{Accepted: 1, Failed: 5, Abandoned: 1}},
		"deadline":    {&endpoint{status: 200, hold: time.Hour}, 1, seconds(0, 61, 123, 187, 252), Stats{Accepted: 1, Failed: 5, Abandoned: 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			sender := start(t, Plan{}, c.endpoint)
			send(t, sender, queue(0, 2), c.messages)
			sender.running.Wait()
			if !slices.Equal(c.endpoint.times, c.want) || sender.Stats() != c.stats {
				t.Errorf("%s: tried at %v with %+v", name, c.endpoint.times, sender.Stats())
			}
		})
	}
}

func TestFaultsFollowThePlanAndItsSeed(t *testing.T) {
	run := func(seed uint64) (ids []int) {
		synctest.Test(t, func(t *testing.T) {
			e := &endpoint{status: 200}
			c := start(t, Plan{Drop: 1}, e)
			c.SetFaults(Plan{Duplicate: 0.5, Drop: 0.2, MinDelay: time.Second, MaxDelay: time.Minute, Seed: seed})
			send(t, c, queue(0, 10), 1000)
			c.running.Wait()
			n := c.Stats()
			if n.Dropped < 150 || n.Dropped > 250 || n.Duplicated < 340 || n.Duplicated > 460 || int64(len(e.ids)) != 1000-n.Dropped+n.Duplicated {
				t.Errorf("%d arrived with %+v", len(e.ids), n)
			}
			if slices.IsSorted(e.ids) || slices.Min(e.times) < time.Second || slices.Max(e.times) > time.Minute {
				t.Errorf("arrived in order, or outside the delays: %v to %v", slices.Min(e.times), slices.Max(e.times))
			}
			ids = e.ids
		})
		return ids
	}
	if first := run(1); !slices.Equal(first, run(1)) || slices.Equal(first, run(2)) {
		t.Error("the seed does not decide the faults")
	}
}

func TestBacklogIsBoundedAndStopIsPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &endpoint{status: 200, hold: time.Hour}
		c, r := start(t, Plan{}, e), queue(0, 1)
		send(t, c, r, 3)
		synctest.Wait()
		if err := c.Send(r, Message{Size: maxPendingBytes, NotBefore: time.Now().Add(time.Hour)}); err != nil {
			t.Fatal(err)
		}
		for _, tooMuch := range [][]Message{{{Size: 1}}, make([]Message, maxPending)} {
			if err := c.Send(r, tooMuch...); status.Code(err) != codes.ResourceExhausted {
				t.Errorf("got %v for a full backlog", err)
			}
		}
		c.Stop()
		if err := c.Send(r, Message{}); time.Since(e.start) != 0 || c.Stats().Pending != 0 || status.Code(err) != codes.Unavailable {
			t.Errorf("stopped after %v with %+v, then got %v", time.Since(e.start), c.Stats(), err)
		}
	})
}
