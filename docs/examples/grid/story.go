package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/client/receiver"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	pool    = "grid"
	workers = 40
	// shared is what busy tenants get. The pool's headroom keeps the rest for quiet ones.
	shared = 36

	big, small, rival = "grid-big", "grid-small", "grid-rival"
)

type story struct {
	api     *client.Client
	grid    *grid
	gridURL string
	began   time.Time
	batches map[string]string // by tenant
}

// tell sets up a pool, its tenants and the grid, and plays each scene.
func tell(ctx context.Context, api *client.Client) (err error) {
	s := &story{api: api, grid: &grid{workers: map[*worker]*receiver.Call{}}, batches: map[string]string{}}
	if err := s.register(ctx); err != nil {
		return err
	}
	// The workers outlast an interrupt, so that they can give their slots back.
	open, closeGrid := context.WithCancel(context.WithoutCancel(ctx))
	defer s.grid.running.Wait()
	defer closeGrid()
	for range workers {
		if err := s.grid.keepWorker(open); err != nil {
			return err
		}
	}
	server := httptest.NewServer(s.grid)
	defer server.Close()
	s.gridURL, s.began = server.URL, time.Now()

	defer func() { err = errors.Join(err, s.cancelTheRest(open)) }()
	for _, scene := range []func(context.Context) error{s.flood, s.threeMore, s.killAWorker, s.competition, s.newWeight} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) register(ctx context.Context) error {
	if _, err := s.api.PutPool(ctx, pool, wire.PoolSpec{Slots: workers}); err != nil {
		return err
	}
	for _, tenant := range []string{big, small, rival} {
		if _, err := s.api.PutTenant(ctx, tenant, wire.TenantSpec{Pool: pool, Quotas: wire.Quotas{Rate: 1000}}); err != nil {
			return err
		}
		signing, err := s.api.RotateSigningSecret(ctx, tenant)
		if err != nil {
			return err
		}
		s.grid.secrets = append(s.grid.secrets, signing.Secret)
	}
	return nil
}

func (s *story) flood(ctx context.Context) error {
	if err := s.submit(ctx, big, 500, 2, 40); err != nil {
		return err
	}
	return s.awaitSplit(ctx, shared, 0)
}

func (s *story) threeMore(ctx context.Context) error {
	if err := s.submit(ctx, small, 3, 20, 20); err != nil {
		return err
	}
	submitted := time.Now()
	if err := await(ctx, "the three to start", func() (bool, error) { return len(s.grid.busy(small)) == 3, nil }); err != nil {
		return err
	}
	took := time.Since(submitted).Round(time.Millisecond)
	status, err := s.api.TenantStatus(ctx, big)
	if err == nil {
		s.say("all 3 started within %s, while %s has %d waiting", took, big, status.Waiting)
	}
	return err
}

func (s *story) killAWorker(ctx context.Context) error {
	for w, call := range s.grid.busy(small) {
		s.say("killing process %d, which is on a report of %s", w.process.Pid, small)
		if err := w.process.Kill(); err != nil {
			return err
		}
		var f wire.Fire
		err := await(ctx, "the report to run again", func() (_ bool, err error) {
			f, err = s.api.Fire(ctx, small, call.Key)
			return f.State.Finished(), err
		})
		for _, a := range f.Attempts {
			s.say("its attempt %d held a slot for %s: %s %s", a.Number, a.Ended.Sub(a.Started).Round(time.Millisecond), a.Outcome, a.Error)
		}
		return err
	}
	return errors.New("the reports ended before a worker could be killed: raise -minute")
}

func (s *story) competition(ctx context.Context) error {
	if err := s.submit(ctx, rival, 300, 2, 40); err != nil {
		return err
	}
	return s.awaitSplit(ctx, shared/2, shared/2)
}

func (s *story) newWeight(ctx context.Context) error {
	s.say("raising the weight of %s to 3", big)
	if _, err := s.api.PatchTenant(ctx, big, json.RawMessage(`{"weight": 3}`), client.Because("bought a larger plan")); err != nil {
		return err
	}
	return s.awaitSplit(ctx, shared*3/4, shared/4)
}

// cancelTheRest drops the waiting reports. Running ones hear of it at their next heartbeat.
func (s *story) cancelTheRest(ctx context.Context) error {
	s.say("cancelling the rest")
	for tenant, id := range s.batches {
		if tenant == small {
			continue
		}
		if _, err := s.api.CancelBatch(ctx, tenant, id); err != nil {
			return err
		}
	}
	for tenant, id := range s.batches {
		var b wire.Batch
		if err := await(ctx, "the workers to stop", func() (_ bool, err error) {
			b, err = s.api.Batch(ctx, tenant, id)
			return b.Remaining == 0, err
		}); err != nil {
			return err
		}
		s.say("%s: %d succeeded, %d failed, %d cancelled", tenant, b.Succeeded, b.Failed, b.Cancelled+b.Dropped)
	}
	s.say("the grid was never asked for more than %d at once", s.grid.mostAtOnce())
	return nil
}

// submit sends a tenant's reports, each of between shortest and longest minutes.
func (s *story) submit(ctx context.Context, tenant string, count, shortest, longest int) error {
	s.say("%s submits %d reports", tenant, count)
	request := wire.JobsRequest{Defaults: wire.JobSettings{Work: fire.Work{
		Completion: &fire.Completion{Heartbeat: span.Duration(*heartbeat)},
		Retry:      fire.RetryPolicy{MinBackoff: span.Duration(*minute)},
	}}}
	for range count {
		body, err := json.Marshal(report{Takes: *minute * time.Duration(shortest+rand.N(longest-shortest+1))})
		if err != nil {
			return err
		}
		call := &target.Target{HTTP: &target.HTTP{URL: s.gridURL, Body: string(body)}}
		request.Jobs = append(request.Jobs, wire.JobSpec{JobSettings: wire.JobSettings{Target: call}})
	}
	submission, err := s.api.SubmitJobs(ctx, tenant, request)
	if err == nil {
		s.batches[tenant] = submission.Batch
	}
	return err
}

// awaitSplit waits until the workers are divided as given. It allows one either
// way, since at any moment some slot is changing hands.
func (s *story) awaitSplit(ctx context.Context, wantBig, wantRival int) error {
	near := func(got, want int) bool { return want-1 <= got && got <= want+1 }
	return await(ctx, fmt.Sprintf("a split of %d to %d", wantBig, wantRival), func() (bool, error) {
		gotBig, gotRival := len(s.grid.busy(big)), len(s.grid.busy(rival))
		if !near(gotBig, wantBig) || !near(gotRival, wantRival) {
			return false, nil
		}
		s.say("workers: %d for %s, %d for %s", gotBig, big, gotRival, rival)
		return true, nil
	})
}

func (s *story) say(format string, args ...any) {
	fmt.Printf("%5.1fs  %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
}

func await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+*heartbeat+100**minute)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
}
