package report

import (
	"iter"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/telemetry"
)

// Gauges sums up a pool from its counters. It keeps none of its arguments.
func Gauges(pool *store.Pool, inFlight [fair.Lanes]int, tenants iter.Seq2[*store.Tenant, *store.Counter], now time.Time) *telemetry.Gauges {
	g := &telemetry.Gauges{Slots: pool.Slots, InFlight: inFlight, Deferred: map[telemetry.Deferral]int64{}}
	for tenant, counter := range tenants {
		s := standing{pool: pool, inFlight: inFlight, tenant: tenant, counter: counter, now: now}
		g.Backlog += counter.Backlog
		g.Later += counter.LaterLength
		g.StalledTriggers += counter.StalledLength
		g.StalledTenants += min(counter.StalledLength, 1)
		for lane := range fair.Lane(fair.Lanes) {
			g.Waiting[lane] += counter.Waiting(lane)
		}
		for q := range fair.Queue(fair.Queues) {
			if !counter.Ready(q, now) {
				continue
			}
			g.OldestAge[q.Lane()] = max(g.OldestAge[q.Lane()], now.Sub(counter.Head[q]))
			if tier, reason := s.why(q); reason != fire.Queued {
				g.Deferred[telemetry.Deferral{Tier: tier, Reason: reason}] += counter.Length[q]
			}
		}
	}
	return g
}
