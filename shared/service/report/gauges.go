package report

import (
	"iter"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// Gauges sums up a pool from its counters. It keeps none of its arguments.
func Gauges(pool *store.Pool, inFlight [fair.Lanes]int, tenants iter.Seq2[*store.Tenant, *store.Counter], now time.Time) *telemetry.Gauges {
	g := newGauges(pool, inFlight)
	for tenant, counter := range tenants {
		standing{pool: pool, inFlight: inFlight, tenant: tenant, counter: counter, due: counter.DueAtMost(now), now: now}.addTo(g)
	}
	return g
}

func newGauges(pool *store.Pool, inFlight [fair.Lanes]int) *telemetry.Gauges {
	return &telemetry.Gauges{Slots: pool.Slots, InFlight: inFlight, Deferred: map[telemetry.Deferral]int64{}}
}

func (s standing) addTo(g *telemetry.Gauges) {
	g.Backlog += s.counter.Backlog
	g.Later += s.counter.LaterLength
	g.StalledTriggers += s.counter.StalledLength
	g.StalledTenants += min(s.counter.StalledLength, 1)
	for lane := range fair.Lane(fair.Lanes) {
		g.Waiting[lane] += s.counter.Waiting(lane)
	}
	for q := range fair.Queue(fair.Queues) {
		if s.due[q] == 0 {
			continue
		}
		g.OldestAge[q.Lane()] = max(g.OldestAge[q.Lane()], s.now.Sub(s.counter.Head[q]))
		if tier, reason := s.why(q); reason != fire.Queued {
			g.Deferred[telemetry.Deferral{Tier: tier, Reason: reason}] += s.due[q]
		}
	}
}
