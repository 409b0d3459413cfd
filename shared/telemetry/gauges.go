package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// Gauges is the state of one pool at one moment.
type Gauges struct {
	Slots    int
	InFlight [fair.Lanes]int
	Waiting  [fair.Lanes]int64
	// OldestAge is how long each lane's oldest queued fire has been ready.
	OldestAge [fair.Lanes]time.Duration
	// Backlog counts the missed instants that are not fires yet.
	Backlog int64
	// Deferred counts the fires in queues whose first fire a limit holds.
	Deferred map[Deferral]int64
	// StuckFor is how long work that nothing holds has not moved.
	StuckFor time.Duration
}

// Deferral is a limit at work in a tier.
type Deferral struct {
	Tier   fair.Tier
	Reason fire.Reason
}

// SetPool has g, which must not change afterwards, reported for a pool. A
// dispatcher that gives up its lease passes nil, and the pool's series end.
func (m *Metrics) SetPool(pool string, g *Gauges) {
	switch {
	case m == nil:
	case g == nil:
		m.pools.Delete(pool)
	default:
		m.pools.Store(pool, g)
	}
}

func (m *Metrics) observePools(meter metric.Meter) error {
	var errs []error
	gauge := func(name, unit, description string, observe func(string, *Gauges, metric.Float64Observer)) {
		_, err := meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description),
			metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
				for pool, g := range m.pools.Range {
					observe(pool.(string), g.(*Gauges), o)
				}
				return nil
			}))
		errs = append(errs, err)
	}
	perLane := func(name, unit, description string, value func(*Gauges, fair.Lane) float64) {
		gauge(name, unit, description, func(pool string, g *Gauges, o metric.Float64Observer) {
			for lane := range fair.Lane(fair.Lanes) {
				o.Observe(value(g, lane), with(pool, attribute.String("lane", lane.String())))
			}
		})
	}
	perLane("fairlane.in_flight", "", "Attempts that hold a slot.",
		func(g *Gauges, lane fair.Lane) float64 { return float64(g.InFlight[lane]) })
	perLane("fairlane.waiting", "", "Fires that wait for a slot.",
		func(g *Gauges, lane fair.Lane) float64 { return float64(g.Waiting[lane]) })
	perLane("fairlane.oldest_age", "s", "How long the oldest queued fire has been ready.",
		func(g *Gauges, lane fair.Lane) float64 { return g.OldestAge[lane].Seconds() })
	gauge("fairlane.slots", "", "The pool's slots.",
		func(pool string, g *Gauges, o metric.Float64Observer) { o.Observe(float64(g.Slots), with(pool)) })
	gauge("fairlane.backlog", "", "Missed instants that are yet to become fires.",
		func(pool string, g *Gauges, o metric.Float64Observer) { o.Observe(float64(g.Backlog), with(pool)) })
	gauge("fairlane.stuck_for", "s", "How long work that nothing holds has not moved.",
		func(pool string, g *Gauges, o metric.Float64Observer) { o.Observe(g.StuckFor.Seconds(), with(pool)) })
	gauge("fairlane.deferred", "", "Fires in queues that a limit holds.",
		func(pool string, g *Gauges, o metric.Float64Observer) {
			for d, n := range g.Deferred {
				o.Observe(float64(n), with(pool, attribute.String("tier", d.Tier.String()), attribute.String("reason", string(d.Reason))))
			}
		})
	return errors.Join(errs...)
}
