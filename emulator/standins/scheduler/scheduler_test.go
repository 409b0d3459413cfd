package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/scheduler"
)

// dispatch holds each tick for a while, and refuses those that come before up.
type dispatch struct {
	start    time.Time
	hold, up time.Duration

	mu    sync.Mutex
	ticks []string
}

func (d *dispatch) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	d.mu.Lock()
	d.ticks = append(d.ticks, fmt.Sprint(time.Since(d.start), " ", string(body)))
	d.mu.Unlock()
	if time.Since(d.start) < d.up {
		return &http.Response{StatusCode: 503, Body: http.NoBody}, nil
	}
	select {
	case <-time.After(d.hold):
		return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}

func ticks(pool string, times ...string) []string {
	for i := range times {
		times[i] += ` {"pool":"` + pool + `"}`
	}
	return times
}

func TestTicks(t *testing.T) {
	for name, c := range map[string]struct {
		config   scheduler.Config
		pools    func(elapsed time.Duration) ([]string, error)
		hold, up time.Duration
		want     []string
	}{
		"three staggered jobs": {hold: 150 * time.Second, want: ticks("a", "0s", "1m0s", "2m0s", "3m0s", "4m0s")},
		"no job overlaps itself": {
			config: scheduler.Config{Jobs: 1, Period: time.Minute}, hold: 90 * time.Second, want: ticks("a", "0s", "2m0s", "4m0s"),
		},
		"again after a failure": {
			config: scheduler.Config{Jobs: 1}, up: 2 * time.Second, want: ticks("a", "0s", "1s", "2s", "3m0s"),
		},
		"no retries, as deployed": {
			config: scheduler.Config{Jobs: 1, AfterFailure: -1}, up: time.Hour, want: ticks("a", "0s", "3m0s"),
		},
		"a hung tick meets its deadline": {config: scheduler.Config{Jobs: 1}, hold: time.Hour, want: ticks("a", "0s", "2m51s")},
		"pools come and go, and outlast a failed listing": {
			pools: func(elapsed time.Duration) ([]string, error) {
				switch {
				case elapsed < 70*time.Second+time.Millisecond:
					return []string{"a"}, nil
				case elapsed < 80*time.Second:
					return []string{"b"}, nil
				default:
					return nil, errors.New("the store is down")
				}
			},
			want: slices.Concat(ticks("a", "0s", "1m0s"), ticks("b", "1m10.25s", "2m10.25s", "3m10.25s", "4m10.25s")),
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const length = 270 * time.Second
				d := &dispatch{start: time.Now(), hold: c.hold, up: c.up}
				c.config.URL, c.config.Transport, c.config.Logger = "http://dispatch.test", d, slog.New(slog.DiscardHandler)
				c.config.Pools = func(context.Context) ([]string, error) {
					if c.pools == nil {
						return []string{"a"}, nil
					}
					return c.pools(time.Since(d.start))
				}
				server := scheduler.Start(c.config)
				time.Sleep(length)
				server.Stop()
				if diff := cmp.Diff(c.want, d.ticks); diff != "" || time.Since(d.start) != length {
					t.Errorf("stopped after %v\n%s", time.Since(d.start), diff)
				}
			})
		})
	}
}
