package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/policy"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/service/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	defaultTop = 20
	// recently is how far back a status looks for lateness.
	recently = 5 * time.Minute
)

// TenantStatus says what a tenant is doing, as its dispatcher last counted it.
func (s Service) TenantStatus(ctx context.Context, tenant string) (wire.TenantStatus, error) {
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.TenantStatus, error) {
		due, exact, err := countDue(v.r, []*store.Counter{v.Counter}, v.Now)
		if err != nil {
			return wire.TenantStatus{}, err
		}
		v.Due = due[0]
		described, lanesErr := describeLanes(v.r, []standing{v.standing})
		late, lateErr := recentLateness(v.r, []string{tenant}, v.Now)
		usage, err := store.QuotaCounts.Get(v.r, tenant)
		if err := cmp.Or(lanesErr, lateErr, err); err != nil {
			return wire.TenantStatus{}, err
		}
		status := wire.TenantStatus{
			Tenant: tenant, Pool: v.Pool.Name, At: v.Now, DispatcherAlive: v.dispatcherAlive, Fault: describeFault(v.fault),
			Suspended: v.Tenant.Suspended || v.Pool.Suspended, InFlight: held(v.Counter), Waiting: waiting(v.Counter), Lanes: described[0],
			Later: v.Counter.LaterLength, Backlog: v.Counter.Backlog, ActiveTriggers: cmp.Or(usage, &store.QuotaCount{}).Triggers,
			AtWaitingLimit: v.atWaitingLimit(fire.OnTimeLane), StalledTriggers: v.Counter.StalledLength, ScheduledLateness: late[0].scheduled,
		}
		status.ReadyAtMost = !exact
		for _, n := range v.Due {
			status.Ready += n
		}
		return status, nil
	})
}

func describeFault(fault store.PoolFault) *wire.Fault {
	if fault == "" {
		return nil
	}
	return &wire.Fault{Cause: string(fault), Detail: fault.Meaning()}
}

// PoolStatus says what a pool is doing, and lists its top most active tenants.
func (s Service) PoolStatus(ctx context.Context, pool string, top int) (wire.PoolStatus, error) {
	top, err := paging.CheckLimit("top", top, defaultTop)
	if err != nil {
		return wire.PoolStatus{}, err
	}
	return viewPool(ctx, s, pool, func(v poolView) (wire.PoolStatus, error) {
		counters, note, err := v.counters()
		if err != nil {
			return wire.PoolStatus{}, err
		}
		active, err := v.standings(mostActive(counters, top))
		if err != nil {
			return wire.PoolStatus{}, err
		}
		status := v.totals(active)
		status.TenantCount, status.Note = len(counters), note
		err = v.listTenants(&status, active, top)
		return status, err
	})
}

// mostActive sorts counters, and keeps all that have any work and at least top.
func mostActive(counters []*store.Counter, top int) []*store.Counter {
	slices.SortFunc(counters, func(a, b *store.Counter) int {
		// The buckets were last refilled when the tenant last started work.
		return cmp.Or(cmp.Compare(min(b.StalledLength, 1), min(a.StalledLength, 1)), cmp.Compare(held(b), held(a)),
			cmp.Compare(waiting(b)+b.Backlog, waiting(a)+a.Backlog), cmp.Compare(min(b.LaterLength, 1), min(a.LaterLength, 1)),
			b.RefilledAt.Compare(a.RefilledAt), cmp.Compare(a.Tenant, b.Tenant))
	})
	for i, c := range counters {
		if i >= top && int64(held(c))+waiting(c)+c.Backlog+c.LaterLength+c.StalledLength == 0 {
			return counters[:i]
		}
	}
	return counters
}

