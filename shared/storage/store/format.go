package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// FormatVersion is the version of the stored data that this program reads and
// writes. Only package migrate reads an older one.
const FormatVersion = 2

// Format is the one row that says how the rest is to be read.
type Format struct {
	Product string

	Version int

	// Migration is set from a migration's first commit until its last.
	Migration *Migration
	Written   time.Time `table:"commit"`
}

// Migration is the progress of a migration.
type Migration struct {
	// To is the format version that it leads to.
	To int `json:"to"`
	// QuietSince is when anything but the migration was last known to write.
	QuietSince time.Time `json:"quiet_since"`
	// Step names the step in progress, and After is the last key that it has done.
	Step  string          `json:"step,omitempty"`
	After []table.KeyPart `json:"after,omitempty"`
}

// Product is the key of the one Format.
const Product = "fairlane"

// ReadFormat returns nil for a database that has never been used.
func ReadFormat(r table.Reader) (*Format, error) {
	format, err := Formats.Get(r, Product)
	if err != nil {
		return nil, fmt.Errorf("read the data's format version: %w", err)
	}
	return format, nil
}

// Newer reports whether a later Fairlane wrote the data, or has begun to migrate it.
func (f *Format) Newer() bool {
	return f.Version > FormatVersion || f.Migration != nil && f.Migration.To > FormatVersion
}

// Check refuses every format but this program's own.
func (f *Format) Check() error {
	switch {
	case f == nil:
		return refuse.As(refuse.Unavailable, "the data has no format version")
	case f.Version > FormatVersion:
		return refuse.As(refuse.Unavailable, "the data has format version %d, but this Fairlane reads only version %d: run a newer one",
			f.Version, FormatVersion)
	case f.Migration != nil:
		return refuse.As(refuse.Unavailable, "the data is being migrated to format version %d: if that has stopped, run that release's fairlane migrate again",
			f.Migration.To)
	case f.Version < FormatVersion:
		return refuse.As(refuse.Unavailable, "the data has format version %d, but this Fairlane reads only version %d: run fairlane migrate",
			f.Version, FormatVersion)
	}
	return nil
}

// Prepare gives a new database its format version and its default pool, and
// refuses one of another format.
func Prepare(ctx context.Context, db table.DB) error {
	return db.Update(ctx, func(w table.Writer) error {
		format, err := ReadFormat(w)
		if err != nil {
			return err
		}
		if format != nil {
			return format.Check()
		}
		Formats.Put(w, &Format{Product: Product, Version: FormatVersion})
		Pools.Put(w, NewPool(wire.DefaultPool))
		return nil
	})
}

// FormatCacheTime is how long a process relies on the format that it last read. A
// migration waits longer than that, and than any commit, before it converts a row.
const FormatCacheTime = 5 * time.Second

// GuardFormat returns a DB that refuses every transaction while the data is not of this program's format.
// That costs one read in each FormatCacheTime, and none when idle.
func GuardFormat(db table.DB) table.DB { return &formatGuard{DB: db} }

type formatGuard struct {
	table.DB
	// confirmed is when the last read that found our format was sent.
	confirmed atomic.Pointer[time.Time]
}

func (g *formatGuard) View(ctx context.Context, fn func(table.Reader) error) error {
	return g.DB.View(ctx, func(r table.Reader) error {
		if err := g.check(r); err != nil {
			return err
		}
		return fn(r)
	})
}

func (g *formatGuard) Update(ctx context.Context, fn func(table.Writer) error) error {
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

func (g *formatGuard) check(r table.Reader) error {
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
