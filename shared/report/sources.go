package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// maxGathered is the most waiting fires that are worth finding through their
// lines. With more than that, a scan of history soon meets a page of them.
const maxGathered = 30_000

// source looks at up to limit rows that follow a position, and returns their
// items and the position of the last. That is the start if no rows are left.
type source func(after position, limit int) (items []wire.Fire, last position, err error)

// locator is a source of the IDs of fires.
type locator func(after position, limit int) ([]fire.ID, error)

// sources picks the cheapest way to every item that a filter could select.
func (v tenantView) sources(filter FireFilter) ([]source, error) {
	if filter.Batch != "" {
		b, err := store.Batches.Get(v.r, v.name, table.Text(filter.Batch))
		if err != nil {
			return nil, err
		}
		if b != nil && b.Kind != store.JobBatch {
			filter.Trigger, filter.From = cmp.Or(filter.Trigger, b.Trigger), later(filter.From, b.From)
			filter.To = cmp.Or(filter.To, b.To)
		}
	}
	fires, err := v.fireSource(filter)
	if !allows(filter.State, fire.Skipped) || !allows(filter.Class, fire.OnTime) || filter.Batch != "" {
		return []source{fires}, err
	}
	return []source{fires, v.skipSource(filter)}, err
}

func (v tenantView) fireSource(filter FireFilter) (source, error) {
	switch {
	case filter.State == fire.Failed:
		return v.fetch(filter, marked(v, store.Failures, filter.Window, func(f *store.Failure) fire.ID { return f.ID })), nil
	case filter.State == fire.Skipped:
		return v.fetch(filter, marked(v, store.SkippedFires, filter.Window, func(f *store.SkippedFire) fire.ID { return f.ID })), nil
	case filter.State == fire.Running, filter.State == fire.Waiting && v.waiting() <= maxGathered:
		ids, err := v.unfinished(filter)
		return v.fetch(filter, listed(ids)), err
	case filter.Trigger != "":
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
		return triggerFires(v.r, v.name, filter.Trigger, filter.Window, after, limit)
	}
}

func triggerFires(r table.Reader, tenant, trigger string, w Window, after position, limit int) ([]fire.ID, error) {
	span := newestFirst(table.Key{tenant, trigger}, w, after, table.Key{after.At, after.Tag})
	span.Limit = limit
	keys, err := store.FiresByTrigger.Keys(r, span)
	ids := make([]fire.ID, len(keys))
	for i, key := range keys {
		ids[i] = fire.ID{Tenant: tenant, Trigger: trigger, Instant: key[1].(time.Time), Tag: key[3].(string)}
	}
	return ids, err
}

// listed locates the fires of ids, which are in order.
func listed(ids []fire.ID) locator {
	return func(after position, limit int) ([]fire.ID, error) {
		rest := ids
		if !after.isStart() {
			i, found := slices.BinarySearchFunc(ids, after, func(id fire.ID, p position) int { return positionOf(id).compare(p) })
			if rest = ids[i:]; found {
				rest = rest[1:]
			}
		}
		return rest[:min(limit, len(rest))], nil
	}
}

// unfinished finds waiting or running fires by their places, since an old one
// may lie under any amount of history. Some of the places may be stale.
func (v tenantView) unfinished(filter FireFilter) ([]fire.ID, error) {
	var ids []fire.ID
	add := func(id fire.ID) {
		if id.Tenant == v.name && allows(filter.Trigger, id.Trigger) && filter.overlaps(id.Instant, id.Instant) {
			ids = append(ids, id)
		}
	}
	err := store.Each(v.r, store.Slots, table.Range{Prefix: table.Key{v.pool.Name}}, func(s *store.Slot) { add(s.FireID()) })
	if err == nil && filter.State == fire.Waiting {
		err = v.eachWaiting(add)
	}
	order := func(a, b fire.ID) int { return positionOf(a).compare(positionOf(b)) }
	slices.SortFunc(ids, order)
	return slices.CompactFunc(ids, func(a, b fire.ID) bool { return order(a, b) == 0 }), err
}

func (v tenantView) eachWaiting(visit func(fire.ID)) error {
	mail, err := ReadMail(v.r, v.name)
	for _, e := range mail.Added(v.name) {
		if e.Line != store.Upcoming {
			visit(e.FireID())
		}
	}
	queues := table.Range{Prefix: table.Key{v.name}, Before: table.Key{store.Line(fair.Queues)}}
	return cmp.Or(err,
		store.Each(v.r, store.Lines, queues, func(e *store.Entry) { visit(e.FireID()) }),
		store.Each(v.r, store.Parked, table.Range{Prefix: table.Key{v.name}}, func(p *store.Parking) { visit(p.FireID()) }))
}

// skipSource cannot start at the window's end, since a range that ends after it
// may have begun before.
func (v tenantView) skipSource(filter FireFilter) source {
	return func(after position, limit int) (items []wire.Fire, last position, err error) {
		scan := store.SkipsByTime.Scan
		span := newestFirst(table.Key{v.name}, Window{From: filter.From}, after, table.Key{after.At, after.Name})
		if filter.Trigger != "" {
			scan = store.Skips.Scan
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
