package maintenance

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// catchUp feeds the catch-up lane from the tenant's backlog. It goes round all
// the ranges, so that those of paused triggers block none behind them.
func (t *turn) catchUp() (progress, error) {
	if t.room.fires == 0 {
		return blocked, nil
	}
	fromStart := len(t.item.Cursor) == 0
	ranges, last, err := nextPage(t.W, t.item, store.Backlog, ofTenant(t.item), t.size.Of(rowsPerStep))
	switch {
	case err != nil:
		return blocked, err
	case fromStart && len(ranges) == 0:
		return finished, nil
	}
	if err := t.feedRanges(ranges); err != nil || fromStart && last {
		return blocked, err // the chore's own row is unchanged
	}
	return paced, nil
}

func (t *turn) feedRanges(ranges []*store.MissedRange) error {
	ids := make([]fire.ID, len(ranges))
	for i, missed := range ranges {
		ids[i] = fire.ID{Tenant: missed.Tenant, Trigger: missed.Trigger}
	}
	allowed, err := t.allowances(ids)
	var freely, singly []*store.MissedRange
	for i, n := range allowed {
		if n == t.room.fires {
			freely = append(freely, ranges[i])
		} else if n > 0 && len(singly) < t.room.fires/2 {
			singly = append(singly, ranges[i])
		}
	}
	return cmp.Or(err, t.MakeCatchUpFires(singly, len(singly)), t.MakeCatchUpFires(freely, t.room.fires-len(singly)))
}

// feedBatch feeds the backfill lane from a backfill or a redrive.
func (t *turn) feedBatch() (progress, error) {
	b, err := store.Batches.Get(t.W, t.item.Tenant, t.item.Subject)
	if b == nil {
		return finished, err
	}
	made, cursor := b.Made, t.item.Cursor
	done, err := t.MustCancelBatch(b)
	switch {
	case err != nil:
	case done || b.Made >= b.Total:
		done = true
	case t.room.fires == 0:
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
	if !done && b.Made == made && bytes.Equal(t.item.Cursor, cursor) {
		return blocked, err
	}
	if !done {
		return paced, err
	}
	t.DropUnmadeFires(b)
	return finished, err
}

func (t *turn) backfill(b *store.Batch) (done bool, err error) {
	schedule, err := b.Instants()
	if err != nil {
		return false, err
	}
	allowed, err := t.allowances([]fire.ID{{Tenant: b.Tenant, Trigger: b.Trigger}})
	if err != nil || allowed[0] == 0 {
		return false, err
	}
	after := b.From.Add(-time.Nanosecond)
	if len(t.item.Cursor) > 0 {
		if err := after.UnmarshalText(t.item.Cursor); err != nil {
			return false, err
		}
	}
	var instants []time.Time
	for !done && len(instants) < allowed[0] {
		next, ok := schedule.Next(after)
		if done = !ok || !next.Before(b.To); !done {
			instants, after = append(instants, next), next
		}
	}
	t.MakeBackfillFires(b, instants)
	t.item.Cursor, err = after.MarshalText()
	return done || b.Made >= b.Total, err
}

func (t *turn) redrive(b *store.Batch) (done bool, err error) {
	cursor := t.item.Cursor
	failures, last, err := nextPage(t.W, t.item, store.Failures, b.FailureRange(), t.room.fires)
	if err != nil {
		return false, err
	}
	failures = slices.DeleteFunc(failures, func(f *store.Failure) bool { return !b.Selects(f) })
	ids := make([]fire.ID, len(failures))
	for i, f := range failures {
		ids[i] = f.ID
	}
	n, err := t.redrivable(ids)
	switch {
	case err != nil:
		return false, err
	case n == len(ids):
		err = t.Redrive(b, ids)
		return last || b.Made >= b.Total, err
	case n == 0:
		t.item.Cursor = cursor
		return false, nil
	default:
		return false, cmp.Or(moveCursor(t.item, failures[n-1]), t.Redrive(b, ids[:n]))
	}
}

// redrivable returns how many of some fires, from the first, fit the commit and the lane.
func (t *turn) redrivable(ids []fire.ID) (int, error) {
	n, err := t.CountFittingCommit(ids)
	if err != nil {
		return 0, err
	}
	allowed, err := t.allowances(ids[:n])
	for i, most := range allowed {
		if i >= most {
			return i, err
		}
	}
	return n, err
}
