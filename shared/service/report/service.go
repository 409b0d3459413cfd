// Package report answers questions about the past and the present: history,
// explanations, ledgers, status, lateness and shares. It writes nothing, and
// each answer comes from one snapshot.
package report

import (
	"cmp"
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/policy"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// Service reads the books.
type Service struct{ Store lifecycle.Store }

// Window is the times in [From, To). Each call has its own default for a zero end.
type Window struct{ From, To time.Time }

func (w Window) check() error {
	switch {
	case table.CheckTime(w.From) != nil:
		return invalid.Field("from", "must be in the years 1 to 9999")
	case table.CheckTime(w.To) != nil:
		return invalid.Field("to", "must be in the years 1 to 9999")
	case !w.To.IsZero() && w.To.Before(w.From):
		return invalid.Field("to", "is before from")
	}
	return nil
}

// overlaps reports whether the window holds any time in [first, last].
func (w Window) overlaps(first, last time.Time) bool {
	return !last.Before(w.From) && (w.To.IsZero() || first.Before(w.To))
}

// kept clamps the window to the history that is kept. Without a start, it has
// the given length.
func (w Window) kept(rules lifecycle.Rules, now time.Time, length time.Duration) Window {
	oldest := Horizon(rules, now)
	w.To = span.Later(span.Earlier(cmp.Or(w.To, now), now), oldest).UTC()
	w.From = span.Earlier(span.Later(cmp.Or(w.From, w.To.Add(-length)), oldest), w.To).UTC()
	return w
}

// Horizon is the time from which history is certain to be whole. It leaves a
// margin, since clocks differ and a fire may be cancelled before its instant.
func Horizon(rules lifecycle.Rules, now time.Time) time.Time {
	return now.Add(min(time.Minute, rules.Retention/10) - rules.Retention)
}

// view logs the rows that cannot be decoded, so that one does not hide the rest.
func (s Service) view(ctx context.Context, read func(table.Reader) error) error {
	return s.Store.DB.View(ctx, func(r table.Reader) error { return read(store.SkipDamaged(r)) })
}

// poolView is a snapshot, and the pool that a question is about.
type poolView struct {
	r     table.Reader
	pool  *store.Pool
	lease *store.Lease
	now   time.Time
}

func (s Service) openPool(r table.Reader, name string) (poolView, error) {
	pool, err := store.Pools.Get(r, name)
	if pool == nil {
		return poolView{}, cmp.Or(err, refuse.NotFound("pool", name))
	}
	lease, err := store.Leases.Get(r, name)
	return poolView{r: r, pool: pool, lease: cmp.Or(lease, &store.Lease{}), now: s.Store.Now()}, err
}

func (v poolView) dispatcherAlive() bool { return v.lease.Until.After(v.now) }

// standing takes a nil counter for one of zeroes.
func (v poolView) standing(t *store.Tenant, c *store.Counter) standing {
	if c == nil {
		c = new(store.Counter)
	}
	return standing{TenantState: policy.TenantState{Pool: v.pool, InFlight: v.lease.InFlight, Tenant: t, Counter: c, Due: c.DueAtMost(v.now), Now: v.now}}
}

func viewPool[T any](ctx context.Context, s Service, pool string, read func(poolView) (T, error)) (answer T, err error) {
	err = s.view(ctx, func(r table.Reader) error {
		v, err := s.openPool(r, pool)
		if err == nil {
			answer, err = read(v)
		}
		return err
	})
	return answer, err
}

// tenantView is a snapshot, and the tenant that a question is about.
type tenantView struct {
	standing
	r               table.Reader
	name            string
	rules           lifecycle.Rules
	dispatcherAlive bool
	fault           store.PoolFault
}

func viewTenant[T any](ctx context.Context, s Service, name string, read func(tenantView) (T, error)) (answer T, err error) {
	err = s.view(ctx, func(r table.Reader) error {
		tenant, err := store.Tenants.Get(r, name)
		if tenant == nil {
			return cmp.Or(err, refuse.NotFound("tenant", name))
		}
		home, err := s.openPool(r, tenant.DispatchPool)
		if err != nil {
			return err
		}
		counter, err := store.Counters.Get(r, tenant.DispatchPool, name)
		if err != nil {
			return err
		}
		answer, err = read(tenantView{home.standing(tenant, counter), r, name, s.Store.Rules, home.dispatcherAlive(), home.lease.Fault(home.now)})
		return err
	})
	return answer, err
}
