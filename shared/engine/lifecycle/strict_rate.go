package lifecycle

import (
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const (
	// MaxTransitTime is how long a request that has been sent may take to reach its target.
	MaxTransitTime = 40 * time.Millisecond
	// clockMargin allows for the clocks of two instances to differ. Times are also
	// rounded up to it, so that calls share entries of the rate window.
	clockMargin = 10 * time.Millisecond
)

// RatePermit is the right to send calls of a tenant with a strict rate, up to SendBy.
//
// A call counts against the rate from the commit that permits it until a second
// after it reached its target. So the target never sees too many in one second,
// however long the commit or the connection took. Until ConfirmPermit says when
// the call arrived, that is taken to be as late as the permit allows.
type RatePermit struct {
	id     int64
	SendBy time.Time
}

// NewRatePermit returns a permit that covers no calls yet.
func NewRatePermit(sendBy time.Time) RatePermit {
	return RatePermit{id: 1 + rand.Int64N(1<<53), SendBy: sendBy}
}

func countsUntil(arrived time.Time) time.Time {
	return arrived.Add(time.Second + 2*clockMargin - 1).Truncate(clockMargin)
}

func (tx *Tx) nextCallAllowedAt(t *store.Tenant) (time.Time, error) {
	window, err := tx.rateWindows.get(globalName(t.Name))
	if window == nil {
		return tx.Now, err
	}
	return window.FreeAt(int(t.Rate)+1, tx.Now), nil
}

// countCall adds a call to the window that nextCallAllowedAt read. The caller must store it.
func (tx *Tx) countCall(tenant string, permit RatePermit) *store.RateWindow {
	window := tx.rateWindows.cached(globalName(tenant))
	if window == nil {
		window = &store.RateWindow{Tenant: tenant}
		tx.rateWindows.remember(globalName(tenant), window)
	}
	window.Add(store.CountedCalls{Permit: permit.id, Count: 1, Until: countsUntil(permit.SendBy.Add(MaxTransitTime))}, tx.Now)
	return window
}

// PermitCall adds one call of an attempt that is already claimed to the permit.
// If the rate does not allow it yet, it returns when to ask again.
func (tx *Tx) PermitCall(tenant string, permit RatePermit) (retryAt time.Time, err error) {
	t, err := tx.tenants.get(globalName(tenant))
	if t == nil || !t.StrictRate {
		return time.Time{}, err
	}
	if freeAt, err := tx.nextCallAllowedAt(t); err != nil || freeAt.After(tx.Now) {
		return freeAt, err
	}
	store.RateWindows.Put(tx.W, tx.countCall(tenant, permit))
	return time.Time{}, nil
}

// ConfirmPermit records that a permit's calls had all reached their targets by a time.
func (tx *Tx) ConfirmPermit(tenant string, permit RatePermit, arrived time.Time) error {
	window, err := tx.rateWindows.get(globalName(tenant))
	if window != nil && window.Shorten(permit.id, countsUntil(arrived), tx.Now) {
		tx.rateWindows.put(globalName(tenant), window)
	}
	return err
}
