package usage

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// waitCounted is how much of its wait an attempt adds. The sampler has seen the
// rest, and a long queue then costs no more rows than a short one.
const waitCounted = time.Hour

// Tally is what the attempts of one commit add to a pool's rows.
type Tally struct {
	pool      string
	retention time.Duration
	rows      map[tenantHour]*store.HourlyUsage
}

type tenantHour struct {
	tenant string
	start  int64
}

// NewTally returns an empty Tally.
func NewTally(pool string, retention time.Duration) *Tally {
	return &Tally{pool: pool, retention: retention, rows: map[tenantHour]*store.HourlyUsage{}}
}

// Rows is the most rows that Write will write.
func (t *Tally) Rows() int { return len(t.rows) }

func (t *Tally) row(tenant string, hour time.Time) *store.HourlyUsage {
	key := tenantHour{tenant, hour.Unix()}
	if t.rows[key] == nil {
		t.rows[key] = Empty(t.pool, hour.UTC(), tenant, t.retention)
	}
	return t.rows[key]
}

// waitFrom is the start of the wait that an attempt adds.
func waitFrom(e *fire.Event) time.Time {
	if e.Class == fire.CatchUp || e.Class == fire.Backfill {
		return e.Started
	}
	return e.Started.Add(-min(e.Lateness(), waitCounted))
}

// Hours is how many hours an attempt's wait and call touch.
func Hours(e *fire.Event) int {
	return int(span.Later(e.Started, e.Ended).Truncate(time.Hour).Sub(waitFrom(e).Truncate(time.Hour))/time.Hour) + 1
}

// Add counts an attempt under the hour in which it started, and spreads its
// times over the hours that they touch, up to maxHours of them.
func (t *Tally) Add(e *fire.Event, maxHours int) {
	u := t.row(e.Tenant, e.Started.Truncate(time.Hour))
	u.Attempts++
	if e.Outcome == fire.Success {
		u.Succeeded++
	}
	if e.Class == fire.CatchUp {
		u.CatchUp++
	}
	due := waitFrom(e)
	for i := range min(Hours(e), maxHours) {
		u := t.row(e.Tenant, due.Truncate(time.Hour).Add(time.Duration(i)*time.Hour))
		u.WaitSeconds += cover(u, due, e.Started)
		Hold(u, e.Started, e.Ended)
	}
}

// Write adds the tally to the stored rows. live holds the tenants that are not
// being erased; what the others used is added to that of Deleted.
func (t *Tally) Write(w table.Writer, live map[string]*store.Tenant, now time.Time) error {
	var gone []*store.HourlyUsage
	for key, u := range t.rows {
		if live[u.Tenant] == nil {
			gone = append(gone, u)
			delete(t.rows, key)
		}
	}
	for _, u := range gone {
		Add(t.row(Deleted, u.Hour), u)
	}
	return t.merge(w, func(sum, stored *store.HourlyUsage) {
		// An hour that is over keeps the weight that it had.
		sum.Weight = stored.Weight
		if tenant := live[sum.Tenant]; tenant != nil && (sum.Weight == 0 || now.Sub(sum.Hour) < time.Hour) {
			sum.Weight = tenant.Weight
		}
	})
}

// merge writes each row with the stored one added, after weigh has set its weight.
func (t *Tally) merge(w table.Writer, weigh func(sum, stored *store.HourlyUsage)) error {
	sums := make([]*store.HourlyUsage, 0, len(t.rows))
	for _, u := range t.rows {
		sums = append(sums, u)
	}
	stored, err := t.stored(w, sums)
	if err != nil {
		return err
	}
	for i, sum := range sums {
		Add(sum, stored[i])
		weigh(sum, stored[i])
		store.HourlyUsages.Put(w, sum)
	}
	return nil
}

// stored reads the rows that have the keys of those given. A missing one is empty.
func (t *Tally) stored(r table.Reader, like []*store.HourlyUsage) ([]*store.HourlyUsage, error) {
	keys := make([]table.Key, len(like))
	for i, u := range like {
		keys[i] = store.HourlyUsages.KeyOf(u)
	}
	rows, err := store.HourlyUsages.GetMany(store.SkipDamaged(r), keys)
	for i, row := range rows {
		if row == nil {
			rows[i] = Empty(t.pool, like[i].Hour, like[i].Tenant, t.retention)
		}
	}
	return rows, err
}

// EraseTenant deletes a tenant's rows for some hours in one pool, and adds their
// figures to those of Deleted.
func EraseTenant(w table.Writer, pool, tenant string, hours []time.Time, retention time.Duration) error {
	keys := make([]table.Key, len(hours))
	for i, hour := range hours {
		keys[i] = table.Key{pool, hour, tenant}
		store.HourlyUsages.Delete(w, keys[i]...)
	}
	rows, err := store.HourlyUsages.GetMany(store.SkipDamaged(w), keys)
	if err != nil {
		return err
	}
	t := NewTally(pool, retention)
	for _, u := range rows {
		if u != nil {
			sum := t.row(Deleted, u.Hour)
			Add(sum, u)
			sum.Weight = u.Weight
		}
	}
	return t.merge(w, func(sum, stored *store.HourlyUsage) { sum.Weight += stored.Weight })
}

// LiveTenants reads those of the named tenants that are not being erased. The
// rows of the others must not come back.
func LiveTenants(r table.Reader, names []string) (map[string]*store.Tenant, error) {
	keys := make([]table.Key, len(names))
	for i, name := range names {
		keys[i] = table.Key{name}
	}
	tenants, err := store.Tenants.GetMany(store.SkipDamaged(r), keys)
	live := make(map[string]*store.Tenant, len(tenants))
	for _, t := range tenants {
		if t != nil && !t.Deleting {
			live[t.Name] = t
		}
	}
	return live, err
}
