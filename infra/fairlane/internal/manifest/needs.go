package manifest

import (
	"math"

	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Requirements are what some triggers need of their tenant. Unlike settings,
// they take nothing away from it.
type Requirements struct {
	Quotas wire.Quotas   `json:"quotas,omitzero" doc:"Each raises that quota if it is at its default, and lower."`
	Grants target.Grants `json:"grants,omitzero" doc:"Added to the tenant's."`
}

// Add makes r cover other too.
func (r *Requirements) Add(other Requirements) {
	r.Quotas, r.Grants = r.Quotas.Combine(other.Quotas, math.Max), r.Grants.With(other.Grants)
}

// metBy returns a tenant's settings with what it takes to meet r. Only quotas
// that are at their defaults are raised: one that someone has chosen stays.
func (r Requirements) metBy(t wire.TenantSpec) wire.TenantSpec {
	t.Quotas = t.Quotas.WithoutDefaults().Or(r.Quotas.Combine(wire.DefaultQuotas(), math.Max))
	t.Grants = t.Grants.With(r.Grants)
	return t
}

// Settings are those that t would have on a server that lacks it.
func (t Tenant) Settings() wire.TenantSpec { return t.Needs.metBy(t.WithDefaults()) }
