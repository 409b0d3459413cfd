package embedded

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table/tabletest"
)

type note struct {
	Shelf, ID int
	Written   time.Time `table:"commit"`
	Tags      []string
	Until     time.Time `table:"expires"`
}

var (
	notes     = table.Define[note]("Notes", 2)
	notesByID = notes.Index("NotesByID", "ID", "Shelf")
)

func noteOptions(dir string) Options {
	return Options{Dir: dir, Schemas: []*table.Schema{notes.Schema()}}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func mustOpen(tb testing.TB, options Options) *DB {
	tb.Helper()
	return mustOpenWith(tb, options, vfs.Default, time.Now)
}

func mustOpenWith(tb testing.TB, options Options, fs vfs.FS, now func() time.Time) *DB {
	tb.Helper()
	db, err := open(options, fs, now)
	check(tb, err)
	tb.Cleanup(func() { check(tb, db.Close()) })
	return db
}

func put[R any](tb testing.TB, db *DB, to *table.Table[R], rows ...*R) error {
	tb.Helper()
	return db.Update(tb.Context(), func(w table.Writer) error {
		for _, row := range rows {
			to.Put(w, row)
		}
		return nil
	})
}

func all[T any](tb testing.TB, db *DB, scan func(table.Reader, table.Range) ([]T, error)) (rows []T) {
	tb.Helper()
	check(tb, db.View(tb.Context(), func(r table.Reader) (err error) {
		rows, err = scan(r, table.Range{})
		return err
	}))
	return rows
}

func TestConformance(t *testing.T) {
	for _, mode := range []string{"memory", "disk", "synced"} {
		t.Run(mode, func(t *testing.T) {
			tabletest.Run(t, func(t *testing.T, _, known []*table.Schema) table.DB {
				t.Helper()
				options := Options{Schemas: known, Sync: mode == "synced"}
				if mode != "memory" {
					options.Dir = t.TempDir()
				}
				return mustOpen(t, options)
			})
		})
	}
}

func TestExpireInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, start := mustOpen(t, noteOptions("")), time.Now()
		const day, perDay = 24 * time.Hour, expireScanRows + 1
		var rows []*note
		for id := range perDay {
			rows = append(rows, &note{ID: id, Until: start.Add(day)}, &note{Shelf: 1, ID: id, Until: start.Add(3 * day)})
		}
		check(t, put(t, db, notes, append(rows, &note{Shelf: 2})...))
		expect := func(want int) {
			t.Helper()
			check(t, db.Expire(t.Context(), time.Now()))
			if rows, keys := len(all(t, db, notes.Scan)), len(all(t, db, notesByID.Keys)); rows != want || keys != want {
				t.Fatalf("after %v: got %d rows and %d index entries, want %d", time.Since(start), rows, keys, want)
			}
		}
		expect(2*perDay + 1)
		time.Sleep(2 * day)
		expect(perDay + 1)
		check(t, put(t, db, notes, &note{Shelf: 3, Until: start}))
		expect(perDay + 1)
		time.Sleep(2 * day)
		expect(1)
	})
}

func TestOneOwnerAtATime(t *testing.T) {
	options := noteOptions(t.TempDir())
	db := mustOpen(t, options)
	if _, err := Open(options); !errors.Is(err, errLocked) {
		t.Errorf("second open: got %v, want errLocked", err)
	}
	check(t, db.Close())
	if err := put(t, db, notes, &note{}); !errors.Is(err, errClosed) {
		t.Errorf("write after Close: got %v, want errClosed", err)
	}
	mustOpen(t, options)
}

func TestSchemaChanges(t *testing.T) {
	type (
		before struct {
			A, B int
			Text string
		}
		after struct {
			before
			Added [2]time.Time
		}
		reordered struct {
			A, B  int
			Added bool
			Text  string
		}
	)
	dir := t.TempDir()
	options := func(s *table.Schema) Options { return Options{Dir: dir, Schemas: []*table.Schema{s}} }
	old := table.Define[before]("Rows", 2)
	db := mustOpen(t, options(old.Schema()))
	check(t, put(t, db, old, &before{1, 2, "x"}, &before{2, 1, "y"}))
	check(t, db.Close())

	_, err := Open(options(table.Define[reordered]("Rows", 2).Schema()))
	if err == nil || !strings.Contains(err.Error(), `column 3 is stored as "Text`) {
		t.Errorf("a column in the middle: got %v, want it refused", err)
	}

	current := table.Define[after]("Rows", 2)
	byB := current.Index("RowsByB", "B", "A")
	got := all(t, mustOpen(t, options(current.Schema())), byB.Scan)
	want := []*after{{before: before{2, 1, "y"}}, {before: before{1, 2, "x"}}}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(after{})); diff != "" {
		t.Errorf("old rows by a new index (-want +got):\n%s", diff)
	}
}

const writerDirVariable = "EMBEDDED_TEST_WRITER_DIR"

// writeUntilKilled prints each acknowledged note with the time of a later view.
func writeUntilKilled(t *testing.T, dir string) {
	t.Helper()
	db := mustOpen(t, noteOptions(dir))
	for id := 0; ; id++ {
		check(t, put(t, db, notes, &note{ID: id}))
		check(t, db.View(t.Context(), func(r table.Reader) error {
			_, err := fmt.Fprintln(os.Stdout, id, r.Time().UnixNano())
			return err
		}))
	}
}

func TestKillLosesNothingEvenIfTheClockGoesBack(t *testing.T) {
	if dir := os.Getenv(writerDirVariable); dir != "" {
		writeUntilKilled(t, dir)
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), writerDirVariable+"="+dir)
	output, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	var lastID, lastView int64
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, err := fmt.Sscan(lines.Text(), &lastID, &lastView); err != nil {
			t.Fatalf("the writer said %q", lines.Text())
		}
		if lastID == 500 {
			if _, err := Open(noteOptions(dir)); !errors.Is(err, errLocked) {
				t.Errorf("open beside another process: got %v, want errLocked", err)
			}
			check(t, child.Process.Kill())
		}
	}
	if err := child.Wait(); err == nil || lastID < 500 {
		t.Fatalf("the writer ended by itself after note %d", lastID)
	}

	db := mustOpenWith(t, noteOptions(dir), vfs.Default, func() time.Time { return time.Now().Add(-time.Hour) })
	if got := int64(len(all(t, db, notes.Scan))); got <= lastID {
		t.Errorf("%d notes survived, but %d were acknowledged", got, lastID+1)
	}
	check(t, put(t, db, notes, &note{Shelf: -1}))
	if written := all(t, db, notes.Scan)[0].Written; written.UnixNano() <= lastView {
		t.Errorf("a commit at %v follows a view at %v", written, time.Unix(0, lastView))
	}
}

func TestTimePassesAnIdleViewAcrossRestart(t *testing.T) {
	options, clock := noteOptions(t.TempDir()), time.Now()
	now := func() time.Time { return clock }
	db := mustOpenWith(t, options, vfs.Default, now)
	var viewed time.Time
	check(t, db.View(t.Context(), func(r table.Reader) error {
		viewed = r.Time()
		return nil
	}))
	if !viewed.Equal(clock) {
		t.Errorf("got a view at %v, want the clock's %v", viewed, clock)
	}
	check(t, db.Close())

	clock = clock.Add(-time.Hour)
	db = mustOpenWith(t, options, vfs.Default, now)
	check(t, put(t, db, notes, &note{}))
	if got, want := all(t, db, notes.Scan)[0].Written, viewed.Add(1); !got.Equal(want) {
		t.Errorf("got a commit at %v, want %v", got, want)
	}
}
