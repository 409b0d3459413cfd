package lifecycle

import (
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Outlook tells a reader what the next claim will decide about waiting fires.
// Their rows say so only once a slot or a purge has reached them.
type Outlook struct{ c *Change }

// Foresee reads what decides the fate of those of a tenant's fires that wait,
// with one round trip per table.
func Foresee(r table.Reader, pool *store.Pool, tenant *store.Tenant, fires []*store.Fire) (Outlook, error) {
	c := Books{}.Begin(readOnly{store.Strict(r)}, pool.Name)
	c.pools.remember(name(pool.Name), pool)
	c.tenants.remember(name(tenant.Name), tenant)
	waiting := slices.DeleteFunc(slices.Clone(fires), func(f *store.Fire) bool { return f == nil || f.State != fire.Waiting })
	return Outlook{c}, c.loadOwners(waiting...)
}

// Void reports whether a fire was admitted for an instant that never came to be.
func (o Outlook) Void(f *store.Fire) bool { return o.c.setting(f).void(f) }

// Doom is why a waiting fire will never start, or "". A damaged row dooms
// nothing here, since it may be mended in time.
func (o Outlook) Doom(f *store.Fire) fire.Reason {
	if reason := o.c.setting(f).revocation(f); reason != fire.Unreadable {
		return reason
	}
	return ""
}

// Apply gives a waiting fire the state and reason that it will get: it ends if
// it is doomed, and otherwise waits for any pause of its trigger.
func (o Outlook) Apply(f *store.Fire) {
	if f.State != fire.Waiting {
		return
	}
	if reason := o.Doom(f); reason != "" {
		endAs(f, fire.Cancelled, reason)
	} else if o.c.setting(f).pausedFor(f) {
		f.Reason = fire.Paused
	}
}
