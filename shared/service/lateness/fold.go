package lateness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/usage"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// maxRows keeps a commit within Spanner's mutation limit, whatever a message
// names. Marks past it stay in the outbox, and are published again.
var maxRows = table.MaxMutations / max(len(store.HourlyUsages.Schema().Columns), len(store.Histograms.Schema().Columns))

// fixedRows is what an event may need besides its hours: the histograms of its
// tenant and pool, and the row of the hour in which it started.
const fixedRows = 3

// marksPerRow is how many marks can be deleted for the mutations of one row.
const marksPerRow = 10

// Fold counts the events of those of a message's marks that are still in the
// outbox, and deletes the marks in the same commit. It returns the events that
// it counted. An error that is [ErrMalformed] is not worth another try.
func Fold(ctx context.Context, storage lifecycle.Store, message []byte) (pool string, counted []fire.Event, err error) {
	pool, keys, err := markKeys(message)
	if err != nil {
		return "", nil, err
	}
	err = storage.DB.Update(ctx, func(w table.Writer) error {
		marks, err := store.Outbox.GetMany(store.SkipDamaged(w), keys)
		if err != nil {
			return err
		}
		f := folding{pool: pool, retention: storage.Retention, cells: map[cell]*Summary{}, uses: usage.NewTally(pool, storage.Retention)}
		counted = nil
		for _, m := range marks {
			if m == nil {
				continue
			}
			events := m.Decode()
			if !f.addMark(events) {
				break
			}
			f.shard, counted = m.Shard, append(counted, events...)
			store.Outbox.DeleteRow(w, m)
		}
		return f.write(w, storage.Now())
	})
	if err != nil {
		return pool, nil, fmt.Errorf("fold attempt events of pool %s: %w", pool, err)
	}
	return pool, counted, nil
}

// cell is one histogram row. It has no tenant if it is the pool's.
type cell struct {
	tenant string
	minute int64
	class  fire.Class
}

// folding is what one commit adds.
type folding struct {
	pool      string
	shard     int
	retention time.Duration
	cells     map[cell]*Summary
	uses      *usage.Tally
	marks     int
}

// addMark adds the events of one mark, unless the commit might then be too
// large. The first mark always fits, since its events share the rows.
func (f *folding) addMark(events []fire.Event) (added bool) {
	maxHours := max((maxRows-1)/max(len(events), 1)-fixedRows, 1)
	rows := len(f.cells) + f.uses.Rows() + f.marks/marksPerRow + 1
	for i := range events {
		rows += fixedRows + min(usage.Hours(&events[i]), maxHours)
	}
	if f.marks > 0 && rows > maxRows {
		return false
	}
	f.marks++
	for i := range events {
		f.addLateness(&events[i])
		f.uses.Add(&events[i], maxHours)
	}
	return true
}

func (f *folding) addLateness(e *fire.Event) {
	minute, class := e.Started.Unix()/60, e.Class
	if e.WithinQuota {
		class = store.WithinQuota
	}
	for _, c := range [...]cell{{e.Tenant, minute, class}, {"", minute, class}} {
		s := f.cells[c]
		if s == nil {
			s = new(Summary)
			f.cells[c] = s
		}
		s.add(e)
	}
}

func (f *folding) write(w table.Writer, now time.Time) error {
	names := map[string]bool{}
	for c := range f.cells {
		names[c.tenant] = true
	}
	delete(names, "")
	live, err := usage.LiveTenants(w, slices.Collect(maps.Keys(names)))
	if err != nil {
		return err
	}
	if err := f.writeHistograms(w, live); err != nil {
		return err
	}
	return f.uses.Write(w, live, now)
}

func (f *folding) writeHistograms(w table.Writer, live map[string]*store.Tenant) error {
	var rows []*store.Histogram
	var sums []*Summary
	var keys []table.Key
	for c, s := range f.cells {
		minute := time.Unix(c.minute*60, 0).UTC()
		h := &store.Histogram{Scope: c.tenant, Minute: minute, Class: c.class, Expires: minute.Add(time.Minute + f.retention)}
		if c.tenant == "" {
			h.Scope, h.Shard = store.PoolScope(f.pool), f.shard
		} else if live[c.tenant] == nil {
			continue
		}
		rows, sums, keys = append(rows, h), append(sums, s), append(keys, table.Key{h.Scope, h.Minute, h.Class, h.Shard})
	}
	stored, err := store.Histograms.GetMany(store.SkipDamaged(w), keys)
	if err != nil {
		return err
	}
	for i, h := range rows {
		if stored[i] != nil {
			sums[i].Merge(stored[i])
		}
		sums[i].fill(h)
		store.Histograms.Put(w, h)
	}
	return nil
}