func (v poolView) totals(active []standing) wire.PoolStatus {
	g := policy.NewGauges(v.pool, v.lease.InFlight)
	var ready [fire.Lanes]int64
	for _, s := range active {
		s.AddTo(g)
		for q := range fire.RunQueue(fire.RunQueues) {
			ready[q.Lane()] += s.Due[q]
		}
	}
	status := wire.PoolStatus{
		Pool: v.pool.Name, At: v.now, DispatcherAlive: v.dispatcherAlive(), Fault: describeFault(v.lease.Fault(v.now)),
		Suspended: v.pool.Suspended, Slots: g.Slots, Later: g.Later, Backlog: g.Backlog, StalledTenants: g.StalledTenants,
		Tiers: tiers(policy.Limits(v.pool), g), ReadyAtMost: slices.ContainsFunc(active, func(s standing) bool { return !s.dueIsExact }),
	}
	for lane := range fire.Lane(fire.Lanes) {
		status.InFlight += g.InFlight[lane]
		status.Waiting += g.Waiting[lane]
		status.Ready += ready[lane]
		status.Lanes = append(status.Lanes, wire.LaneStatus{
			Lane: lane.String(), InFlight: g.InFlight[lane], Waiting: g.Waiting[lane], Ready: ready[lane], OldestAge: rounded(g.OldestAge[lane]),
		})
	}
	return status
}

func tiers(limits fair.Limits, g *telemetry.Gauges) []wire.TierStatus {
	all := make([]wire.TierStatus, fire.Tiers)
	for tier := range fire.Tier(fire.Tiers) {
		all[tier] = wire.TierStatus{Tier: tier.String(), Ceiling: limits.Ceiling(tier), Deferred: map[fire.Reason]int64{}}
	}
	for d, n := range g.Deferred {
		all[d.Tier].Deferred[d.Reason] = n
		all[d.Tier].Shedding = all[d.Tier].Shedding || crowded(d.Reason)
	}
	return all
}

// crowded reports whether a reason lies in the pool's load, not in a tenant's quota.
func crowded(reason fire.Reason) bool {
	return reason == fire.PoolFull || reason == fire.Headroom || reason == fire.TierCeiling
}

// listTenants adds the first top of the active tenants, and the recent lateness.
func (v poolView) listTenants(status *wire.PoolStatus, active []standing, top int) error {
	listed := active[:min(top, len(active))]
	if err := spend(v.r, len(listed), listedCost); err != nil {
		return err
	}
	described, err := describeLanes(v.r, listed)
	if err != nil {
		return err
	}
	var scopes []string
	for _, s := range listed {
		scopes = append(scopes, s.Tenant.Name)
	}
	late, err := recentLateness(v.r, append(scopes, store.PoolScope(v.pool.Name)), v.now)
	if err != nil {
		return err
	}
	status.Lateness, status.ScheduledLateness = late[len(listed)].onTime, late[len(listed)].scheduled

	entitled, err := v.entitled(active)
	if err != nil {
		return err
	}
	status.Tenants = make([]wire.TenantSlots, len(listed))
	for i, s := range listed {
		main := described[i].main()
		status.Tenants[i] = wire.TenantSlots{
			Tenant: s.Tenant.Name, Weight: s.Tenant.Weight, InFlight: held(s.Counter), Entitled: hundredths(entitled[i]),
			Waiting: waiting(s.Counter), Later: s.Counter.LaterLength, Backlog: s.Counter.Backlog, StalledTriggers: s.Counter.StalledLength,
			OldestAge: main.OldestAge, Reason: main.Reason, Lanes: described[i], Lateness: late[i].onTime, ScheduledLateness: late[i].scheduled,
		}
	}
	return nil
}

// recent is the lateness of on-time attempts, and of the scheduled fires within quota among them.
type recent struct{ onTime, scheduled wire.LatenessFigures }

// recentLateness is aligned with scopes.
func recentLateness(r table.Reader, scopes []string, now time.Time) ([]recent, error) {
	ranges := make([]table.Range, len(scopes))
	for i, scope := range scopes {
		ranges[i] = table.Range{Prefix: table.Key{scope}, From: table.Key{now.Add(-recently).Truncate(time.Minute)}, Through: table.Key{now.Add(time.Minute)}}
	}
	found, err := store.Histograms.ScanEach(r, ranges)
	all := make([]recent, len(scopes))
	for i, rows := range found {
		var onTime, scheduled lateness.Summary
		for _, h := range rows {
			if classOf(h) == fire.OnTime {
				onTime.Merge(h)
			}
			if h.Class == store.WithinQuota {
				scheduled.Merge(h)
			}
		}
		all[i] = recent{figures(&onTime), figures(&scheduled)}
	}
	return all, err
}
