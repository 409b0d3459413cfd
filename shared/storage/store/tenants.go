package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// DefaultPool names the pool that exists from the start.
const DefaultPool = "default"

// Pool is shared capacity.
type Pool struct {
	Name      string
	Slots     int
	Headroom  float64
	Suspended bool
	// DiscardedThrough cancels all waiting work that was asked for up to this time.
	DiscardedThrough time.Time `table:"column=Discarded"`
}

// Pools is keyed by name.
var Pools = table.Define[Pool]("Pools", 1)

// NewPool returns a pool with the default limits.
func NewPool(name string) *Pool { return Pool{Name: name}.WithSpec(wire.PoolSpec{}) }

// WithSpec returns a copy of p with these settings, and defaults for those left out.
func (p Pool) WithSpec(spec wire.PoolSpec) *Pool {
	spec = spec.WithDefaults()
	p.Slots, p.Headroom = spec.Slots, *spec.Headroom
	return &p
}

// Tenant is a customer's configuration.
type Tenant struct {
	Name string
	Pool string
	// DispatchPool is the pool whose dispatcher holds the tenant, and so the inbox to
	// write to. After a change of Pool, that dispatcher hands the tenant over.
	DispatchPool string `table:"column=DispatchPool"`
	Weight       float64
	StrictRate   bool

	MaxTriggers int
	Rate        float64
	MaxInFlight int
	MaxBackfill int
	MaxWaiting  int

	Grants target.Grants
	// Secret signs calls. OldSecret signs too, until OldSecretUntil. Both are
	// sealed under SecretContext.
	Secret         []byte
	OldSecret      []byte
	OldSecretUntil time.Time

	Suspended bool
	// DiscardedThrough cancels all waiting work that was asked for up to this time.
	DiscardedThrough time.Time `table:"column=Discarded"`
	// BacklogDiscardedThrough does the same for catch-up alone.
	BacklogDiscardedThrough time.Time `table:"column=BacklogDiscarded"`
	// Deleting is set while the tenant's rows are being erased.
	Deleting bool
	Created  time.Time

	// Members maps the emails of Google identities to roles. Memberships mirrors it.
	Members map[string]wire.Role
	// MaxLater is the quota of jobs whose time has not come.
	MaxLater int
	// RunningCancelledThrough cancels every attempt that began up to this time.
	RunningCancelledThrough time.Time `table:"column=RunningCancelled"`
}

// Tenants is keyed by name.
var Tenants = table.Define[Tenant]("Tenants", 1)

// NewTenant returns a tenant with the default weight and quotas.
func NewTenant(name, pool string, now time.Time) *Tenant {
	return Tenant{Name: name, DispatchPool: pool, Created: now}.WithSpec(wire.TenantSpec{Pool: pool})
}

// WithSpec returns a copy of t with these settings, and defaults for those left out.
func (t Tenant) WithSpec(spec wire.TenantSpec) *Tenant {
	spec = spec.WithDefaults()
	q := spec.Quotas
	t.Pool, t.Weight, t.StrictRate, t.Grants, t.Members = spec.Pool, spec.Weight, spec.StrictRate, spec.Grants, nil
	t.MaxTriggers, t.Rate, t.MaxInFlight, t.MaxBackfill, t.MaxWaiting, t.MaxLater = q.Triggers, q.Rate, q.InFlight, q.Backfill, q.Waiting, q.Later
	if len(spec.Members) > 0 {
		t.Members = spec.Members
	}
	return &t
}

// Spec returns the tenant's settings.
func (t *Tenant) Spec() wire.TenantSpec {
	return wire.TenantSpec{
		Pool: t.Pool, Weight: t.Weight, StrictRate: t.StrictRate, Grants: t.Grants, Members: t.Members,
		Quotas: wire.Quotas{
			Triggers: t.MaxTriggers, Rate: t.Rate, InFlight: t.MaxInFlight, Backfill: t.MaxBackfill, Waiting: t.MaxWaiting, Later: t.MaxLater,
		},
	}
}

// Leaving reports whether the tenant's dispatcher is to let go of it.
func (t *Tenant) Leaving() bool { return t.Deleting || t.Pool != t.DispatchPool }

// Secrets returns the sealed secrets that sign a call made at now.
func (t *Tenant) Secrets(now time.Time) [][]byte {
	var secrets [][]byte
	if len(t.Secret) > 0 {
		secrets = append(secrets, t.Secret)
	}
	if len(t.OldSecret) > 0 && now.Before(t.OldSecretUntil) {
		secrets = append(secrets, t.OldSecret)
	}
	return secrets
}

// SecretContext binds a sealed signing secret to its tenant.
func (t *Tenant) SecretContext() string { return "signing/" + t.Name }

// QuotaCount counts what the API must check against a tenant's quotas.
type QuotaCount struct {
	Tenant string
	// Triggers counts those that are Active.
	Triggers int
	// Submitted counts every job and manual run ever accepted. Less
	// Counter.Received, it is what the dispatcher has yet to count as waiting.
	Submitted int64
	// SubmittedLater does the same for jobs for later, which Submitted leaves out.
	SubmittedLater int64
	// EndedTriggers counts those that are not Active.
	EndedTriggers int
	// EndedOverQuota counts the triggers that ended with the quota of ended ones
	// full, less those that have gone since.
	EndedOverQuota int
}

// ToTrim is how many ended triggers must go: one for each that ended over the
// quota. So a tenant loses none merely for having more than its quota.
func (u *QuotaCount) ToTrim(quota int) int {
	return max(min(u.EndedOverQuota, u.EndedTriggers-quota), 0)
}

// QuotaCounts is keyed by tenant. A missing row means zeroes.
var QuotaCounts = table.Define[QuotaCount]("Usages", 1)
