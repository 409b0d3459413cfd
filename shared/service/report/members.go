package report

import (
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const (
	// maxPoolTenants is the most tenants that a report of a pool holds in memory.
	maxPoolTenants = 30_000
	tenantsPerRead = 500

	tooManyTenants = "The pool has more than 30,000 tenants, and this covers the first 30,000 by name. The metrics cover them all."
)

// poolSizes are the steps in which a pool's tenants are paid for and read. With
// many small ones, a crowd of requests would each hold a part and none finish.
var poolSizes = []int{100, 1200, 12_000, maxPoolTenants + 1}

// counters lists, by name, the tenants that the pool's dispatcher has counted.
// note is empty unless some were left out.
func (v poolView) counters() (counters []*store.Counter, note string, err error) {
	next := table.Range{Prefix: table.Key{v.pool.Name}}
	for _, size := range poolSizes {
		next.Limit = size - len(counters)
		if err := spend(v.r, next.Limit, tenantCost); err != nil {
			return nil, "", err
		}
		more, err := store.Counters.Scan(v.r, next)
		if counters = append(counters, more...); err != nil || len(counters) < size {
			return counters, "", err
		}
		next.After = table.Key{counters[size-1].Tenant}
	}
	return counters[:maxPoolTenants], tooManyTenants, nil
}

// standings reads the tenants of some counters, and counts their due fires. It
// keeps the order, and leaves out a tenant that is gone.
func (v poolView) standings(counters []*store.Counter) ([]standing, error) {
	due, exact, err := countDue(v.r, counters, v.now)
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
				s.Due, s.dueIsExact = due[i], exact
				all = append(all, s)
			}
		}
		due = due[len(page):]
	}
	return all, nil
}
