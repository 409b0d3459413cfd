package manifest

import (
	"slices"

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
	q, o := &r.Quotas, other.Quotas
	q.Triggers, q.Rate, q.InFlight = max(q.Triggers, o.Triggers), max(q.Rate, o.Rate), max(q.InFlight, o.InFlight)
	q.Backfill, q.Waiting, q.Later = max(q.Backfill, o.Backfill), max(q.Waiting, o.Waiting), max(q.Later, o.Later)
	r.Grants = withGrants(r.Grants, other.Grants)
}

// metBy returns a tenant's settings, which spell out their defaults, with what
// it takes to meet r. A quota that someone has chosen stays.
func (r Requirements) metBy(t wire.TenantSpec) wire.TenantSpec {
	r.Add(Requirements{Quotas: defaultQuotas()})
	d, q, needed := defaultQuotas(), &t.Quotas, r.Quotas
	replace(&q.Triggers, d.Triggers, needed.Triggers)
	replace(&q.Rate, d.Rate, needed.Rate)
	replace(&q.InFlight, d.InFlight, needed.InFlight)
	replace(&q.Backfill, d.Backfill, needed.Backfill)
	replace(&q.Waiting, d.Waiting, needed.Waiting)
	replace(&q.Later, d.Later, needed.Later)
	t.Grants = withGrants(t.Grants, r.Grants)
	return t
}

func defaultQuotas() wire.Quotas { return withDefaults(wire.TenantSpec{}).Quotas }

func replace[T comparable](value *T, old, with T) {
	if *value == old {
		*value = with
	}
}

// withGrants keeps the order of had, so that adding nothing changes nothing.
func withGrants(had, more target.Grants) target.Grants {
	add := func(list, items []string) []string {
		list = slices.Clip(list)
		for _, item := range items {
			if !slices.Contains(list, item) {
				list = append(list, item)
			}
		}
		return list
	}
	had.ServiceAccounts, had.Audiences = add(had.ServiceAccounts, more.ServiceAccounts), add(had.Audiences, more.Audiences)
	had.Topics, had.Networks = add(had.Topics, more.Topics), add(had.Networks, more.Networks)
	return had
}

// Settings are those that t would have on a server that lacks it.
func (t Tenant) Settings() wire.TenantSpec { return t.Needs.metBy(withDefaults(t.TenantSpec)) }
