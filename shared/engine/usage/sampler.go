package usage

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// samplePeriod has no factor in common with a minute, so that samples do not
	// keep meeting the same schedules.
	samplePeriod = 37 * time.Second
	// longWait is the wait from which a queue is worth a write.
	longWait       = 10 * time.Second
	tenantsPerStep = 250
)

// Sampler records the work that waits for long, and the weights of the tenants
// that have work. It writes nothing for an idle tenant, and two at once do no harm.
type Sampler struct {
	store lifecycle.Store
	pool  string
	// period is the one that was last sampled, and after is the last tenant of a
	// pass that has yet to end.
	period time.Time
	after  table.Key
}

// NewSampler returns a Sampler for one pool. It is not safe for concurrent use.
func NewSampler(storage lifecycle.Store, pool string) *Sampler {
	return &Sampler{store: storage, pool: pool, period: storage.Now().Truncate(samplePeriod)}
}

// Step samples the next page of tenants, if a pass is due or under way.
func (s *Sampler) Step(ctx context.Context) (more bool, err error) {
	now := s.store.Now()
	period := now.Truncate(samplePeriod)
	if s.after == nil && period.Equal(s.period) {
		return false, nil
	}
	s.period = period
	var queues map[string]Queue
	if err := s.store.DB.View(ctx, func(r table.Reader) (err error) {
		queues, err = s.nextPage(r, now)
		return err
	}); err != nil {
		return false, err
	}
	if len(queues) > 0 {
		err = s.store.DB.Update(ctx, func(w table.Writer) error { return s.record(w, queues, now) })
	}
	return s.after != nil, err
}

// nextPage returns the tenants that hold slots or have waited for long.
func (s *Sampler) nextPage(r table.Reader, now time.Time) (map[string]Queue, error) {
	counters, err := store.Counters.Scan(store.SkipDamaged(r), table.Range{Prefix: table.Key{s.pool}, After: s.after, Limit: tenantsPerStep})
	if err != nil {
		return nil, err
	}
	if s.after = nil; len(counters) == tenantsPerStep {
		s.after = table.Key{counters[len(counters)-1].Tenant}
	}
	queues := map[string]Queue{}
	var waiting []*store.Counter
	for _, c := range counters {
		if c.InFlight != [fire.Lanes]int{} {
			queues[c.Tenant] = Queue{}
		}
		if QueueOf(c, c.DueAtMost(now.Add(-longWait))).Fires > 0 {
			waiting = append(waiting, c)
		}
	}
	if len(waiting) == 0 {
		return queues, nil
	}
	if pool, err := store.Pools.Get(r, s.pool); pool == nil || pool.Suspended {
		return queues, err
	}
	due, _, err := store.CountDue(r, waiting, now)
	for i := range due {
		queues[waiting[i].Tenant] = QueueOf(waiting[i], due[i])
	}
	return queues, err
}

// record passes over suspended tenants, whose work may wait for ever. A report
// counts that from the queue itself.
func (s *Sampler) record(w table.Writer, queues map[string]Queue, now time.Time) error {
	live, err := LiveTenants(w, slices.Collect(maps.Keys(queues)))
	if err != nil {
		return err
	}
	t, hour := NewTally(s.pool, s.store.Retention), now.Truncate(time.Hour)
	var wanted []*store.HourlyUsage
	for name, tenant := range live {
		if tenant.Suspended {
			continue
		}
		wanted = append(wanted, t.row(name, hour))
		if q := queues[name]; q.Fires > 0 && q.Since.Before(hour) {
			wanted = append(wanted, t.row(name, hour.Add(-time.Hour)))
		}
	}
	rows, err := t.stored(w, wanted)
	for _, u := range rows {
		before := *u
		See(u, queues[u.Tenant], now)
		if u.Weight == 0 || u.Hour.Equal(hour) {
			u.Weight = live[u.Tenant].Weight
		}
		if *u != before {
			store.HourlyUsages.Put(w, u)
		}
	}
	return err
}
