package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

var (
	// ErrNoPool says that a tick named a pool that does not exist.
	ErrNoPool = errors.New("no such pool")
	// ErrDeposed says that another dispatcher has taken the lease.
	ErrDeposed = errors.New("another dispatcher has taken the lease")
)

// Acquire begins a term that lasts until end, if the pool's lease has run out
// or still has the epoch of the caller's last term. Otherwise it returns how
// long to wait before asking again. The term must be loaded before its first round.
func (d *Dispatcher) Acquire(ctx context.Context, pool string, lastEpoch int64, end time.Time) (*Term, time.Duration, error) {
	var lease *store.Lease
	var taken time.Duration
	look := func(r table.Reader) (err error) {
		if lease, err = store.Leases.Get(r, pool); err != nil {
			return err
		}
		if lease == nil {
			lease = &store.Lease{Pool: pool, RoundAt: d.Store.Now()}
		}
		if taken = lease.Until.Sub(d.Store.Now()); lease.Epoch == lastEpoch {
			taken = 0
		}
		return nil
	}
	began := time.Now()
	// A standby looks in a snapshot, which takes no lock from the leader.
	err := d.Store.DB.View(ctx, look)
	if err == nil && taken <= 0 {
		err = d.Store.DB.Update(ctx, func(w table.Writer) error {
			if err := look(w); err != nil || taken > 0 {
				return err
			}
			if p, err := store.Pools.Get(w, pool); err != nil {
				return err
			} else if p == nil {
				return fmt.Errorf("%w: %q", ErrNoPool, pool)
			}
			if now := d.Store.Now(); now.Sub(lease.Until) > d.Timing.Lease {
				lease.ResumedAt = now
			}
			lease.Epoch++
			lease.Until = d.leaseUntil(d.Store.Now().Sub(lease.RoundAt)/2, end)
			store.Leases.Put(w, lease)
			return nil
		})
	}
	if err != nil || taken > 0 {
		return nil, min(taken, d.Timing.BackgroundPoll), err
	}
	return &Term{
		Dispatcher: d, name: pool, end: end, lease: *lease, renewed: d.Store.Now(), slowest: time.Since(began),
		members: map[string]*member{}, thirsty: map[*line]struct{}{}, unsettled: map[*line]struct{}{},
		lettersPerShard: fullBounds.lettersPerShard, unpickedSince: lease.StuckSince,
	}, 0, nil
}

const (
	// maxLeaseStretch bounds a lease on a slow store, as a multiple of Timing.Lease.
	maxLeaseStretch = 5
	// slownessFades is how many times its own length a slow round is remembered for.
	slownessFades = 10
)

// leaseUntil leaves time for a few steps that take as long as slowest. Otherwise
// a slow store would have dispatchers depose each other for ever. It never passes
// the term's end, so a standby knows when to take over and handover leaves no gap.
func (d *Dispatcher) leaseUntil(slowest time.Duration, end time.Time) time.Time {
	length := max(3*min(slowest, maxLeaseStretch*d.Timing.Lease/3), d.Timing.Lease)
	return span.Earlier(d.Store.Now().Add(length), end)
}

// renewing keeps the lease while work runs. It is for the start of a term, which
// has no rounds yet to renew it or to show how slow the store is.
func (t *Term) renewing(ctx context.Context, work func() error) error {
	waiting, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	var deposed error
	idleSince := t.lease.RoundAt
	renewer.Go(func() {
		for deposed == nil {
			if span.Sleep(waiting, t.renewed.Add(t.Timing.Lease/4).Sub(t.Store.Now())) != nil {
				return
			}
			t.renewed = t.Store.Now()
			// Any other failure is left to the next try.
			if err := t.setLeaseEnd(ctx, t.leaseUntil(t.renewed.Sub(idleSince)/2, t.end)); errors.Is(err, ErrDeposed) {
				deposed = err
			}
		}
	})
	err := func() error {
		defer renewer.Wait()
		defer stop()
		return work()
	}()
	return cmp.Or(err, deposed)
}

// checkEpoch is the check that every commit of a term makes. It returns the stored lease.
func (t *Term) checkEpoch(w table.Writer) (*store.Lease, error) {
	lease, err := store.Leases.Get(w, t.name)
	if err == nil && (lease == nil || lease.Epoch != t.lease.Epoch) {
		return nil, ErrDeposed
	}
	return lease, err
}

func (t *Term) setLeaseEnd(ctx context.Context, until time.Time) error {
	return t.Store.DB.Update(ctx, func(w table.Writer) error {
		lease, err := t.checkEpoch(w)
		if err == nil {
			lease.Until = until
			store.Leases.Replace(w, lease)
		}
		return err
	})
}

// resign lets a standby take over at once.
func (t *Term) resign(ctx context.Context) error {
	if err := t.setLeaseEnd(ctx, t.Store.Now()); !errors.Is(err, ErrDeposed) {
		return err
	}
	return nil
}
