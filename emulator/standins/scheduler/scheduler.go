// Package scheduler stands in for the Cloud Scheduler jobs that tick dispatch:
// for each pool, a few jobs on one period with staggered starts.
//
// So that nobody waits a minute locally, a pool's first job runs as soon as the
// pool is seen, and a failed tick is sent again after a second.
package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Config says whom to tick and how often. Zero fields take the defaults shown.
type Config struct {
	// URL receives each tick, a POST of {"pool":"NAME"}.
	URL string
	// Pools lists the pools to tick. While it fails, the last list stands.
	Pools func(ctx context.Context) ([]string, error)

	Jobs         int               // for each pool: 3
	Period       time.Duration     // of each job: 3 min
	Offset       time.Duration     // from one job to the next: Period / Jobs
	Deadline     time.Duration     // of a tick: 170 s
	PollInterval time.Duration     // of Pools: 250 ms
	AfterFailure time.Duration     // until a failed tick is sent again: 1 s; negative for never, as deployed
	Transport    http.RoundTripper // one of its own, with no proxy
	Logger       *slog.Logger      // slog.Default()
}

// Server is a running stand-in. It only sends, so it has no host.
type Server struct {
	config  Config
	client  *http.Client
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start begins ticking.
func Start(config Config) (*Server, error) {
	if config.URL == "" || config.Pools == nil {
		return nil, errors.New("the scheduler stand-in needs URL and Pools")
	}
	config.Jobs = cmp.Or(config.Jobs, 3)
	config.Period = cmp.Or(config.Period, 3*time.Minute)
	config.Offset = cmp.Or(config.Offset, config.Period/time.Duration(config.Jobs))
	config.Deadline = cmp.Or(config.Deadline, 170*time.Second)
	config.PollInterval = cmp.Or(config.PollInterval, 250*time.Millisecond)
	config.AfterFailure = cmp.Or(config.AfterFailure, time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Jobs < 0 || min(config.Period, config.Offset, config.Deadline, config.PollInterval) < 0 {
		return nil, errors.New("the scheduler stand-in's Jobs, Period, Offset, Deadline and PollInterval cannot be negative")
	}
	if config.Transport == nil {
		config.Transport = &http.Transport{DisableKeepAlives: true}
	}

	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{config: config, client: &http.Client{Transport: config.Transport, Timeout: config.Deadline}, cancel: cancel}
	s.running.Go(func() { s.watchPools(ctx) })
	return s, nil
}

// Stop cancels the open ticks and returns when their requests have ended.
func (s *Server) Stop() {
	s.cancel()
	s.running.Wait()
}

func (s *Server) watchPools(ctx context.Context) {
	ticking := map[string]context.CancelFunc{}
	for failing := false; ; {
		pools, err := s.config.Pools(ctx)
		if err == nil {
			s.reconcile(ctx, ticking, pools)
		} else if !failing && ctx.Err() == nil {
			s.config.Logger.WarnContext(ctx, "listing pools to tick failed", "error", err)
		}
		failing = err != nil
		if span.Sleep(ctx, s.config.PollInterval) != nil {
			return
		}
	}
}

func (s *Server) reconcile(ctx context.Context, ticking map[string]context.CancelFunc, pools []string) {
	for pool, cancel := range ticking {
		if !slices.Contains(pools, pool) {
			cancel()
			delete(ticking, pool)
		}
	}
	for _, pool := range pools {
		if ticking[pool] == nil {
			ticking[pool] = s.startJobs(ctx, pool)
		}
	}
}

func (s *Server) startJobs(ctx context.Context, pool string) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	now := time.Now()
	for job := range s.config.Jobs {
		s.running.Go(func() { s.runJob(ctx, pool, job, now.Add(time.Duration(job)*s.config.Offset)) })
	}
	return cancel
}

// runJob never overlaps itself: a run that falls due during a tick is skipped.
func (s *Server) runJob(ctx context.Context, pool string, job int, first time.Time) {
	for next, failing := first, false; span.Sleep(ctx, time.Until(next)) == nil; {
		err := s.tick(ctx, pool, job, next)
		if err != nil && !failing && ctx.Err() == nil {
			s.config.Logger.WarnContext(ctx, "tick failed", "pool", pool, "error", err)
		}
		failing = err != nil
		if failing && s.config.AfterFailure > 0 {
			next = time.Now().Add(s.config.AfterFailure)
		} else {
			next = first.Add(time.Since(first).Truncate(s.config.Period) + s.config.Period)
		}
	}
}

func (s *Server) tick(ctx context.Context, pool string, job int, scheduled time.Time) error {
	body, err := json.Marshal(map[string]string{"pool": pool})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Google-Cloud-Scheduler")
	req.Header.Set("X-Cloudscheduler", "true")
	req.Header.Set("X-Cloudscheduler-Jobname", fmt.Sprintf("tick-%s-%d", pool, job))
	req.Header.Set("X-Cloudscheduler-Scheduletime", scheduled.UTC().Format(time.RFC3339))
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("dispatch answered %d", resp.StatusCode)
	}
	_, err = io.Copy(io.Discard, resp.Body) // the tick lasts until the body ends
	return err
}
