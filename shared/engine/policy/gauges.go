package policy

import (
	"iter"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// Gauges sums up a pool from its counters. It keeps none of its arguments.
func Gauges(pool *store.Pool, inFlight [fire.Lanes]int, tenants iter.Seq2[*store.Tenant, *store.Counter], now time.Time) *telemetry.Gauges {
	g := NewGauges(pool, inFlight)
	for tenant, counter := range tenants {
		TenantState{Pool: pool, InFlight: inFlight, Tenant: tenant, Counter: counter, Due: counter.DueAtMost(now), Now: now}.AddTo(g)
	}
	return g
}

// NewGauges returns a pool's gauges before any tenant is added.
func NewGauges(pool *store.Pool, inFlight [fire.Lanes]int) *telemetry.Gauges {
	return &telemetry.Gauges{Slots: pool.Slots, InFlight: inFlight, Deferred: map[telemetry.Deferral]int64{}}
}

// AddTo counts the tenant's waiting work in its pool's gauges.
func (s TenantState) AddTo(g *telemetry.Gauges) {
	g.Backlog += s.Counter.Backlog
	g.Later += s.Counter.LaterLength
	g.StalledTriggers += s.Counter.StalledLength
	g.StalledTenants += min(s.Counter.StalledLength, 1)
	for lane := range fire.Lane(fire.Lanes) {
		g.Waiting[lane] += s.Counter.Waiting(lane)
	}
	for q := range fire.RunQueue(fire.RunQueues) {
		if s.Due[q] == 0 {
			continue
		}
		g.OldestAge[q.Lane()] = max(g.OldestAge[q.Lane()], s.Now.Sub(s.Counter.Head[q]))
		if tier, reason := s.Why(q); reason != fire.Queued {
			g.Deferred[telemetry.Deferral{Tier: tier, Reason: reason}] += s.Due[q]
		}
	}
}
