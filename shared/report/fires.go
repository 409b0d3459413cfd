package report

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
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
func (s Service) Fires(ctx context.Context, tenant string, filter FireFilter, page Page) (wire.List[wire.Fire], error) {
	after, limit, err := page.open()
	if err := cmp.Or(err, filter.check()); err != nil {
		return wire.List[wire.Fire]{}, err
	}
	return viewTenant(ctx, s, tenant, func(v tenantView) (wire.List[wire.Fire], error) {
		sources, err := v.sources(filter)
		if err != nil {
			return wire.List[wire.Fire]{}, err
		}
		return mergedPage(sources, filter, after, limit)
	})
}

// mergedPage reads its sources in step, so that one cursor serves them all.
func mergedPage(sources []source, filter FireFilter, after position, limit int) (wire.List[wire.Fire], error) {
	list := wire.List[wire.Fire]{Items: []wire.Fire{}}
	for seen := 0; seen < scanBudget && len(list.Items) < limit; seen += chunk(limit, seen) {
		var merged []wire.Fire
		var reached position // as far as every source has been read; the start once all are exhausted
		for _, read := range sources {
			items, last, err := read(after, chunk(limit, seen))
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
				list.Next = place(&list.Items[limit-1]).cursor()
				return list, nil
			}
			list.Items = append(list.Items, merged[i])
		}
		if reached.isStart() {
			return list, nil
		}
		after = reached
	}
	list.Next = after.cursor()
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
		skip, err := v.skipAt(id.Trigger, id.Instant)
		if skip == nil || id.Tag != "" || !skip.First.Equal(id.Instant) {
			return wire.Fire{}, cmp.Or(err, refuse.NotFound("fire", key))
		}
		return describeSkip(skip), nil
	})
}

func (v tenantView) withAttempts(f *store.Fire) (wire.Fire, error) {
	d := v.describe(f)
	d.Attempts = []wire.Attempt{}
	err := store.Each(v.r, store.Attempts, table.Range{Prefix: store.FireKey(f.ID)}, func(a *store.Attempt) {
		d.Attempts = append(d.Attempts, wire.Attempt{
			Number: a.Number, Started: a.Started, Ended: a.Ended, Outcome: a.Outcome,
			Status: a.Status, Error: a.Error, Response: table.Text(string(a.Response)),
		})
	})
	if f.State == fire.Running {
		d.Attempts = append(d.Attempts, wire.Attempt{Number: f.Attempts, Started: f.Started})
	}
	return d, err
}

// unstarted reports whether a fire could be void, which takes its stint to tell.
func unstarted(f *store.Fire) bool {
	return f.Origin == fire.FromSchedule && f.State == fire.Waiting && f.Attempts == 0
}

// visible drops nil fires, and those that exist only because admission runs
// ahead: their instant is still to come or, after a change, never came.
func (v tenantView) visible(fires []*store.Fire) ([]*store.Fire, error) {
	fires = slices.DeleteFunc(fires, func(f *store.Fire) bool {
		return f == nil || unstarted(f) && f.Instant.After(v.now)
	})
	index := map[stintID]int{}
	var keys []table.Key
	for _, f := range fires {
		id := stintID{f.Trigger, f.Generation}
		if _, known := index[id]; !known && unstarted(f) {
			index[id], keys = len(keys), append(keys, table.Key{f.Tenant, f.Trigger, f.Generation})
		}
	}
	stints, err := store.Stints.GetMany(v.r, keys)
	if err != nil {
		return nil, err
	}
	fires = slices.DeleteFunc(fires, func(f *store.Fire) bool {
		return unstarted(f) && void(f, stints[index[stintID{f.Trigger, f.Generation}]])
	})
	return fires, v.blamePauses(fires)
}

// blamePauses gives the waiting fires of paused triggers that reason. Their rows
// get it only once a slot has reached them.
func (v tenantView) blamePauses(fires []*store.Fire) error {
	held := map[string][]*store.Fire{}
	var keys []table.Key
	for _, f := range fires {
		if f.State == fire.Waiting && f.Pausable() {
			if held[f.Trigger] == nil {
				keys = append(keys, table.Key{f.Tenant, f.Trigger})
			}
			held[f.Trigger] = append(held[f.Trigger], f)
		}
	}
	triggers, err := store.Readable(store.Triggers.GetMany(v.r, keys))
	for _, t := range triggers {
		if t != nil && t.Paused {
			for _, f := range held[t.Name] {
				f.Reason = fire.Paused
			}
		}
	}
	return err
}

func void(f *store.Fire, admittedBy *store.Stint) bool {
	return f.Untouched() && admittedBy != nil && admittedBy.EndedBefore(f.Instant)
}

// skipAt returns the skipped range that spans a time, or nil.
func (v tenantView) skipAt(trigger string, at time.Time) (*store.Skip, error) {
	var oldest *store.Skip
	span := table.Range{Prefix: table.Key{v.name, trigger}, Through: table.Key{at}}
	err := store.Each(v.r, store.Skips, span, func(s *store.Skip) { oldest = s })
	if oldest == nil || oldest.First.After(at) {
		return nil, err
	}
	return oldest, err
}

func describeSkip(s *store.Skip) wire.Fire {
	return wire.Fire{
		Key: fire.ID{Tenant: s.Tenant, Trigger: s.Trigger, Instant: s.First}.Key(), Trigger: s.Trigger,
		Class: fire.OnTime, Origin: fire.FromSchedule, State: fire.Skipped, Reason: s.Reason,
		Instant: s.First, Due: s.First, Through: s.Last, Count: s.Count,
	}
}
