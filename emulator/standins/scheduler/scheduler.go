// Package scheduler stands in for the Cloud Scheduler jobs that tick dispatch. As in a deployment,
// each pool has three jobs that run every three minutes, a minute apart.
//
// So that nobody waits a minute locally, a pool's first job runs as soon as the pool is seen, and a
// failed tick is sent again after a second.
package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	tickDeadline = 170 * time.Second
	// pollInterval is how often the pools are listed.
	pollInterval = 250 * time.Millisecond
)

// Config says whom to tick and how often. URL and Pools are required.
type Config struct {
	// URL receives each tick, a POST of {"pool":"NAME"}.
	URL string
	// Pools lists the pools to tick. While it fails, the pools that it last listed are ticked.
	Pools func(ctx context.Context) ([]string, error)

	Jobs         int               // for each pool; 3 by default
	Period       time.Duration     // of each job; 3 min by default
	AfterFailure time.Duration     // until a failed tick is sent again; 1 s by default, negative for never
	Transport    http.RoundTripper // by default one with no proxy
	Logger       *slog.Logger      // slog.Default() by default
}

// StoredPools lists the names of the pools in db, for Config.Pools.
func StoredPools(ctx context.Context, db table.DB) (names []string, err error) {
	err = db.View(ctx, func(r table.Reader) error {
		pools, err := store.Pools.Scan(store.SkipDamaged(r), table.Range{})
		for _, p := range pools {
			names = append(names, p.Name)
		}
		return err
	})
	return names, err
}

// Server is a running stand-in. It only sends, so it has no host.
type Server struct {
	config  Config
	client  *http.Client
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start begins ticking.
func Start(config Config) *Server {
	config.Jobs = cmp.Or(config.Jobs, 3)
	config.Period = cmp.Or(config.Period, 3*time.Minute)
	config.AfterFailure = cmp.Or(config.AfterFailure, time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Transport == nil {
		config.Transport = &http.Transport{DisableKeepAlives: true}
	}

	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{config: config, client: &http.Client{Transport: config.Transport, Timeout: tickDeadline}, cancel: cancel}
	s.running.Go(func() { s.watchPools(ctx) })
	return s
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
		if span.Sleep(ctx, pollInterval) != nil {
			return
		}
	}
}

// reconcile stops the jobs of pools that are gone, and starts those of new ones.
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
	now, offset := time.Now(), s.config.Period/time.Duration(s.config.Jobs)
	for job := range s.config.Jobs {
		s.running.Go(func() { s.runJob(ctx, pool, job, now.Add(time.Duration(job)*offset)) })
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
