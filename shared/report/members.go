package report

import (
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const (
	// maxPoolTenants is the most tenants that a report of a pool holds in memory.
	maxPoolTenants = 30_000
	tenantsPerRead = 500

	tooManyTenants = "The pool has more than 30,000 tenants, and this covers the first 30,000 by name. The metrics cover them all."
)

// counters lists, by name, the tenants that the pool's dispatcher has counted.
// note is empty unless some were left out.
func (v poolView) counters() (counters []*store.Counter, note string, err error) {
	counters, err = store.Counters.Scan(v.r, table.Range{Prefix: table.Key{v.pool.Name}, Limit: maxPoolTenants + 1})
	if len(counters) > maxPoolTenants {
		return counters[:maxPoolTenants], tooManyTenants, err
	}
	return counters, "", err
}

// standings reads the tenants of some counters, and counts their due fires. It
// keeps the order, and leaves out a tenant that is gone.
func (v poolView) standings(counters []*store.Counter) ([]standing, error) {
	due, err := store.CountDue(v.r, counters, v.now)
	if err != nil {
		return nil, err
	}
	all := make([]standing, 0, len(counters))
	for page := range slices.Chunk(counters, tenantsPerRead) {
		keys := make([]table.Key, len(page))
		for i, c := range page {
			keys[i] = table.Key{c.Tenant}
		}
		tenants, err := store.Tenants.GetMany(v.r, keys)
		if err != nil {
			return nil, err
		}
		for i, t := range tenants {
			if t != nil {
				t.Members, t.Grants = nil, target.Grants{} // the parts that can be large
				s := v.standing(t, page[i])
				s.due = due[i]
				all = append(all, s)
			}
		}
		due = due[len(page):]
	}
	return all, nil
}
