package latency_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/latency"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

type row struct{ ID int }

var rows = table.Define[row]("Rows", 1)

func TestDelays(t *testing.T) {
	get := func(r table.Reader) func() error {
		return func() error { _, err := rows.Get(r, 1); return err }
	}
	twice := func(r table.Reader) func() error {
		return func() error { return errors.Join(get(r)(), get(r)()) }
	}
	scan := func(ranges int) func(table.Reader) error {
		return func(r table.Reader) error { _, err := rows.ScanEach(r, make([]table.Range, ranges)); return err }
	}
	scanLimited := func(ranges, limit int) func(table.Reader) error {
		return func(r table.Reader) error {
			_, err := rows.ScanEach(r, slices.Repeat([]table.Range{{Limit: limit}}, ranges))
			return err
		}
	}
	for name, c := range map[string]struct {
		read func(table.Reader) error
		want time.Duration
	}{
		"no read":                    {func(table.Reader) error { return nil }, 0},
		"two reads in turn":          {func(r table.Reader) error { return twice(r)() }, 6 * time.Millisecond},
		"three side by side":         {func(r table.Reader) error { return r.Together(get(r), get(r), get(r)) }, 3 * time.Millisecond},
		"the slowest of them":        {func(r table.Reader) error { return errors.Join(get(r)(), r.Together(get(r), twice(r))) }, 9 * time.Millisecond},
		"ranges side by side":        {scan(spannerdb.ParallelReads), 3 * time.Millisecond},
		"one range too many":         {scan(spannerdb.ParallelReads + 1), 6 * time.Millisecond},
		"short ranges share reads":   {scanLimited(1000, 5), 3 * time.Millisecond},
		"full ranges are read again": {scanLimited(2*spannerdb.ParallelReads, 1), 9 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				local, err := embedded.Open(embedded.Options{Schemas: []*table.Schema{rows.Schema()}})
				if err != nil {
					t.Fatal(err)
				}
				defer local.Close()
				if err := local.Update(t.Context(), func(w table.Writer) error { rows.Put(w, &row{1}); return nil }); err != nil {
					t.Fatal(err)
				}
				db, ctx := latency.DB{DB: local}, t.Context()
				// Each runs twice at once, and neither waits for the other.
				takes := func(what string, want time.Duration, run func() error) {
					began := time.Now()
					var both errgroup.Group
					both.Go(run)
					both.Go(run)
					if err := both.Wait(); err != nil || time.Since(began) != want {
						t.Errorf("%s took %v with the error %v, want %v", what, time.Since(began), err, want)
					}
				}
				takes("a view", c.want, func() error { return db.View(ctx, c.read) })
				takes("an update that only reads", c.want, func() error {
					return db.Update(ctx, func(w table.Writer) error { return c.read(w) })
				})
				takes("an update that writes", c.want+10*time.Millisecond, func() error {
					return db.Update(ctx, func(w table.Writer) error { rows.Put(w, &row{1}); return c.read(w) })
				})
			})
		})
	}
}
