package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/usage"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// usePeriod sums up a pool's use, hour by hour from the newest. Each hour is judged
// by its own slots, weights and tenants.
type usePeriod struct {
	poolView
	Window
	capacity capacity
	shares   map[string]*share
	// running and waiting are the work that no row counts yet. Each loses its
	// members as the hours pass their start.
	running []runningCall
	waiting map[string]usage.Queue

	// first is the earliest time at which there was work.
	first time.Time
	// slotSeconds is the slot-time used, busySeconds the time in which any tenant
	// had work, and weightSeconds the weight of those tenants through it.
	slotSeconds, busySeconds, weightSeconds float64
}

type runningCall struct {
	tenant string
	since  time.Time
}

// openPeriod reads the present. The result has counted no hour yet.
func (v poolView) openPeriod(w Window, counters []*store.Counter) (*usePeriod, error) {
	p := &usePeriod{poolView: v, Window: w, shares: map[string]*share{}, waiting: map[string]usage.Queue{}, first: w.To}
	var err error
	if p.capacity, err = v.capacity(w.From); err != nil {
		return nil, err
	}
	if err := p.admit(counters); err != nil {
		return nil, err
	}
	if err := spend(v.r, total(v.lease.InFlight), smallRowCost); err != nil {
		return nil, err
	}
	return p, v.eachRunning(func(s *store.Slot) {
		if s.StartAt.Before(w.To) {
			p.running = append(p.running, runningCall{s.Tenant, s.StartAt})
		}
	})
}

// admit gives tenants their lines of the report.
func (p *usePeriod) admit(counters []*store.Counter) error {
	all, err := p.standings(counters)
	for _, s := range all {
		if q := usage.QueueOf(s.Counter, s.Due); q.Fires > 0 && q.Since.Before(p.To) {
			p.waiting[s.Tenant.Name] = q
		}
		p.shares[s.Tenant.Name] = &share{standing: s, current: p.To.Equal(p.now)}
	}
	return err
}

// admitLeavers adds the tenants that had work here and have since moved.
func (p *usePeriod) admitLeavers(uses map[string]*store.HourlyUsage) error {
	var leavers []*store.Counter
	for name := range uses {
		if p.shares[name] == nil && name != usage.Deleted && len(p.shares)+len(leavers) < maxPoolTenants {
			leavers = append(leavers, &store.Counter{Tenant: name})
		}
	}
	if err := spend(p.r, len(leavers), tenantCost); err != nil {
		return err
	}
	return p.admit(leavers)
}

// withOpenWork adds what still runs or waits to an hour's rows.
func (p *usePeriod) withOpenWork(hour time.Time, rows []*store.HourlyUsage) map[string]*store.HourlyUsage {
	uses := make(map[string]*store.HourlyUsage, len(rows))
	for _, u := range rows {
		uses[u.Tenant] = u
	}
	row := func(tenant string) *store.HourlyUsage {
		if uses[tenant] == nil {
			uses[tenant] = usage.Empty(p.pool.Name, hour, tenant, 0)
		}
		return uses[tenant]
	}
	p.running = slices.DeleteFunc(p.running, func(call runningCall) bool {
		usage.Hold(row(call.tenant), call.since, p.now)
		began := !call.since.Before(hour)
		if s := p.shares[call.tenant]; s != nil && began {
			s.running++
		}
		return began
	})
	maps.DeleteFunc(p.waiting, func(tenant string, q usage.Queue) bool {
		usage.See(row(tenant), q, p.now)
		return !q.Since.Before(hour)
	})
	maps.DeleteFunc(uses, func(_ string, u *store.HourlyUsage) bool {
		return u.Attempts == 0 && u.SlotSeconds == 0 && usage.Waited(u) == 0
	})
	return uses
}

// addHour is a visitor for newestFirst.
func (p *usePeriod) addHour(hour time.Time, rows []*store.HourlyUsage) (int, error) {
	uses := p.withOpenWork(hour, rows)
	if len(uses) == 0 {
		return len(rows), nil
	}
	if err := p.admitLeavers(uses); err != nil {
		return 0, err
	}
	busy := Window{From: p.To, To: span.Earlier(hour.Add(time.Hour), p.To)}
	var weight, slotSeconds float64
	for name, u := range uses {
		if s := p.shares[name]; s != nil {
			u.Weight = cmp.Or(u.Weight, s.Tenant.Weight)
		}
		weight, slotSeconds = weight+u.Weight, slotSeconds+u.SlotSeconds
		busy.From = span.Earlier(busy.From, span.Later(u.Since, hour))
	}
	seconds, slots := busy.seconds(), p.capacity.meanSlots(busy)
	for name, u := range uses {
		if s := p.shares[name]; s != nil {
			s.addHour(u, u.Weight/weight, seconds, slots, slotSeconds)
		}
	}
	p.first = busy.From
	p.slotSeconds += slotSeconds
	p.busySeconds += seconds
	p.weightSeconds += weight * seconds
	return max(len(rows), len(uses)), nil
}

// seconds is at least one, so that it can divide.
func (w Window) seconds() float64 { return max(w.To.Sub(w.From).Seconds(), 1) }
