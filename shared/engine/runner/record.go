package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const (
	// linger is how long an outcome waits for others to share its commit.
	linger = 2 * time.Millisecond
	// announceAfter is how long events are held, to travel with later ones.
	announceAfter = time.Second
	// recordPatience is how long an outcome is offered to a store that is down.
	recordPatience = 5 * time.Minute
	// shutdownGrace is how long recording goes on after the request has ended.
	shutdownGrace = 2 * time.Second
)

// record commits outcomes until the last has come. All that arrive during one
// commit share the next, so a batch costs few commits and no slot waits for
// another's call.
func (r *run) record(request context.Context) (failures error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	defer cancel()
	defer context.AfterFunc(request, func() { time.AfterFunc(shutdownGrace, cancel) })()

	var background sync.WaitGroup
	defer background.Wait()
	var marks []*store.EventBatch
	var announceAt <-chan time.Time
	announce := func() {
		if batch := marks; len(batch) > 0 {
			background.Go(func() { r.Publish(ctx, batch) })
		}
		marks, announceAt = nil, nil
	}
	defer announce()

	// Claims are renewed apart, so that an outcome that will not commit cannot cost the others theirs.
	renewing, stopRenewing := context.WithCancel(ctx)
	defer stopRenewing()
	background.Go(func() {
		for tick := time.Tick(r.Lease / 3); ; {
			select {
			case <-tick:
				r.renew(renewing)
			case <-renewing.Done():
				return
			}
		}
	})
	for {
		select {
		case <-announceAt:
			announce()
		case first, ok := <-r.endings:
			if !ok {
				return failures
			}
			events, err := r.end(ctx, first)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("record outcomes: %w", err))
			} else if events != nil {
				if marks = append(marks, events); announceAt == nil {
					announceAt = time.After(announceAfter)
				}
			}
		}
	}
}

// end commits an ending and any that are waiting behind it.
func (r *run) end(ctx context.Context, first lifecycle.AttemptResult) (*store.EventBatch, error) {
	endings := r.gather(first)
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, e := range endings {
			delete(r.open, e.Slot)
		}
	}()
	return r.commit(ctx, recordPatience, func(tx *lifecycle.Tx) error {
		for len(r.endings) > 0 {
			endings = append(endings, <-r.endings)
		}
		_, err := tx.EndAttempts(endings)
		return err
	})
}

// gather waits a moment for the other open calls, which often end together.
func (r *run) gather(first lifecycle.AttemptResult) []lifecycle.AttemptResult {
	r.mu.Lock()
	open := len(r.open)
	r.mu.Unlock()
	endings := append(make([]lifecycle.AttemptResult, 0, open), first)
	patience := time.After(linger)
	for len(endings) < open {
		select {
		case e, ok := <-r.endings:
			if !ok {
				return endings
			}
			endings = append(endings, e)
		case <-patience:
			return endings
		}
	}
	return endings
}

// renew extends the claims of open attempts. A call whose slot has been swept
// is abandoned, since its fire may be running elsewhere.
func (r *run) renew(ctx context.Context) {
	r.mu.Lock()
	open := maps.Clone(r.open)
	r.mu.Unlock()
	if len(open) == 0 {
		return
	}
	var ended []store.SlotRef
	if _, err := r.commit(ctx, r.Lease/3, func(tx *lifecycle.Tx) (err error) {
		ended, err = tx.RenewClaims(slices.Collect(maps.Keys(open)), r.Lease)
		return err
	}); err != nil {
		if ctx.Err() == nil {
			slog.WarnContext(ctx, "claims not renewed", "pool", r.pool, "error", err)
		}
		return
	}
	for _, ref := range ended {
		open[ref]()
	}
}
