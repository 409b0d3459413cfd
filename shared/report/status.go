package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	defaultTop = 20
	// recently is how far back a status looks for lateness.
	recently = 5 * time.Minute
)

func checkTop(top int) (int, error) {
	if top < 0 || top > maxLimit {
		return 0, invalid.Field("top", "must be between 1 and %d", maxLimit)
	}
	return cmp.Or(top, defaultTop), nil
}

// TenantStatus says what a tenant is doing, as its dispatcher last counted it.
func (s Service) TenantStatus(ctx context.Context, tenant string) (wire.TenantStatus, error) {
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.TenantStatus, error) {
		usage, err := store.Usages.Get(v.r, tenant)
		return wire.TenantStatus{
			Tenant: tenant, Pool: v.pool.Name, At: v.now, DispatcherAlive: v.dispatcherAlive,
			Suspended: v.tenant.Suspended || v.pool.Suspended, InFlight: v.held(), Waiting: v.waiting(), Lanes: v.lanes(),
			Backlog: v.counter.Backlog, ActiveTriggers: cmp.Or(usage, &store.Usage{}).Triggers,
			AtWaitingLimit: v.atWaitingLimit(fair.OnTime),
		}, err
	})
}

// PoolStatus says what a pool is doing, and lists its top most active tenants.
func (s Service) PoolStatus(ctx context.Context, pool string, top int) (wire.PoolStatus, error) {
	top, err := checkTop(top)
	if err != nil {
		return wire.PoolStatus{}, err
	}
	return viewPool(ctx, s, pool, func(v poolView) (wire.PoolStatus, error) {
		all, err := v.standings()
		if err != nil {
			return wire.PoolStatus{}, err
		}
		g := Gauges(v.pool, v.lease.InFlight, func(yield func(*store.Tenant, *store.Counter) bool) {
			for i := 0; i < len(all) && yield(all[i].tenant, all[i].counter); i++ {
			}
		}, v.now)
		status := wire.PoolStatus{
			Pool: pool, At: v.now, DispatcherAlive: v.dispatcherAlive(), Suspended: v.pool.Suspended, Slots: g.Slots,
			Backlog: g.Backlog, Tiers: tiers(v.pool.Limits(), g), TenantCount: len(all), Tenants: busiest(v.pool.Limits(), all, top),
		}
		for lane := range fair.Lane(fair.Lanes) {
			status.InFlight += g.InFlight[lane]
			status.Waiting += g.Waiting[lane]
			status.Lanes = append(status.Lanes, wire.LaneStatus{
				Lane: lane.String(), InFlight: g.InFlight[lane], Waiting: g.Waiting[lane], OldestAge: rounded(g.OldestAge[lane]),
			})
		}
		err = v.addRecentLateness(&status)
		return status, err
	})
}

func tiers(limits fair.Limits, g *telemetry.Gauges) []wire.TierStatus {
	all := make([]wire.TierStatus, fair.Tiers)
	for tier := range fair.Tier(fair.Tiers) {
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

func busiest(limits fair.Limits, all []standing, top int) []wire.TenantSlots {
	demands, order := make([]fair.Demand, len(all)), make([]int, len(all))
	for i, s := range all {
		demands[i], order[i] = s.demand(), i
	}
	entitled := fair.Entitled(limits, demands)
	slices.SortFunc(order, func(i, j int) int {
		a, b := &all[i], &all[j]
		if c := cmp.Compare(b.held(), a.held()); c != 0 {
			return c
		}
		// The buckets were last refilled when the tenant last started work.
		return cmp.Or(cmp.Compare(b.waiting()+b.counter.Backlog, a.waiting()+a.counter.Backlog),
			b.counter.RefilledAt.Compare(a.counter.RefilledAt), cmp.Compare(i, j))
	})
	tenants := make([]wire.TenantSlots, min(top, len(all)))
	for rank := range tenants {
		s := all[order[rank]]
		t := wire.TenantSlots{
			Tenant: s.tenant.Name, Weight: s.tenant.Weight, InFlight: s.held(), Entitled: hundredths(entitled[order[rank]]),
			Waiting: s.waiting(), Backlog: s.counter.Backlog, Lanes: s.lanes(),
		}
		if i := slices.IndexFunc(t.Lanes, func(l wire.LaneStatus) bool { return l.OldestAge > 0 }); i >= 0 {
			t.OldestAge, t.Reason = t.Lanes[i].OldestAge, t.Lanes[i].Reason
		}
		tenants[rank] = t
	}
	return tenants
}

func (v poolView) addRecentLateness(status *wire.PoolStatus) error {
	since := table.Key{v.now.Add(-recently).Truncate(time.Minute)}
	ranges := []table.Range{{Prefix: table.Key{store.PoolScope(status.Pool)}, From: since}}
	into := []*wire.LatenessFigures{&status.Lateness}
	for i, t := range status.Tenants {
		ranges, into = append(ranges, table.Range{Prefix: table.Key{t.Tenant}, From: since}), append(into, &status.Tenants[i].Lateness)
	}
	found, err := store.Histograms.ScanEach(v.r, ranges)
	for i, rows := range found {
		var sum lateness.Summary
		for _, h := range rows {
			if h.Class == fire.OnTime {
				sum.Merge(h)
			}
		}
		*into[i] = figures(&sum)
	}
	return err
}
