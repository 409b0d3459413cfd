package report

import (
	"cmp"
	"errors"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// source looks at up to limit rows that follow a position, and returns their
// items and the position of the last. That is the start if no rows are left.
type source func(after position, limit int) (items []wire.Fire, last position, err error)

// locator is a source of the IDs of fires.
type locator func(after position, limit int) ([]fire.ID, error)

// sources picks the cheapest way to every item that a filter could select.
func (v tenantView) sources(filter FireFilter, after position) ([]source, error) {
	if filter.Batch != "" {
		b, err := store.Batches.Get(v.r, v.name, table.ValidUTF8(filter.Batch))
		if err != nil {
			return nil, err
		}
		if b != nil && b.Kind != store.JobBatch {
			filter.Trigger, filter.From = cmp.Or(filter.Trigger, b.Trigger), span.Later(filter.From, b.From)
			filter.To = cmp.Or(filter.To, b.To)
		}
	}
	fires, err := v.fireSource(filter, after)
	if !allows(filter.State, fire.Skipped) || !allows(filter.Class, fire.OnTime) || filter.Batch != "" {
		return []source{fires}, err
	}
	return []source{fires, v.skipSource(filter)}, err
}

func (v tenantView) fireSource(filter FireFilter, after position) (source, error) {
	switch {
	case filter.State == fire.Failed:
		return v.fetch(filter, marked(v, store.Failures, filter.Window, func(f *store.Failure) fire.ID { return f.ID })), nil
	case filter.State == fire.Skipped:
		return v.fetch(filter, marked(v, store.SkippedFires, filter.Window, func(f *store.SkippedFire) fire.ID { return f.ID })), nil
	case filter.State == fire.Running, filter.State == fire.Waiting:
		// With too many to gather, a scan of history soon meets a page of them.
		if locate, err := v.gather(filter, after); !errors.Is(err, store.ErrTooManyRows) {
			return v.fetch(filter, locate), err
		}
	}
	if filter.Trigger != "" {
		return v.fetch(filter, v.byTrigger(filter)), nil
	}
	return func(after position, limit int) ([]wire.Fire, position, error) {
		fires, err := store.Fires.Scan(v.r, v.keyedLikeFires(filter.Window, after, limit))
		if err != nil {
			return nil, position{}, err
		}
		var last position
		if len(fires) == limit {
			last = positionOf(fires[limit-1].ID)
		}
		items, err := v.describeAll(fires)
		return items, last, err
	}, nil
}

func (v tenantView) keyedLikeFires(w Window, after position, limit int) table.Range {
	span := newestFirst(table.Key{v.name}, w, after, table.Key{after.At, after.Name, after.Tag})
	span.Limit = limit
	return span
}

func (v tenantView) describeAll(fires []*store.Fire) ([]wire.Fire, error) {
	fires, err := v.visible(fires)
	items := make([]wire.Fire, len(fires))
	for i, f := range fires {
		items[i] = v.describe(f)
	}
	return items, err
}

func (v tenantView) fetch(filter FireFilter, locate locator) source {
	return func(after position, limit int) (items []wire.Fire, last position, err error) {
		ids, err := locate(after, limit)
		if err != nil {
			return nil, last, err
		}
		if len(ids) == limit {
			last = positionOf(ids[limit-1])
		}
		keys := make([]table.Key, 0, len(ids))
		for _, id := range ids {
			if allows(filter.Trigger, id.Trigger) {
				keys = append(keys, store.FireKey(id))
			}
		}
		fires, err := store.Fires.GetMany(v.r, keys)
		if err == nil {
			items, err = v.describeAll(fires)
		}
		return items, last, err
	}
}

// marked locates fires through a table that has the key of Fires.
func marked[R any](v tenantView, marks *table.Table[R], w Window, id func(*R) fire.ID) locator {
	return func(after position, limit int) ([]fire.ID, error) {
		rows, err := marks.Scan(v.r, v.keyedLikeFires(w, after, limit))
		ids := make([]fire.ID, len(rows))
		for i, row := range rows {
			ids[i] = id(row)
		}
		return ids, err
	}
}

func (v tenantView) byTrigger(filter FireFilter) locator {
	return func(after position, limit int) ([]fire.ID, error) {
		span := newestFirst(table.Key{v.name, filter.Trigger}, filter.Window, after, table.Key{after.At, after.Tag})
		span.Limit = limit
		keys, err := store.FiresByTrigger.Keys(v.r, span)
		ids := make([]fire.ID, len(keys))
		for i, key := range keys {
			ids[i] = fireIDOf(key)
		}
		return ids, err
	}
}

// fireIDOf is the inverse of store.FireKey.
func fireIDOf(key table.Key) fire.ID {
	return fire.ID{Tenant: key[0].(string), Instant: key[1].(time.Time), Trigger: key[2].(string), Tag: key[3].(string)}
}

// skipSource cannot start at the window's end, since a range that ends after it
// may have begun before.
func (v tenantView) skipSource(filter FireFilter) source {
	return func(after position, limit int) (items []wire.Fire, last position, err error) {
		scan := store.SkippedRangesByTime.Scan
		span := newestFirst(table.Key{v.name}, Window{From: filter.From}, after, table.Key{after.At, after.Name})
		if filter.Trigger != "" {
			scan = store.SkippedRanges.Scan
			span = newestFirst(table.Key{v.name, filter.Trigger}, Window{From: filter.From}, after, table.Key{after.At})
		}
		span.Limit = limit
		skips, err := scan(v.r, span)
		for _, s := range skips {
			items = append(items, describeSkip(s))
		}
		if len(items) == limit {
			last = place(&items[limit-1])
		}
		return items, last, err
	}
}
