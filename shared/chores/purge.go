package chores

import (
	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// The stages of a purge.
const (
	purgeInbox = iota
	purgeQueues
	purgeParked
	purgeBacklog
	purged
)

// purge goes through everything that a tenant has waiting, and cancels what is doomed.
func (t *turn) purge() (progress, error) {
	var ids []fire.ID
	var last bool
	var err error
	switch t.chore.Stage {
	case purgeInbox:
		// Work accepted just before the purge may still be on its way to its queue.
		t.chore.Stage++
		return paced, nil
	case purgeQueues:
		queues := t.ofTenant()
		queues.Before = table.Key{store.Upcoming}
		var entries []*store.Entry
		entries, last, err = nextPage(t, store.Lines, queues, rowsPerStep)
		for _, e := range entries {
			ids = append(ids, e.FireID())
		}
	case purgeParked:
		var parked []*store.Parking
		parked, last, err = nextPage(t, store.Parked, t.ofTenant(), rowsPerStep)
		for _, p := range parked {
			ids = append(ids, p.FireID())
		}
	default:
		var ranges []*store.Arrears
		if ranges, last, err = nextPage(t, store.Backlog, t.ofTenant(), rowsPerStep); err == nil {
			err = t.CatchUp(ranges, 0)
		}
	}
	if err != nil {
		return blocked, err
	}
	if last {
		t.chore.Stage++
	}
	return busyUntil(t.chore.Stage == purged), t.CancelDoomed(ids)
}

// purgePool orders a purge for each tenant that has work waiting.
func (t *turn) purgePool() (progress, error) {
	counters, last, err := nextPage(t, store.Counters, table.Range{Prefix: table.Key{t.chore.Pool}}, rowsPerStep)
	for _, c := range counters {
		if c.Backlog > 0 || c.Waiting(fair.OnTime)+c.Waiting(fair.CatchUp)+c.Waiting(fair.Backfill) > 0 {
			t.Purge(c.Tenant)
		}
	}
	return busyUntil(last), err
}
