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

func start(t *testing.T, plan Plan, e *endpoint) *Courier {
	c := NewCourier(plan)
	c.transport, e.start = e, time.Now()
	t.Cleanup(c.Stop)
	return c
}

func route(perSecond float64, concurrency int) *Route {
	return NewRoute(Limits{
		Rate: perSecond, Burst: 100, Concurrency: concurrency, MaxAttempts: 5, MinBackoff: time.Second, MaxBackoff: 5 * time.Second,
		Acknowledges: func(status int) bool { return status == 200 },
	})
}

func send(t *testing.T, c *Courier, r *Route, count int) {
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

func seconds(counts ...int) (times []time.Duration) {
	for _, count := range counts {
		times = append(times, time.Duration(count)*time.Second)
	}
	return times
}

func TestRateAndBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &endpoint{status: 200}
		c := start(t, Plan{}, e)
		send(t, c, route(500, 5000), 600)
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
		counts   Counts
	}{
		"concurrency": {&endpoint{status: 200, hold: time.Second}, 5, seconds(0, 0, 1, 1, 2), Counts{Accepted: 5, Delivered: 5}},
		"backoff":     {&endpoint{status: 404}, 1, seconds(0, 1, 3, 7, 12), Counts{Accepted: 1, Failed: 5, Abandoned: 1}},
		"deadline":    {&endpoint{status: 200, hold: time.Hour}, 1, seconds(0, 61, 123, 187, 252), Counts{Accepted: 1, Failed: 5, Abandoned: 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			courier := start(t, Plan{}, c.endpoint)
			send(t, courier, route(0, 2), c.messages)
			courier.running.Wait()
			if !slices.Equal(c.endpoint.times, c.want) || courier.Counts() != c.counts {
				t.Errorf("%s: tried at %v with %+v", name, c.endpoint.times, courier.Counts())
			}
		})
	}
}

func TestFaultsFollowThePlanAndItsSeed(t *testing.T) {
	run := func(seed uint64) (ids []int) {
		synctest.Test(t, func(t *testing.T) {
			e := &endpoint{status: 200}
			c := start(t, Plan{Drop: 1}, e)
			c.SetPlan(Plan{Duplicate: 0.5, Drop: 0.2, MinDelay: time.Second, MaxDelay: time.Minute, Seed: seed})
			send(t, c, route(0, 10), 1000)
			c.running.Wait()
			n := c.Counts()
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
		c, r := start(t, Plan{}, e), route(0, 1)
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
		if err := c.Send(r, Message{}); time.Since(e.start) != 0 || c.Counts().Pending != 0 || status.Code(err) != codes.Unavailable {
			t.Errorf("stopped after %v with %+v, then got %v", time.Since(e.start), c.Counts(), err)
		}
	})
}
