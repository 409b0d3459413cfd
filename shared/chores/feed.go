package chores

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
)

// catchUp feeds the catch-up lane from the tenant's backlog. It goes round all
// the ranges, so that those of paused triggers block none behind them.
func (t *turn) catchUp() (progress, error) {
	if t.room == 0 {
		return blocked, nil
	}
	fromStart := len(t.chore.Cursor) == 0
	ranges, last, err := nextPage(t.W, t.chore, store.Backlog, ofTenant(t.chore), rowsPerStep)
	switch {
	case err != nil:
		return blocked, err
	case fromStart && len(ranges) == 0:
		return finished, nil
	}
	if err := t.CatchUp(ranges, t.room); err != nil || fromStart && last {
		return blocked, err // the chore's own row is unchanged
	}
	return paced, nil
}

// feedBatch feeds the backfill lane from a backfill or a redrive.
func (t *turn) feedBatch() (progress, error) {
	b, err := store.Batches.Get(t.W, t.chore.Tenant, t.chore.Subject)
	if b == nil {
		return finished, err
	}
	done, err := t.Abandoned(b)
	switch {
	case err != nil:
	case done || b.Made >= b.Total:
		done = true
	case t.room == 0:
		return blocked, nil
	case b.Kind == store.RedriveBatch:
		done, err = t.redrive(b)
	default:
		var trigger *store.Trigger
		if trigger, err = store.Triggers.Get(t.W, b.Tenant, b.Trigger); trigger == nil || trigger.Paused {
			return blocked, err
		}
		done, err = t.backfill(b)
	}
	if !done {
		return paced, err
	}
	t.DropRest(b)
	return finished, err
}

func (t *turn) backfill(b *store.Batch) (done bool, err error) {
	schedule, err := b.Instants()
	if err != nil {
		return false, err
	}
	after := b.From.Add(-time.Nanosecond)
	if len(t.chore.Cursor) > 0 {
		if err := after.UnmarshalText(t.chore.Cursor); err != nil {
			return false, err
		}
	}
	var instants []time.Time
	for !done && len(instants) < t.room {
		next, ok := schedule.Next(after)
		if done = !ok || !next.Before(b.To); !done {
			instants, after = append(instants, next), next
		}
	}
	t.Backfill(b, instants)
	t.chore.Cursor, err = after.MarshalText()
	return done || b.Made >= b.Total, err
}

func (t *turn) redrive(b *store.Batch) (done bool, err error) {
	failures, last, err := nextPage(t.W, t.chore, store.Failures, b.FailureRange(), t.room)
	if err != nil {
		return false, err
	}
	var ids []fire.ID
	for _, f := range failures {
		if b.Selects(f) {
			ids = append(ids, f.ID)
		}
	}
	err = t.Redrive(b, ids)
	return last || b.Made >= b.Total, err
}
