package lifecycle

import (
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Forecast tells a reader what the next claim will decide about waiting fires.
// Their rows say so only once a slot or a purge has reached them.
type Forecast struct{ c *Tx }

// ReadForecast reads what decides the fate of those of a tenant's fires that wait,
// with one round trip per table.
func ReadForecast(r table.Reader, pool *store.Pool, tenant *store.Tenant, fires []*store.Fire) (Forecast, error) {
	tx := Store{}.Begin(readOnly{store.Strict(r)}, pool.Name)
	tx.pools.remember(name(pool.Name), pool)
	tx.tenants.remember(name(tenant.Name), tenant)
	waiting := slices.DeleteFunc(slices.Clone(fires), func(f *store.Fire) bool { return f == nil || f.State != fire.Waiting })
	return Forecast{tx}, tx.loadOwners(waiting...)
}

// InstantRemoved reports whether a fire was admitted for an instant that never came to be.
func (o Forecast) InstantRemoved(f *store.Fire) bool { return o.c.fireContext(f).void(f) }

// CancelReason is why a waiting fire will never start, or "". A damaged row dooms
// nothing here, since it may be mended in time.
func (o Forecast) CancelReason(f *store.Fire) fire.Reason {
	if reason := o.c.fireContext(f).revocation(f); reason != fire.Unreadable {
		return reason
	}
	return ""
}

// Apply gives a waiting fire the state and reason that it will get: it ends if
// it is doomed, and otherwise waits for any pause of its trigger.
func (o Forecast) Apply(f *store.Fire) {
	if f.State != fire.Waiting {
		return
	}
	if reason := o.CancelReason(f); reason != "" {
		endAs(f, fire.Cancelled, reason)
	} else if o.c.fireContext(f).pausedFor(f) {
		f.Reason = fire.Paused
	}
}
