package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

var (
	// ErrNoPool says that a tick named a pool that does not exist.
	ErrNoPool = errors.New("no such pool")
	// ErrDeposed says that another dispatcher has taken the lease.
	ErrDeposed = errors.New("another dispatcher has taken the lease")
)

// Acquire begins a term that lasts until end, if the pool's lease has run out
// or still has the epoch of the caller's last term. Otherwise it returns how
// long to wait before asking again.
func (d *Dispatcher) Acquire(ctx context.Context, pool string, lastEpoch int64, end time.Time) (*Term, time.Duration, error) {
	var lease *store.Lease
	var taken time.Duration
	look := func(r table.Reader) (err error) {
		if lease, err = store.Leases.Get(r, pool); err != nil {
			return err
		}
		if lease == nil {
			lease = &store.Lease{Pool: pool}
		}
		if taken = lease.Until.Sub(d.Books.Now()); lease.Epoch == lastEpoch {
			taken = 0
		}
		return nil
	}
	// A standby looks in a snapshot, which takes no lock from the leader.
	err := d.Books.DB.View(ctx, look)
	if err == nil && taken <= 0 {
		err = d.Books.DB.Update(ctx, func(w table.Writer) error {
			if err := look(w); err != nil || taken > 0 {
				return err
			}
			if p, err := store.Pools.Get(w, pool); err != nil {
				return err
			} else if p == nil {
				return fmt.Errorf("%w: %q", ErrNoPool, pool)
			}
			lease.Epoch++
			lease.Until = d.leaseUntil(end)
			store.Leases.Put(w, lease)
			return nil
		})
	}
	if err != nil || taken > 0 {
		return nil, min(taken, d.Timing.Patrol), err
	}
	term, err := d.load(ctx, *lease, end)
	if err != nil {
		return nil, 0, err // a term that is half loaded must not run
	}
	return term, 0, nil
}

// leaseUntil never passes the term's end, so a standby knows when to take over
// and handover leaves no gap.
func (d *Dispatcher) leaseUntil(end time.Time) time.Time {
	return earlier(d.Books.Now().Add(d.Timing.Lease), end)
}

// fence is the check that every commit of a term makes.
func (t *Term) fence(w table.Writer) error {
	lease, err := store.Leases.Get(w, t.name)
	if err == nil && (lease == nil || lease.Epoch != t.lease.Epoch) {
		return ErrDeposed
	}
	return err
}

// resign lets a standby take over at once.
func (t *Term) resign(ctx context.Context) error {
	t.lease.Until = t.Books.Now()
	err := t.Books.DB.Update(ctx, func(w table.Writer) error {
		if err := t.fence(w); err != nil {
			return err
		}
		store.Leases.Replace(w, &t.lease)
		return nil
	})
	if errors.Is(err, ErrDeposed) {
		return nil
	}
	return err
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
