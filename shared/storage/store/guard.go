package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// FormatCacheTime is how long a process relies on the format that it last read. A
// migration waits longer than that, and than any commit, before it converts a row.
const FormatCacheTime = 5 * time.Second

// GuardFormat returns a DB that refuses every transaction while the data is not of this
// program's format. That costs one read in each FormatTrust, and none when idle.
func GuardFormat(db table.DB) table.DB { return &guard{DB: db} }

type guard struct {
	table.DB
	// confirmed is when the last read that found our format was sent.
	confirmed atomic.Pointer[time.Time]
}

func (g *guard) View(ctx context.Context, fn func(table.Reader) error) error {
	return g.DB.View(ctx, func(r table.Reader) error {
		if err := g.check(r); err != nil {
			return err
		}
		return fn(r)
	})
}

func (g *guard) Update(ctx context.Context, fn func(table.Writer) error) error {
	return g.DB.Update(ctx, func(w table.Writer) error {
		if err := g.check(w); err != nil {
			return err
		}
		if err := fn(w); err != nil {
			return err
		}
		return g.check(w) // the process may have stalled in fn
	})
}

func (g *guard) check(r table.Reader) error {
	now := time.Now()
	if confirmed := g.confirmed.Load(); confirmed != nil && now.Sub(*confirmed) < FormatCacheTime {
		return nil
	}
	format, err := ReadFormat(r)
	if err != nil {
		return err
	}
	if err := format.Check(); err != nil {
		return err
	}
	g.confirmed.Store(new(now))
	return nil
}
