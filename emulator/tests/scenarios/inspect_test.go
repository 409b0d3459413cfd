package scenarios

import (
	"context"
	"slices"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// commit is what one transaction of dispatch is about to write.
type commit struct {
	table.Writer
	changes []table.RowWrite
}

func (c *commit) Write(change table.RowWrite) {
	c.changes = append(c.changes, change)
	c.Writer.Write(change)
}

func (c *commit) touches(schema *table.Schema) bool {
	return slices.ContainsFunc(c.changes, func(change table.RowWrite) bool { return change.Schema == schema })
}

func (c *commit) isRound() bool { return c.touches(store.Leases.Schema()) }

// written returns the rows of one type that a commit stores or deletes whole.
func written[R any](c *commit) (rows []*R) {
	for _, change := range c.changes {
		if row, ok := change.Row.(*R); ok {
			rows = append(rows, row)
		}
	}
	return rows
}

type inspectedDB struct {
	table.DB
	inspect func(*commit) error
}

func (db inspectedDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	return db.DB.Update(ctx, func(w table.Writer) error {
		c := &commit{Writer: w}
		if err := fn(c); err != nil || virtual.ProcessOf(ctx).Function != functions.Dispatch {
			return err
		}
		return db.inspect(c)
	})
}

// inspecting shows each commit of dispatch to a function, whose error fails it.
func inspecting(o virtual.Options, inspect func(*commit) error) virtual.Options {
	o.WrapDB = func(db table.DB) table.DB { return inspectedDB{db, inspect} }
	return o
}

type watchedDB struct {
	table.DB
	watch func(*table.Schema, []table.Row)
}

type watchedReader struct {
	table.Reader
	scanned map[*table.Schema][]table.Row
}

func (r watchedReader) ReadRanges(schema *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	found, err := r.Reader.ReadRanges(schema, ranges)
	r.scanned[schema] = append(r.scanned[schema], slices.Concat(found...)...)
	return found, err
}

func (db watchedDB) View(ctx context.Context, fn func(table.Reader) error) error {
	scanned := map[*table.Schema][]table.Row{}
	err := db.DB.View(ctx, func(r table.Reader) error { return fn(watchedReader{r, scanned}) })
	for schema, rows := range scanned {
		db.watch(schema, rows)
	}
	return err
}

// watchingScans shows a function what each snapshot scanned, before its reader goes on.
func watchingScans(o virtual.Options, watch func(*table.Schema, []table.Row)) virtual.Options {
	o.WrapDB = func(db table.DB) table.DB { return watchedDB{db, watch} }
	return o
}
