package chores

import (
	"context"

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

// sighting is what a step learns in a snapshot before its transaction, where a
// scan would lock ranges that rounds and outcomes write to.
type sighting struct {
	waiting []fire.ID
	// tenants are those of a pool that have work waiting.
	tenants []string
	// cursor follows the page that was read, unless that was the last.
	cursor []byte
	last   bool

	eventsPending bool
}

func (w *Worker) look(ctx context.Context, chore store.Chore) (seen sighting, err error) {
	if chore.Kind != store.PurgeChore && chore.Kind != store.EraseChore {
		return seen, nil
	}
	err = w.books.DB.View(ctx, func(r table.Reader) (err error) {
		switch {
		case chore.Kind == store.EraseChore:
			if chore.Stage >= len(erasers) {
				seen.eventsPending, err = eventsPending(r, chore.Tenant)
			}
		case chore.Tenant == "":
			var counters []*store.Counter
			counters, seen.last, err = nextPage(r, &chore, store.Counters, table.Range{Prefix: table.Key{chore.Pool}}, rowsPerStep)
			for _, c := range counters {
				if c.Backlog+c.Waiting(fair.OnTime)+c.Waiting(fair.CatchUp)+c.Waiting(fair.Backfill) > 0 {
					seen.tenants = append(seen.tenants, c.Tenant)
				}
			}
		case chore.Stage == purgeQueues:
			queues := ofTenant(&chore)
			queues.Before = table.Key{store.Upcoming}
			var entries []*store.Entry
			entries, seen.last, err = nextPage(r, &chore, store.Lines, queues, rowsPerStep)
			for _, e := range entries {
				seen.waiting = append(seen.waiting, e.FireID())
			}
		case chore.Stage == purgeParked:
			var parked []*store.Parking
			parked, seen.last, err = nextPage(r, &chore, store.Parked, ofTenant(&chore), rowsPerStep)
			for _, p := range parked {
				seen.waiting = append(seen.waiting, p.FireID())
			}
		}
		return err
	})
	seen.cursor = chore.Cursor
	return seen, err
}

// purge goes through everything that a tenant has waiting, and cancels what is doomed.
func (t *turn) purge() (_ progress, err error) {
	last := t.seen.last
	switch t.chore.Stage {
	case purgeInbox:
		// Work accepted just before the purge may still be on its way to its queue.
		t.chore.Stage++
		return paced, nil
	case purgeBacklog:
		var ranges []*store.Arrears
		if ranges, last, err = nextPage(t.W, t.chore, store.Backlog, ofTenant(t.chore), rowsPerStep); err == nil {
			err = t.CatchUp(ranges, 0)
		}
	default:
		t.chore.Cursor, err = t.seen.cursor, t.CancelDoomed(t.seen.waiting)
	}
	if last {
		t.chore.Stage++
	}
	return busyUntil(t.chore.Stage == purged), err
}

// purgePool orders a purge for each tenant that has work waiting.
func (t *turn) purgePool() (progress, error) {
	for _, tenant := range t.seen.tenants {
		t.Purge(tenant)
	}
	t.chore.Cursor = t.seen.cursor
	return busyUntil(t.seen.last), nil
}
