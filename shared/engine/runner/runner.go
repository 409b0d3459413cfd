// Package runner makes the attempts of one task: it claims each at its due time,
// calls the targets side by side, and records each outcome as soon as it is known.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/task"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// DefaultLease is how long the slot of a function that has died stays taken.
const DefaultLease = 30 * time.Second

// Caller calls targets.
type Caller interface {
	Do(ctx context.Context, call delivery.Call) delivery.Result
}

// Runner holds what making attempts needs.
type Runner struct {
	Store   lifecycle.Store
	Sealer  *seal.Sealer
	Caller  Caller
	Publish lifecycle.PublishEvents
	// APIURL is where workers reach the API with their callbacks.
	APIURL string
	// Lease is the length of a claim, which a long call renews.
	Lease time.Duration

	secrets secretCache
}

// run is one delivery of a task.
type run struct {
	*Runner
	pool     string
	claimant string
	endings  chan lifecycle.AttemptResult
	// work is all that may yet send an ending.
	work errgroup.Group

	mu sync.Mutex
	// open holds the attempts whose outcome is not yet committed, and the means
	// to abandon each one's call.
	open map[store.SlotRef]context.CancelFunc
}

// Run returns when every attempt that it claimed is recorded. An error is always
// Fairlane's own, never a target's. If ctx ends first, calls are abandoned and
// their outcomes recorded as lost.
func (r *Runner) Run(ctx context.Context, t task.Task) error {
	this := &run{
		Runner: r, pool: t.Pool, claimant: rand.Text(),
		endings: make(chan lifecycle.AttemptResult, len(t.Attempts)), open: map[store.SlotRef]context.CancelFunc{},
	}
	recorded := make(chan error, 1)
	go func() { recorded <- this.record(ctx) }()

	started := this.startAll(ctx, t.Attempts)
	err := errors.Join(started, this.work.Wait())
	close(this.endings)
	if failure := <-recorded; failure != nil {
		return failure
	}
	return err
}

// startAll claims attempts, which are in order of due time, as they fall due.
func (r *run) startAll(ctx context.Context, attempts []task.Attempt) error {
	for len(attempts) > 0 {
		if err := r.sleepUntil(ctx, attempts[0].Due); err != nil {
			return err
		}
		var due []store.SlotRef
		for now := r.Store.Now(); len(attempts) > 0 && !attempts[0].Due.After(now); {
			due, attempts = append(due, attempts[0].SlotRef), attempts[1:]
		}
		var claims lifecycle.ClaimResult
		if _, err := r.commit(ctx, r.Lease/3, func(tx *lifecycle.Tx) (err error) {
			claims, err = tx.Claim(due, r.claimant, r.Lease)
			return err
		}); err != nil {
			return fmt.Errorf("claim: %w", err)
		}
		r.start(ctx, claims.Started, r.call)
		for tenant, refs := range claims.Paced {
			r.work.Go(func() error { return r.startPaced(ctx, tenant, refs) })
		}
	}
	return nil
}

// start makes the calls of claimed attempts, side by side.
func (r *run) start(ctx context.Context, attempts []lifecycle.ClaimedAttempt, call func(context.Context, lifecycle.ClaimedAttempt) lifecycle.AttemptResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, attempt := range attempts {
		ctx, abandon := context.WithCancel(ctx)
		r.open[attempt.Slot.SlotRef] = abandon
		r.work.Go(func() error {
			defer abandon()
			r.endings <- call(ctx, attempt)
			return nil
		})
	}
}

// sleepUntil goes by the clock of the Books, which may be stepped meanwhile.
func (r *run) sleepUntil(ctx context.Context, at time.Time) error {
	for wait := at.Sub(r.Store.Now()); wait > 0; wait = at.Sub(r.Store.Now()) {
		if span.Sleep(ctx, wait) != nil {
			return ctx.Err()
		}
	}
	return nil
}

// commit tries a Change for up to patience. Every Change of a run may be repeated.
func (r *run) commit(ctx context.Context, patience time.Duration, apply func(*lifecycle.Tx) error) (*store.EventBatch, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 20*time.Millisecond, 2*time.Second
	var last error
	events, err := backoff.Retry(ctx, func() (events *store.EventBatch, err error) {
		if events, last = r.Store.UpdateShared(ctx, r.pool, apply); errors.Is(last, lifecycle.ErrPanic) {
			return nil, backoff.Permanent(last)
		}
		return events, last
	}, backoff.WithBackOff(pauses))
	if err != nil && last != nil {
		err = last // says more than the deadline that ended the tries
	}
	return events, err
}
