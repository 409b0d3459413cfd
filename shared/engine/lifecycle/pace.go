package lifecycle

import (
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const (
	// MaxTransitTime is how long a request that has been sent may take to reach its target.
	MaxTransitTime = 40 * time.Millisecond
	// paceMargin allows for the clocks of two instances. Times are also rounded up
	// to it, so that calls share entries.
	paceMargin = 10 * time.Millisecond
)

// RatePermit is the right to send calls of a tenant with a strict rate, up to SendBy.
//
// A call counts against the rate from the commit that permits it until a second
// after it reached its target. So no second there holds too many, however long
// the commit or the connection took. Until Settle says when that was, it is
// taken to be as late as the permit allows.
type RatePermit struct {
	id     int64
	SendBy time.Time
}

// NewRatePermit returns a permit that covers no calls yet.
func NewRatePermit(sendBy time.Time) RatePermit {
	return RatePermit{id: 1 + rand.Int64N(1<<53), SendBy: sendBy}
}

func countsUntil(arrived time.Time) time.Time {
	return arrived.Add(time.Second + 2*paceMargin - 1).Truncate(paceMargin)
}

// paceFreeAt returns when the tenant's rate allows another call.
func (tx *Tx) paceFreeAt(t *store.Tenant) (time.Time, error) {
	pace, err := tx.paces.get(name(t.Name))
	if pace == nil {
		return tx.Now, err
	}
	return pace.FreeAt(int(t.Rate)+1, tx.Now), nil
}

// countCall adds a call to the row that paceFreeAt read, which the caller must store.
func (tx *Tx) countCall(tenant string, permit RatePermit) *store.RateWindow {
	pace := tx.paces.known[name(tenant)]
	if pace == nil {
		pace = &store.RateWindow{Tenant: tenant}
		tx.paces.remember(name(tenant), pace)
	}
	pace.Add(store.CountedCalls{Permit: permit.id, Count: 1, Until: countsUntil(permit.SendBy.Add(MaxTransitTime))}, tx.Now)
	return pace
}

// PermitCall adds one call of an attempt that is already claimed to the permit.
// If the rate does not allow it yet, it returns when to ask again.
func (tx *Tx) PermitCall(tenant string, permit RatePermit) (retryAt time.Time, err error) {
	t, err := tx.tenants.get(name(tenant))
	if t == nil || !t.StrictRate {
		return time.Time{}, err
	}
	if freeAt, err := tx.paceFreeAt(t); err != nil || freeAt.After(tx.Now) {
		return freeAt, err
	}
	store.RateWindows.Put(tx.W, tx.countCall(tenant, permit))
	return time.Time{}, nil
}

// ConfirmPermit records that a permit's calls had all reached their targets by a time.
func (tx *Tx) ConfirmPermit(tenant string, permit RatePermit, arrived time.Time) error {
	pace, err := tx.paces.get(name(tenant))
	if pace != nil && pace.Shorten(permit.id, countsUntil(arrived), tx.Now) {
		tx.paces.put(name(tenant), pace)
	}
	return err
}
