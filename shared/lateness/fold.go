package lateness

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/goccy/go-json"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// maxCells keeps a commit within Spanner's mutation limit, whatever a message
// names. Marks past it stay in the outbox, and are published again.
const maxCells = 2 * MaxEvents

// Fold counts the events of those of a message's marks that are still in the
// outbox, and deletes the marks in the same commit. It returns the events that
// it counted. An error that is [ErrMalformed] is not worth another try.
func Fold(ctx context.Context, books lifecycle.Books, message []byte) (pool string, counted []fire.Event, err error) {
	pool, keys, err := markKeys(message)
	if err != nil {
		return "", nil, err
	}
	err = books.DB.Update(ctx, func(w table.Writer) error {
		marks, err := store.Readable(store.Outbox.GetMany(w, keys))
		if err != nil {
			return err
		}
		f := folding{pool: pool, retention: books.Retention, cells: map[cell]*Summary{}, uses: map[hour]*store.Use{}}
		counted = nil
		for _, m := range marks {
			if m == nil || len(f.cells) >= maxCells {
				continue
			}
			events := Events(m)
			for i := range events {
				f.add(&events[i])
			}
			f.shard, counted = m.Shard, append(counted, events...)
			store.Outbox.DeleteRow(w, m)
		}
		return f.write(w)
	})
	if err != nil {
		return pool, nil, fmt.Errorf("fold attempt events of pool %s: %w", pool, err)
	}
	return pool, counted, nil
}

// Events decodes a mark. A damaged one is reported, and has none.
func Events(m *store.Mark) []fire.Event {
	var events []fire.Event
	if err := json.Unmarshal(m.Events, &events); err != nil {
		slog.Error("unreadable attempt events", "pool", m.Pool, "at", m.At, "error", err)
		return nil
	}
	return events
}

// cell is one histogram row. It has no tenant if it is the pool's.
type cell struct {
	tenant string
	minute int64
	class  fire.Class
}

type hour struct {
	tenant string
	start  int64
}

// folding is what one commit adds.
type folding struct {
	pool      string
	shard     int
	retention time.Duration
	cells     map[cell]*Summary
	uses      map[hour]*store.Use
}

func (f *folding) add(e *fire.Event) {
	minute := e.Started.Unix() / 60
	for _, c := range [...]cell{{e.Tenant, minute, e.Class}, {"", minute, e.Class}} {
		s := f.cells[c]
		if s == nil {
			s = new(Summary)
			f.cells[c] = s
		}
		s.add(e)
	}
	h := hour{e.Tenant, minute / 60}
	u := f.uses[h]
	if u == nil {
		start := e.Started.UTC().Truncate(time.Hour)
		u = &store.Use{Pool: f.pool, Hour: start, Tenant: e.Tenant, Expires: start.Add(time.Hour + f.retention)}
		f.uses[h] = u
	}
	u.Attempts++
	u.SlotSeconds += max(e.Ended.Sub(e.Started), 0).Seconds()
	if e.Outcome == fire.Success {
		u.Succeeded++
	}
	switch e.Class {
	case fire.CatchUp:
		u.CatchUp++
	case fire.Backfill:
	default:
		u.WaitSeconds += e.Lateness().Seconds()
	}
}

func (f *folding) write(w table.Writer) error {
	live, err := f.liveTenants(w)
	if err != nil {
		return err
	}
	if err := f.writeHistograms(w, live); err != nil {
		return err
	}
	return f.writeUses(w, live)
}

// liveTenants leaves out those being erased, whose rows must not come back.
func (f *folding) liveTenants(r table.Reader) (map[string]bool, error) {
	keys := make([]table.Key, 0, len(f.uses))
	for h := range f.uses {
		keys = append(keys, table.Key{h.tenant})
	}
	tenants, err := store.Readable(store.Tenants.GetMany(r, keys))
	live := make(map[string]bool, len(tenants))
	for _, t := range tenants {
		if t != nil && !t.Deleting {
			live[t.Name] = true
		}
	}
	return live, err
}

func (f *folding) writeHistograms(w table.Writer, live map[string]bool) error {
	var rows []*store.Histogram
	var sums []*Summary
	var keys []table.Key
	for c, s := range f.cells {
		minute := time.Unix(c.minute*60, 0).UTC()
		h := &store.Histogram{Scope: c.tenant, Minute: minute, Class: c.class, Expires: minute.Add(time.Minute + f.retention)}
		if c.tenant == "" {
			h.Scope, h.Shard = store.PoolScope(f.pool), f.shard
		} else if !live[c.tenant] {
			continue
		}
		rows, sums, keys = append(rows, h), append(sums, s), append(keys, table.Key{h.Scope, h.Minute, h.Class, h.Shard})
	}
	stored, err := store.Readable(store.Histograms.GetMany(w, keys))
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

func (f *folding) writeUses(w table.Writer, live map[string]bool) error {
	var rows []*store.Use
	var keys []table.Key
	for _, u := range f.uses {
		if live[u.Tenant] {
			rows, keys = append(rows, u), append(keys, table.Key{u.Pool, u.Hour, u.Tenant})
		}
	}
	stored, err := store.Readable(store.Uses.GetMany(w, keys))
	if err != nil {
		return err
	}
	for i, u := range rows {
		if stored[i] != nil {
			AddUse(u, stored[i])
		}
		store.Uses.Put(w, u)
	}
	return nil
}

// AddUse adds the figures of more to sum.
func AddUse(sum, more *store.Use) {
	sum.Attempts += more.Attempts
	sum.Succeeded += more.Succeeded
	sum.CatchUp += more.CatchUp
	sum.SlotSeconds += more.SlotSeconds
	sum.WaitSeconds += more.WaitSeconds
}
