package report

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// FireFilter selects fires. A zero field selects all. The window is on instants.
type FireFilter struct {
	Trigger string
	Class   fire.Class
	State   fire.State
	Reason  fire.Reason
	Batch   string
	Window
}

func (f FireFilter) check() error {
	if _, known := fire.Meanings[f.Reason]; !known && f.Reason != "" {
		return invalid.Field("reason", "is not one that GET /v1/reasons lists")
	}
	if f.Trigger != "" {
		if err := fire.CheckName("trigger", f.Trigger); err != nil {
			return err
		}
	}
	return f.Window.check()
}

func (f FireFilter) selects(d *wire.Fire) bool {
	return allows(f.Trigger, d.Trigger) && allows(f.Class, d.Class) && allows(f.State, d.State) &&
		allows(f.Reason, d.Reason) && allows(f.Batch, d.Batch) && f.overlaps(d.Instant, cmp.Or(d.Through, d.Instant))
}

func allows[T ~string](wanted, got T) bool { return wanted == "" || wanted == got }

// Fires lists a tenant's fires and skipped ranges, newest first. A range sorts
// by its last instant, and is listed whole if the window touches it.
func (s Service) Fires(ctx context.Context, tenant string, filter FireFilter, page paging.Page) (wire.List[wire.Fire], error) {
	after, limit, err := parsePage(page)
	if err := cmp.Or(err, filter.check()); err != nil {
		return wire.List[wire.Fire]{}, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.Fire], error) {
		sources, err := v.sources(filter, after)
		if err != nil {
			return wire.List[wire.Fire]{}, err
		}
		return mergedPage(sources, filter, after, limit)
	})
}

// mergedPage reads its sources in step, so that one cursor serves them all.
func mergedPage(sources []source, filter FireFilter, after position, limit int) (wire.List[wire.Fire], error) {
	list := wire.List[wire.Fire]{Items: []wire.Fire{}}
	for seen := 0; seen < paging.MaxRowsScanned && len(list.Items) < limit; seen += paging.NextReadSize(limit, seen) {
		var merged []wire.Fire
		var reached position // as far as every source has been read; the start once all are exhausted
		for _, read := range sources {
			items, last, err := read(after, paging.NextReadSize(limit, seen))
			if errors.Is(err, errGatheredAll) {
				list.Next = paging.Encode(after)
				return list, nil
			}
			if err != nil {
				return list, err
			}
			if !last.isStart() && (reached.isStart() || last.compare(reached) < 0) {
				reached = last
			}
			merged = append(merged, slices.DeleteFunc(items, func(d wire.Fire) bool { return !filter.selects(&d) })...)
		}
		slices.SortStableFunc(merged, func(a, b wire.Fire) int { return place(&a).compare(place(&b)) })
		for i := range merged {
			if !reached.isStart() && place(&merged[i]).compare(reached) > 0 {
				break
			}
			if len(list.Items) == limit {
				list.Next = paging.Encode(place(&list.Items[limit-1]))
				return list, nil
			}
			list.Items = append(list.Items, merged[i])
		}
		if reached.isStart() {
			return list, nil
		}
		after = reached
	}
	list.Next = paging.Encode(after)
	return list, nil
}

// place is where an item stands in the list. Its tag is the last part of its key.
func place(d *wire.Fire) position {
	p := position{At: cmp.Or(d.Through, d.Instant), Name: d.Trigger}
	if d.Origin != fire.FromSchedule {
		p.Tag = strings.ReplaceAll(d.Key[strings.LastIndexByte(d.Key, '~')+1:], "@", ".")
	}
	return p
}

// Fire returns one fire with its attempts, or the skipped range that its key begins.
func (s Service) Fire(ctx context.Context, tenant, key string) (wire.Fire, error) {
	id, err := fire.ParseKey(key)
	if err != nil {
		return wire.Fire{}, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.Fire, error) {
		if id.Tenant != tenant || table.CheckTime(id.Instant) != nil {
			return wire.Fire{}, refuse.NotFound("fire", key)
		}
		f, err := store.Fires.Get(v.r, store.FireKey(id)...)
		if err != nil {
			return wire.Fire{}, err
		}
		shown, err := v.visible([]*store.Fire{f})
		if err != nil {
			return wire.Fire{}, err
		}
		if len(shown) > 0 {
			return v.withAttempts(f)
		}
		skip, err := skipAt(v.r, tenant, id.Trigger, id.Instant)
		if skip == nil || id.Tag != "" || !skip.First.Equal(id.Instant) {
			return wire.Fire{}, cmp.Or(err, refuse.NotFound("fire", key))
		}
		return describeSkip(skip), nil
	})
}

// maxAttemptsShown bounds a fire's attempts, which each redrive adds to.
const maxAttemptsShown = 200

// withAttempts shows a fire's first attempt and its latest ones.
func (v tenantView) withAttempts(f *store.Fire) (wire.Fire, error) {
	d := v.describe(f)
	d.Attempts = []wire.Attempt{}
	found, err := store.Attempts.ScanEach(v.r, []table.Range{
		{Prefix: store.FireKey(f.ID), Through: table.Key{1}},
		{Prefix: store.FireKey(f.ID), After: table.Key{max(f.Attempts-maxAttemptsShown, 0) + 1}, Limit: maxAttemptsShown},
	})
	for _, a := range slices.Concat(found...) {
		d.Attempts = append(d.Attempts, wire.Attempt{
			Number: a.Number, Started: a.Started, Ended: a.Ended, Outcome: a.Outcome,
			Status: a.Status, Error: a.Error, Response: table.ValidUTF8(string(a.Response)),
		})
	}
	if f.State == fire.Running {
		d.Attempts = append(d.Attempts, wire.Attempt{Number: f.Attempts, Started: f.Started})
	}
	return d, err
}

// visible drops nil fires, and those that exist only because admission runs
// ahead: their instant is still to come or, after a change, never came. Those
// that a change has doomed or paused are shown as it will leave them.
func (v tenantView) visible(fires []*store.Fire) ([]*store.Fire, error) {
	outlook, err := lifecycle.ReadForecast(v.r, v.Pool, v.Tenant, fires)
	if err != nil {
		return nil, err
	}
	fires = slices.DeleteFunc(fires, func(f *store.Fire) bool {
		return f == nil || outlook.InstantRemoved(f) ||
			f.Origin == fire.FromSchedule && f.State == fire.Waiting && f.Attempts == 0 && f.Instant.After(v.Now)
	})
	for _, f := range fires {
		outlook.Apply(f)
	}
	return fires, nil
}

// skipAt returns a trigger's skipped range that spans a time, or nil.
func skipAt(r table.Reader, tenant, trigger string, at time.Time) (*store.SkippedRange, error) {
	skip, err := oldestSince(r, store.SkippedRanges, table.Key{tenant, trigger}, at,
		func(s *store.SkippedRange) time.Time { return s.Last }, func(t time.Time) table.Key { return table.Key{t} })
	if skip == nil || skip.First.After(at) {
		return nil, err
	}
	return skip, err
}

func describeSkip(s *store.SkippedRange) wire.Fire {
	return wire.Fire{
		Key: fire.ID{Tenant: s.Tenant, Trigger: s.Trigger, Instant: s.First}.Key(), Trigger: s.Trigger,
		Class: fire.OnTime, Origin: fire.FromSchedule, State: fire.Skipped, Reason: s.Reason,
		Instant: s.First, Due: s.First, Through: s.Last, Count: s.Count,
	}
}
